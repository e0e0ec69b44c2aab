//! `restrictions`: sessions whose agents have a list of tools and actions. No prompt reaches one
//! unless the plugin checks each of its tool calls.

use std::path::Path;

use super::forwarding::{Function, on_its_host};
use super::{Answer, Call};
use crate::base::contract::catalog::Role;
use crate::base::contract::restrictions::{Allowance, Host};
use crate::base::contract::sessions::{Prompt, Session};
use crate::base::failure::{Failure, Result, blocking};
use crate::rules::policy::{ActionLimit, ProjectLimit, Reach, Right, ToolLimit};
use crate::services::gate::OpenSession;
use crate::services::opencode::require_tool_checks;

/// They are stored with every turn.
const MAX_NAMES: usize = 100;
const MAX_NAME_BYTES: usize = 100;

fn reach_of(Allowance { tools, actions }: Allowance, project: Option<&Path>) -> Result<Reach> {
    let mut names = tools.iter().chain(&actions);
    if tools.len() + actions.len() > MAX_NAMES || names.any(|name| name.len() > MAX_NAME_BYTES) {
        return Err(Failure::invalid(format!(
            "an allowance has at most {MAX_NAMES} names, of up to {MAX_NAME_BYTES} bytes"
        )));
    }
    let grants = actions.iter().map(|name| format!("actions={name}").parse());
    Ok(Reach {
        projects: ProjectLimit::to(Vec::from_iter(project.map(Path::to_owned))),
        actions: ActionLimit::Only(grants.collect::<Result<_, _>>().map_err(Failure::invalid)?),
        tools: ToolLimit::Only(tools.into_iter().collect()),
    })
}

impl Call {
    /// For a prompt that is about to be sent.
    pub(super) async fn check_restrictions(
        &self,
        session: &OpenSession,
        prompt: &Prompt,
    ) -> Result<()> {
        let model = prompt.selection.model.as_ref();
        let owner = self.services.gate.record_of(session).await?.owner;
        let turn = self.authority.mandate().within(&owner);
        if turn.reach().tools.is_all() {
            return self.check_selectable(model);
        }
        // A restricted turn may also use the task model, which need not be selectable.
        if model != self.model_of_role(Role::Task).as_ref() {
            self.check_selectable(model)?;
        }
        self.have_tools_checked().await
    }

    /// A user's runtime always checks them.
    async fn have_tools_checked(&self) -> Result<()> {
        if self.authority.user().is_some() {
            return Ok(());
        }
        if !self.opencode().await?.is_managed() {
            return Err(Failure::invalid(
                "only an OpenCode that Chamberlain starts can hold an agent to a list of tools",
            )
            .with_fix("unset OPENCODE_HOST and OPENCODE_SKIP_START"));
        }
        let home = self.services.home.clone();
        blocking(move || require_tool_checks(&home)).await
    }
}

impl Host for Call {
    async fn create_session(
        &mut self,
        title: Option<String>,
        allowance: Allowance,
    ) -> Answer<Session> {
        self.require_somewhere(Right::Write)?;
        let owner = self
            .authority
            .mandate()
            .restricted_to(&reach_of(allowance, self.project())?);
        self.have_tools_checked().await?;
        Ok(self.create_for(&owner, None, title).await?)
    }

    async fn is_restricted(&mut self, id: String) -> Answer<bool> {
        on_its_host!(self, id, Function::IsRestricted);
        let session = self.session(&id, Right::Read).await?;
        let record = self.services.gate.record_of(&session).await?;
        Ok(record.owner.is_restricted() || record.had_others_prompt)
    }
}
