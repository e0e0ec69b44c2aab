//! Resolves where a call works: `projectId` or `directory`, else the named session's own
//! directory, else the context. The result is always a place that the caller may reach.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::base::failure::{Code, Failure, Result};
use crate::base::text::{listed, shorten};
use crate::capabilities::{Scope, Trace};
use crate::rules::checkouts::{self, Found};
use crate::rules::manifest::{Action, DIRECTORY, PROJECT_ID, ScopeRule};
use crate::rules::policy::{Authority, Place, UserRef};
use crate::rules::settings::Settings;
use crate::services::gate::{OpenSession, SessionGate};

/// Enough to choose from, and few enough for an agent's context.
const MAX_NAMED_PROJECTS: usize = 20;

pub(super) struct Resolver<'a> {
    pub(super) trace: &'a Trace,
    pub(super) gate: &'a SessionGate,
    pub(super) authority: &'a Authority,
    pub(super) settings: &'a Arc<Settings>,
}

/// The scope's parameters.
struct Named {
    project_id: Option<String>,
    directory: Option<String>,
}

impl Resolver<'_> {
    /// Takes the scope's parameters out of `input`, and completes a session's id that is cut short.
    pub(super) async fn resolve(
        &self,
        action: &Action,
        input: &mut Map<String, Value>,
        context: Option<String>,
    ) -> Result<Option<Scope>> {
        if action.scope == ScopeRule::None {
            return Ok(None);
        }
        let project_id = take_string(input, PROJECT_ID);
        let directory = take_string(input, DIRECTORY);
        if let Some(user) = self.authority.user() {
            let named = Named {
                project_id,
                directory,
            };
            return Box::pin(self.users_scope(user, action, input, named))
                .await
                .map(Some);
        }
        let explicit = match (&project_id, directory) {
            (Some(_), Some(_)) => {
                return Err(Failure::invalid("give projectId or directory, not both"));
            }
            (Some(id), None) => Some(self.project(id).await?),
            (None, Some(directory)) => Some(self.directory(Path::new(&directory)).await?),
            (None, None) => None,
        };
        let session = self.named_session(action, input).await?;
        let session_place = session.as_ref().map(|session| session.place().clone());

        let context = context.filter(|context| !context.trim().is_empty());
        let place = match (explicit.or(session_place), context) {
            (Some(place), _) => place,
            (None, context) if action.scope == ScopeRule::Optional => {
                match self.optional_directory(context.as_deref()).await? {
                    Some(place) => place,
                    None => return Ok(None),
                }
            }
            (None, Some(context)) => self.directory(Path::new(&context)).await?,
            (None, None) => {
                return Err(Failure::invalid("name a directory or a projectId")
                    .with_fix(self.usable_projects()));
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

    async fn named_session(
        &self,
        action: &Action,
        input: &mut Map<String, Value>,
    ) -> Result<Option<OpenSession>> {
        let naming = action
            .parameters
            .iter()
            .find(|parameter| parameter.names_session);
        let Some(Value::String(id)) = naming.and_then(|parameter| input.get_mut(&parameter.name))
        else {
            return Ok(None);
        };
        // Boxed, so that calls which name no session do not carry its size.
        let opened = Box::pin(self.session(id)).await?;
        id.clone_from(&opened.id);
        Ok(Some(opened))
    }

    /// The authority has the scope. Within it, a call works in the named session's workspace, else in
    /// its caller's, else in none.
    async fn users_scope(
        &self,
        user: &UserRef,
        action: &Action,
        input: &mut Map<String, Value>,
        named: Named,
    ) -> Result<Scope> {
        let project = self
            .authority
            .mandate()
            .project()
            .map(|path| self.settings.projects.at_or_former(path));
        let whole = Place::of_user(user.clone(), project);
        let shown = Place::scope_as_project(whole.project.as_ref());
        if let Some(id) = &named.project_id
            && *id != shown.id
            && *id != shown.label
        {
            let cause = format!("there is no project {} here", shorten(id, 200));
            return Err(
                Failure::not_found(cause).with_fix(format!("this call is in {}", shown.label))
            );
        }
        if !self.authority.reaches(&whole) {
            let cause = format!(
                "the scope {} is outside this caller's projects",
                shown.label
            );
            return Err(self.trace.deny(Failure::denied(cause)));
        }

        let own = self
            .authority
            .own_directories()
            .iter()
            .find_map(|own| Place::workspace_at(own));
        let own = own.map(|workspace| whole.clone().in_workspace(workspace));
        let explicit = named
            .directory
            .map(|directory| self.shown_place(&directory, &whole, own.as_ref()));
        let explicit = explicit.transpose()?;
        let session = self.named_session(action, input).await?;
        let within = explicit
            .or(session.as_ref().map(|session| session.place().clone()))
            .or(own);
        Ok(Scope {
            place: within
                .filter(|_| action.scope != ScopeRule::Project)
                .unwrap_or(whole),
            by_project_id: named.project_id.is_some(),
            session,
        })
    }

    /// A user names no directory, but families and agents pass on those that they were shown.
    fn shown_place(&self, directory: &str, whole: &Place, own: Option<&Place>) -> Result<Place> {
        let mut shown = std::iter::once(whole).chain(own);
        if !self.authority.is_direct()
            && let Some(place) = shown.find(|place| place.directory == Path::new(directory))
        {
            return Ok(place.clone());
        }
        Err(Failure::invalid("a user names no directory")
            .with_fix("leave it out, or give projectId"))
    }

    async fn project(&self, id: &str) -> Result<Place> {
        let Some(project) = self.settings.projects.named(id) else {
            let cause = format!("there is no project {}", shorten(id, 200));
            return Err(Failure::not_found(cause).with_fix(self.usable_projects()));
        };
        self.directory(&project.path).await
    }

    async fn directory(&self, path: &Path) -> Result<Place> {
        let shown = shorten(&path.to_string_lossy(), 300).into_owned();
        if !path.is_absolute() {
            return Err(Failure::invalid(format!(
                "the directory \"{shown}\" must be an absolute path"
            )));
        }
        // Before anything else, so that a caller cannot learn what exists beyond its reach.
        let found = self
            .check_reach(path, &format!("the directory {shown}"))
            .await?;
        if !found.is_directory || found.place.directory.to_str().is_none() {
            return Err(Failure::invalid(format!(
                "{shown} is not a directory on the server"
            )));
        }
        Ok(found.place)
    }

    async fn optional_directory(&self, context: Option<&str>) -> Result<Option<Place>> {
        let Some(path) = context.map(Path::new).filter(|path| path.is_absolute()) else {
            return Ok(None);
        };
        let found = checkouts::look_up(path, self.settings).await?;
        let is_usable = found.is_directory && self.authority.reaches(&found.place);
        Ok(is_usable.then_some(found.place))
    }

    /// A denial says where the caller may work.
    async fn session(&self, id: &str) -> Result<OpenSession> {
        match self
            .gate
            .open(self.authority, &id.parse()?, self.settings)
            .await
        {
            Err(refusal) if refusal.code == Code::Denied => {
                Err(self.trace.deny(refusal.with_fix(self.usable_projects())))
            }
            opened => opened,
        }
    }

    async fn check_reach(&self, path: &Path, what: &str) -> Result<Found> {
        let found = checkouts::look_up(path, self.settings).await?;
        if self.authority.reaches(&found.place) {
            return Ok(found);
        }
        let cause = format!("{what} is outside this caller's own directory and projects");
        Err(self
            .trace
            .deny(Failure::denied(cause).with_fix(self.usable_projects())))
    }

    fn usable_projects(&self) -> String {
        let projects = self.settings.projects.iter();
        let labels: Vec<&str> = projects
            .filter(|project| self.authority.projects().admits(Some(&project.path)))
            .map(|project| project.label.as_str())
            .collect();
        let named = listed(labels.iter().take(MAX_NAMED_PROJECTS));
        let more = if labels.len() > MAX_NAMED_PROJECTS {
            ", and more"
        } else {
            ""
        };
        format!("the projects that it may use are: {named}{more}")
    }
}

fn take_string(input: &mut Map<String, Value>, name: &str) -> Option<String> {
    input.shift_remove(name)?.as_str().map(str::to_owned)
}
