//! Checks a wake-up that a commit of `spaces` sets, and adds what its call will need: an authority,
//! a directory and a host.

use std::path::PathBuf;

use super::{Call, parse_json};
use crate::base::contract::sessions;
use crate::base::contract::spaces::NamedWakeup;
use crate::base::contract::storage::Moment;
use crate::base::failure::{Failure, Result};
use crate::base::text::shorten;
use crate::rules::manifest::{Action, Audience, Manifest, ScopeRule};
use crate::rules::policy::Route;
use crate::services::store::{Wakeup, WakeupContext};

/// The family's own action with that full name, if a wake-up may call it.
fn callable_action<'a>(manifest: &'a Manifest, name: &str) -> Result<&'a Action> {
    if let Some((family, action)) = name.split_once('.')
        && family == &*manifest.name
        && let Some(action) = manifest.action(action)
        && matches!(action.audience, Audience::Agents | Audience::Component)
    {
        return Ok(action);
    }
    Err(Failure::invalid(format!(
        "a wake-up calls an action of {} that is not operator-only or for people, and {} is none",
        manifest.name,
        shorten(name, 80)
    )))
}

impl Call {
    pub(super) async fn stored_wakeup(&mut self, named: &NamedWakeup) -> Result<Wakeup> {
        let authority = self.delegation_for_later(named.authority.as_deref())?;
        let asked = &named.wakeup;
        let manifest = self.grantee().manifest.clone();
        let action = callable_action(&manifest, &asked.action)?;
        let input = action.check_input(parse_json("the wake-up's input", &asked.input)?, false)?;

        let project = self.project().map(ToOwned::to_owned);
        let directory = self.directory_for_wakeup(action.scope);
        let (at, session) = match &asked.moment {
            Moment::At(time) => (*time, None),
            Moment::SessionStops(id) | Moment::SessionStopsOrBlocks(id) => (0, Some(id.clone())),
        };
        let mut own_directories = self.working_directories();
        // An agent's work may report back to its own session.
        if matches!(self.authority.route(), Route::Agent(_)) {
            own_directories.extend_from_slice(self.authority.own_directories());
        }
        if let Some(id) = &session {
            let watched = sessions::Host::get(self, id.clone()).await?;
            own_directories.push(watched.directory.into());
            own_directories.dedup();
        }
        let has_own_directory = directory.is_some() && directory != project;
        Ok(Wakeup {
            host: self
                .host_for_wakeup(session.as_deref(), has_own_directory)
                .await?,
            at,
            session,
            on_block: matches!(asked.moment, Moment::SessionStopsOrBlocks(_)),
            action: asked.action.clone(),
            input: input.into(),
            context: WakeupContext {
                directory,
                project,
                own_directories,
                authority,
            },
        })
    }

    fn directory_for_wakeup(&self, scope: ScopeRule) -> Option<PathBuf> {
        // A user's scope is in the authority.
        if scope == ScopeRule::None || self.authority.user().is_some() {
            return None;
        }
        // A subfolder or worktree may be deleted while its project stays.
        if scope == ScopeRule::Project
            && let Some(project) = self.project()
        {
            return Some(project.to_owned());
        }
        self.directory().map(PathBuf::from)
    }

    /// Among several, the id of the host that has the wake-up's session or directory, or else the
    /// sessions that this call is about.
    async fn host_for_wakeup(
        &self,
        session: Option<&str>,
        has_own_directory: bool,
    ) -> Result<Option<String>> {
        let Some(hosts) = &self.services.hosts else {
            return Ok(None);
        };
        let host = match session {
            Some(id) => {
                self.services
                    .runtimes
                    .require_here(self.authority.user())
                    .await?;
                let other = self.other_host_of(id).await?;
                other.map_or(hosts.id.clone(), |host| host.id.clone())
            }
            None if has_own_directory => hosts.id.clone(),
            None => return Ok(self.host_of_sessions().map(str::to_owned)),
        };
        Ok(Some(host))
    }
}
