//! Which sessions and commands a call may use. A function that works on a session gets it from
//! [`Call::session`], so the check cannot be skipped.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Instant;

use crate::base::contract::sessions::{Content, Session, SessionQuery};
use crate::base::failure::{Failure, Result};
use crate::base::text::shorten;
use crate::capabilities::forwarding::Listing;
use crate::capabilities::{Answer, Call};
use crate::rules::policy::{Right, Route};
use crate::services::gate::OpenSession;
use crate::services::opencode::StoredSession;

/// How many sessions a list looks through for those that the caller may see.
const MAX_LISTED: u32 = 40_000;

impl Call {
    /// As far as the call may read them.
    pub(super) async fn readable_sessions(&mut self, listing: Listing) -> Result<Vec<Session>> {
        let own = if self.authority.user().is_some() {
            self.require(Right::Read)?;
            let query = SessionQuery {
                limit: listing.query.limit.min(MAX_LISTED),
                ..listing.query
            };
            self.services
                .gate
                .list_users(&self.authority, query, &self.settings)
                .await?
        } else {
            self.operators_sessions(&listing).await?
        };
        let own = own
            .into_iter()
            .map(|session| self.cache_session(session).into_session());
        let own = own.collect();
        let sessions = Box::pin(self.with_others_sessions(own, listing)).await;
        let sizes = sessions
            .iter()
            .map(|session| session.title.len() + session.directory.len() + 100);
        self.check_size(sizes.sum())?;
        Ok(sessions)
    }

    /// Those of this host.
    pub(in crate::capabilities) async fn operators_sessions(
        &mut self,
        listing: &Listing,
    ) -> Result<Vec<OpenSession>> {
        let Listing {
            directory,
            project,
            query,
        } = listing;
        let opencode = self.opencode().await?;
        let deleted = self.services.gate.deleted().await?;
        let is_shown = |stored: &StoredSession| {
            let is_archived = stored.session.archived_at.is_some();
            (query.include_archived || !is_archived)
                && !stored.is_temporary()
                && !deleted.contains(&stored.session.id)
                && !stored
                    .session
                    .parent_id
                    .as_ref()
                    .is_some_and(|id| deleted.contains(id))
        };
        let limit = query.limit as usize;
        let mut asked = query.limit.clamp(1, MAX_LISTED);
        loop {
            let stored = opencode
                .client
                .list(directory.as_deref(), query.include_archived, asked)
                .await?;
            let is_all = stored.len() < asked as usize || asked == MAX_LISTED;
            let mut kept = Vec::new();
            for stored in stored.into_iter().filter(is_shown) {
                if kept.len() == limit {
                    break;
                }
                let place = self.locate(Path::new(&stored.session.directory)).await?;
                let is_wanted = project.is_none() || place.project_path() == project.as_deref();
                if is_wanted && self.grantee().holds(Right::Read, place.project_path()) {
                    kept.extend(self.services.gate.admit(&self.authority, stored, place));
                }
            }
            if is_all || kept.len() == limit {
                return Ok(kept);
            }
            asked = asked.saturating_mul(4).min(MAX_LISTED);
        }
    }

    /// The session, if the component holds the right there and the caller reaches it.
    pub(in crate::capabilities) async fn session(
        &mut self,
        id: &str,
        right: Right,
    ) -> Result<OpenSession> {
        self.require_somewhere(right)?;
        if right != Right::Read {
            self.begin_change()?;
        }
        let session = match self.sessions.get(id) {
            Some(known) => known.clone(),
            None => {
                let id = id.parse()?;
                let opened = self
                    .services
                    .gate
                    .open(&self.authority, &id, &self.settings);
                self.trace.audited(opened.await)?
            }
        };
        self.require_in(right, session.place().project_path())?;
        Ok(self.cache_session(session))
    }

    /// In a user's session that takes a person, or a family that runs by itself. So no agent gets a
    /// family to answer for it.
    pub(super) fn check_may_answer(&self) -> Result<()> {
        let is_timed = matches!(self.authority.route(), Route::Wakeup(_) | Route::Trigger(_));
        let runs_by_itself = is_timed && self.authority.mandate().origin().is_none();
        if self.authority.user().is_some() && !self.authority.is_person() && !runs_by_itself {
            return Err(self.trace.deny(Failure::denied(
                "only a person may answer a request in a user's session",
            )));
        }
        Ok(())
    }

    pub(super) fn cache_session(&mut self, session: OpenSession) -> OpenSession {
        self.sessions.insert(session.id.clone(), session.clone());
        session
    }

    pub(in crate::capabilities) fn after_write<T>(&mut self, result: Result<T>) -> Answer<T> {
        self.fresh_since = Instant::now();
        Ok(result?)
    }

    pub(super) async fn check_command(
        &self,
        directory: Option<&str>,
        content: &Content,
    ) -> Result<()> {
        let Content::Command((name, arguments)) = content else {
            return Ok(());
        };
        if name.split('/').any(|part| part == "..") {
            return Err(Failure::invalid("that is no command's name"));
        }
        if self.authority.user().is_some() {
            return Err(Failure::invalid("a user's session takes no /commands"));
        }
        if self.authority.is_operator() {
            return Ok(());
        }
        let name = shorten(name, 80);
        let opencode = self.opencode().await?;
        let reaches_shell = opencode
            .client
            .arguments_reach_a_shell(directory, &name, arguments)
            .await?;
        if reaches_shell {
            return Err(self.trace.deny(
                Failure::denied(format!(
                    "OpenCode would run these arguments of /{name} in a shell"
                ))
                .with_fix("only the operator may send them"),
            ));
        }
        // OpenCode attaches the file that `@path` names, past the rules for its file tools.
        if self.services.shell_is_confined.load(Ordering::Relaxed) && arguments.contains('@') {
            return Err(self.trace.deny(
                Failure::denied(format!(
                    "an @ in the arguments of /{name} can attach any file"
                ))
                .with_fix("with shellSandbox on, only the operator may send it"),
            ));
        }
        Ok(())
    }
}
