//! Where a call works: `projectId` or `directory`, else the named session's own directory, else the context.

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
    let finder = Finder {
        trace,
        principal,
        settings,
    };
    let mut take = |name: &str| {
        input
            .shift_remove(name)
            .and_then(|value| value.as_str().map(str::to_owned))
    };
    let (project_id, directory) = (take(PROJECT_ID), take(DIRECTORY));
    let explicit = match (&project_id, directory) {
        (Some(_), Some(_)) => {
            return Err(Failure::invalid("give projectId or directory, not both"));
        }
        (Some(id), None) => Some(finder.project(id)?),
        (None, directory) => directory
            .map(|directory| finder.directory(Path::new(&directory)))
            .transpose()?,
    };
    let session_id = action
        .parameters
        .iter()
        .find(|parameter| parameter.names_session)
        .and_then(|parameter| input.get(&parameter.name)?.as_str());
    let named = match session_id {
        // Boxed, so that calls which name no session do not carry its size.
        Some(id) => Some(Box::pin(finder.session(id)).await?),
        None => None,
    };
    let (session, of_session) = named.unzip();

    let place = match (
        explicit.or(of_session),
        context.filter(|context| !context.trim().is_empty()),
    ) {
        (Some(place), _) => place,
        (None, context) if action.scope == ScopeRule::Optional => {
            match context.and_then(|context| finder.quietly(Path::new(&context))) {
                Some(place) => place,
                None => return Ok(None),
            }
        }
        (None, Some(context)) => finder.directory(Path::new(&context))?,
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

struct Finder<'a> {
    trace: &'a Trace,
    principal: &'a Principal,
    settings: &'a Settings,
}

impl Finder<'_> {
    fn project(&self, id: &str) -> Result<Place> {
        let project = self.settings.projects.named(id);
        self.directory(
            &project
                .ok_or_else(|| {
                    Failure::not_found(format!(
                        "there is no project {}; projects.list has the ids",
                        shorten(id, 200)
                    ))
                })?
                .path,
        )
    }

    fn directory(&self, path: &Path) -> Result<Place> {
        let shown = shorten(&path.to_string_lossy(), 300).into_owned();
        if !path.is_absolute() {
            return Err(Failure::invalid(format!(
                "the directory \"{shown}\" must be an absolute path"
            )));
        }
        // Before anything else, so that a caller cannot learn what exists beyond its reach.
        let place = self.reached(path, &format!("the directory {shown}"))?;
        if !place.directory.is_dir() || place.directory.to_str().is_none() {
            return Err(Failure::invalid(format!(
                "{shown} is not a directory on the server"
            )));
        }
        Ok(place)
    }

    fn quietly(&self, path: &Path) -> Option<Place> {
        (path.is_absolute() && path.is_dir())
            .then(|| self.locate(path))
            .filter(|place| self.principal.reaches(place))
    }

    /// Its directory may be gone, as a deleted worktree is, and it can still be read.
    async fn session(&self, id: &str) -> Result<(Session, Place)> {
        let session = self
            .trace
            .services
            .opencode
            .connection()
            .await?
            .client
            .get(id)
            .await?
            .session;
        let place = self.reached(Path::new(&session.directory), &format!("the session {id}"))?;
        Ok((session, place))
    }

    fn reached(&self, path: &Path, what: &str) -> Result<Place> {
        let place = self.locate(path);
        if self.principal.reaches(&place) {
            return Ok(place);
        }
        Err(self.trace.deny(format!(
            "{what} is outside this caller's own directory and projects; projects.list shows those that it may use"
        )))
    }

    fn locate(&self, path: &Path) -> Place {
        checkouts::locate_any(path, &self.settings.projects)
    }
}
