//! `actions`: the one call back up, into the registry.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::{Answer, Call, Tracker, parse_json};
use crate::contract::actions::Host;
use crate::contract::sessions::Session;
use crate::failure::{Doing, Failure, Reason, Result};
use crate::names::{ActionName, SessionId};
use crate::policy::{Principal, ProjectLimit};
use crate::text::shorten;

/// Deep enough for a few families to build on each other.
const MAX_DEPTH: u8 = 4;

/// The calls back up, into the registry.
pub(crate) trait Invoker: Send + Sync {
    fn invoke_nested(
        self: Arc<Self>,
        action: String,
        input: Value,
        principal: Principal,
        directory: Option<String>,
        tracker: Option<Arc<Tracker>>,
    ) -> BoxFuture<'static, Result<String>>;
    /// Fires the triggers that want to hear of a prompt from the agent in that session.
    fn announce_prompt(
        self: Arc<Self>,
        prompted: Session,
        agent: SessionId,
    ) -> BoxFuture<'static, ()>;
}

impl Host for Call {
    async fn invoke(&mut self, action: String, input: String) -> Answer<String> {
        let name = ActionName::parse(&action);
        let is_own = name.is_some_and(|name| name.family() == &**self.grantee().name());
        let limit = if is_own {
            ProjectLimit::All
        } else {
            self.require_covering(
                &format!("actions={}", shorten(&action, 80)),
                |grant| grant.covers_action(&action),
                self.project(),
            )?;
            self.grantee()
                .access
                .limit_of(|grant| grant.covers_action(&action))
        };
        let invoker = match &self.invoker {
            Some(invoker) if self.principal.depth < MAX_DEPTH => invoker.clone(),
            _ => {
                return Err(Failure::failed(format!(
                    "actions may nest to a depth of {MAX_DEPTH}, and {action} would go deeper"
                ))
                .into());
            }
        };
        let nested = invoker.invoke_nested(
            action,
            parse_json("the input", &input)?,
            self.as_component(&limit),
            self.directory(),
            self.trace.tracker.clone(),
        );
        // A task of its own has its own stack and its own CPU time. It still ends with this call.
        let result = AbortOnDropHandle::new(tokio::spawn(nested))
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
