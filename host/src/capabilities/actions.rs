//! `actions`: the one call back up, into the registry.

use tokio_util::task::AbortOnDropHandle;

use super::{Answer, Call, EventSink, Request, parse_json};
use crate::base::contract::actions::Host;

use crate::base::failure::{Doing, Failure, Reason, Result};
use crate::base::names::ActionName;
use crate::base::text::shorten;
use crate::rules::policy::{Delegation, Grant, ProjectLimit};

/// Deep enough for a few families to build on each other.
const MAX_DEPTH: u8 = 4;

impl Call {
    /// The projects in which the component may call the action.
    fn require_action(&self, action: &str) -> Result<ProjectLimit> {
        let name = ActionName::parse(action);
        if name.is_some_and(|name| name.family() == &**self.grantee().name()) {
            return Ok(ProjectLimit::All);
        }
        let covers = |grant: &Grant| grant.covers_action(action);
        let wanted = format!("actions={}", shorten(action, 80));
        self.trace
            .require_covering(&wanted, covers, self.project())?;
        Ok(self.grantee().access.limit_of(covers))
    }

    pub(super) async fn invoke_nested(
        &mut self,
        delegation: Delegation,
        action: String,
        input: &str,
    ) -> Result<String> {
        let delegation = delegation.within(&self.require_action(&action)?);
        let invoker = self.invoker.clone();
        let Some(invoker) = invoker.filter(|_| self.authority.depth() < MAX_DEPTH) else {
            return Err(Failure::failed(format!(
                "actions may nest to a depth of {MAX_DEPTH}, and {action} would go deeper"
            )));
        };
        let authority = self.authority.nested(self.grantee().name(), delegation);
        let request = Request {
            takes_saved: false,
            action,
            input: parse_json("the input", input)?,
            authority: authority.working_in(self.working_directories()),
            context_directory: self.directory(),
            routine: false,
            tracker: self.trace.tracker.clone(),
            events: EventSink::default(),
            permit: self.permit.nested(),
            forwarded_as: None,
        };
        // A task of its own has its own stack and its own CPU time. It still ends with this call.
        let result = AbortOnDropHandle::new(tokio::spawn(invoker.invoke_nested(request)))
            .await
            .doing("finish the nested call")?;
        self.fresh_since = std::time::Instant::now();
        let result = result.inspect_err(|failure| {
            if failure.reason() == Some(Reason::ComponentDisabled) {
                self.trace.notes.lock().passing_reason = failure.reason();
            }
        })?;
        self.check_size(result.len())?;
        Ok(result)
    }
}

impl Host for Call {
    async fn invoke(&mut self, action: String, input: String) -> Answer<String> {
        let delegation = self.authority.delegation();
        Ok(self.invoke_nested(delegation, action, &input).await?)
    }
}
