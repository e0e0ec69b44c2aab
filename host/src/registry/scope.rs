//! Resolves where a call works: `projectId` or `directory`, else the named session's own
//! directory, else the context. The result is always a place that the caller may reach.

use std::path::Path;

use serde_json::{Map, Value};

use crate::capabilities::{Scope, Trace};
use crate::checkouts;
use crate::contract::sessions::Session;
use crate::failure::{Failure, Result};
use crate::manifest::{Action, DIRECTORY, PROJECT_ID, ScopeRule};
use crate::policy::{Place, Principal};
use crate::settings::Settings;
use crate::text::shorten;

/// Takes the scope's parameters out of `input`.
pub(super) async fn resolve(
    trace: &Trace,
    action: &Action,
    input: &mut Map<String, Value>,
    principal: &Principal,
    context: Option<String>,
    settings: &Settings,
) -> Result<Option<Scope>> {
    if action.scope == ScopeRule::None {
        return Ok(None);
    }
    let resolver = Resolver {
        trace,
        principal,
        settings,
    };
    let project_id = take_string(input, PROJECT_ID);
    let directory = take_string(input, DIRECTORY);
    let explicit = match (&project_id, directory) {
        (Some(_), Some(_)) => {
            return Err(Failure::invalid("give projectId or directory, not both"));
        }
        (Some(id), None) => Some(resolver.project(id)?),
        (None, Some(directory)) => Some(resolver.directory(Path::new(&directory))?),
        (None, None) => None,
    };
    let session_id = action
        .parameters
        .iter()
        .find(|parameter| parameter.names_session)
        .and_then(|parameter| input.get(&parameter.name)?.as_str());
    let named = match session_id {
        // Boxed, so that calls which name no session do not carry its size.
        Some(id) => Some(Box::pin(resolver.session(id)).await?),
        None => None,
    };
    let (session, session_place) = named.unzip();

    let context = context.filter(|context| !context.trim().is_empty());
    let place = match (explicit.or(session_place), context) {
        (Some(place), _) => place,
        (None, context) if action.scope == ScopeRule::Optional => {
            match context.and_then(|context| resolver.optional_directory(Path::new(&context))) {
                Some(place) => place,
                None => return Ok(None),
            }
        }
        (None, Some(context)) => resolver.directory(Path::new(&context))?,
        (None, None) => {
            return Err(Failure::invalid(
                "name a directory or a projectId; projects.list has the ids",
            ));
        }
    };
    if action.scope == ScopeRule::Project && place.project.is_none() {
        let directory = place.directory.display();
        return Err(Failure::not_found(format!(
            "{directory} is in no project; the operator can add it with `chamberlain project add`"
        )));
    }
    Ok(Some(Scope {
        place,
        by_project_id: project_id.is_some(),
        session,
    }))
}

fn take_string(input: &mut Map<String, Value>, name: &str) -> Option<String> {
    input.shift_remove(name)?.as_str().map(str::to_owned)
}

struct Resolver<'a> {
    trace: &'a Trace,
    principal: &'a Principal,
    settings: &'a Settings,
}

impl Resolver<'_> {
    fn project(&self, id: &str) -> Result<Place> {
        let Some(project) = self.settings.projects.named(id) else {
            return Err(Failure::not_found(format!(
                "there is no project {}; projects.list has the ids",
                shorten(id, 200)
            )));
        };
        self.directory(&project.path)
    }

    fn directory(&self, path: &Path) -> Result<Place> {
        let shown = shorten(&path.to_string_lossy(), 300).into_owned();
        if !path.is_absolute() {
            return Err(Failure::invalid(format!(
                "the directory \"{shown}\" must be an absolute path"
            )));
        }
        // Before anything else, so that a caller cannot learn what exists beyond its reach.
        let place = self.check_reach(path, &format!("the directory {shown}"))?;
        if !place.directory.is_dir() || place.directory.to_str().is_none() {
            return Err(Failure::invalid(format!(
                "{shown} is not a directory on the server"
            )));
        }
        Ok(place)
    }

    fn optional_directory(&self, path: &Path) -> Option<Place> {
        if !path.is_absolute() || !path.is_dir() {
            return None;
        }
        let place = self.locate(path);
        self.principal.reaches(&place).then_some(place)
    }

    /// Its directory may be gone, as a deleted worktree is, and it can still be read.
    async fn session(&self, id: &str) -> Result<(Session, Place)> {
        let connection = self.trace.services.opencode.connection().await?;
        let session = connection.client.get(id).await?.session;
        let place =
            self.check_reach(Path::new(&session.directory), &format!("the session {id}"))?;
        Ok((session, place))
    }

    fn check_reach(&self, path: &Path, what: &str) -> Result<Place> {
        let place = self.locate(path);
        if self.principal.reaches(&place) {
            return Ok(place);
        }
        Err(self.trace.deny(format!(
            "{what} is outside this caller's own directory and projects; \
             projects.list shows those that it may use"
        )))
    }

    fn locate(&self, path: &Path) -> Place {
        checkouts::locate_any(path, &self.settings.projects)
    }
}
