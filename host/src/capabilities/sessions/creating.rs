//! Makes sessions. Each has its owner recorded before anything can prompt it.

use std::path::PathBuf;

use crate::base::contract::sessions::Session;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::text::shorten;
use crate::capabilities::Call;
use crate::rules::checkouts;
use crate::rules::policy::{Mandate, Place, Right};
use crate::services::gate::Origin;
use crate::services::opencode::StoredSession;

impl Call {
    /// `owner` is the call's own mandate, or a narrower one.
    pub(in crate::capabilities) async fn create_for(
        &mut self,
        owner: &Mandate,
        directory: Option<String>,
        title: Option<String>,
    ) -> Result<Session> {
        self.require_somewhere(Right::Write)?;
        self.require_writable()?;
        if self.authority.user().is_some() {
            // Whatever directory a family names, the session gets a new workspace.
            return self
                .new_users_session(owner, Origin::Nothing { title })
                .await;
        }
        self.check_takes_new_sessions()?;
        let named = match directory {
            Some(named) => PathBuf::from(named),
            None => self.place()?.directory.clone(),
        };
        let found = checkouts::look_up(&named, &self.settings).await?;
        let directory = found.place.directory.to_string_lossy();
        if !self.authority.reaches(&found.place) {
            let cause = format!(
                "{} is outside this caller's own directory and projects",
                shorten(&directory, 200)
            );
            return Err(self.trace.deny(Failure::denied(cause)));
        }
        self.require_in(Right::Write, found.place.project_path())?;
        if !named.is_absolute() || !found.is_directory {
            return Err(Failure::invalid(format!(
                "{directory} must be the absolute path of a directory that exists"
            )));
        }

        let opencode = self.opencode().await?;
        let create = opencode.client.create(&directory, title.as_deref());
        self.new_session(owner, found.place.clone(), create).await
    }

    /// A host that is drained has the call only if no other could take it.
    fn check_takes_new_sessions(&self) -> Result<()> {
        let own = self.services.hosts.as_ref().and_then(|hosts| hosts.own());
        let Some(own) = own else {
            return Ok(());
        };
        if !own.is_draining || !self.authority.is_direct() {
            return Ok(());
        }
        let cause = "this host is drained, and no other can take the session";
        let fix = format!("run `chamberlain host resume {}`", own.report.name);
        Err(Failure::unavailable(cause).with_fix(fix))
    }

    /// In the call's scope, with a workspace of its own.
    pub(super) async fn new_users_session(
        &mut self,
        owner: &Mandate,
        origin: Origin,
    ) -> Result<Session> {
        let user = self
            .authority
            .user()
            .cloned()
            .ok_or_else(|| Failure::failed("the call has no user"))?;
        let project = self.authority.mandate().project();
        let scope = Place::of_user(
            user,
            project.map(|path| self.settings.projects.at_or_former(path)),
        );
        self.require_in(Right::Write, project)?;
        if !self.authority.reaches(&scope) {
            return Err(self.trace.deny(Failure::denied(
                "this scope is outside the caller's projects",
            )));
        }
        let gate = self.services.gate.clone();
        let settings = self.settings.clone();
        let spawn = gate.allow_spawn(owner, &settings.agent_sessions).await;
        let spawn = self.trace.audited(spawn)?;
        self.runtime().await?;
        self.begin_change()?;
        // In a task of its own, so that a caller who hangs up leaves no workspace without a session.
        let created =
            tokio::spawn(async move { gate.create_users(spawn, &scope, origin, &settings).await });
        let session = created.await.doing("create the session")??;
        Ok(self.cache_session(session).into_session())
    }

    /// Makes a session with `create`, for that owner. `place` is where it will be.
    pub(super) async fn new_session(
        &mut self,
        owner: &Mandate,
        place: Place,
        create: impl Future<Output = Result<Session>>,
    ) -> Result<Session> {
        let gate = &self.services.gate;
        let caps = &self.settings.agent_sessions;
        let spawn = self.trace.audited(gate.allow_spawn(owner, caps).await)?;
        self.begin_change()?;
        let session = create.await?;
        gate.record_new(&session, spawn).await?;
        let session = gate.admit(&self.authority, StoredSession::new(session), place)?;
        Ok(self.cache_session(session).into_session())
    }
}
