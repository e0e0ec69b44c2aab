//! Users' sessions. The host's own records say whose each is, so opening or listing one starts no
//! runtime, and no runtime can claim another user's.

use std::path::Path;
use std::sync::Arc;

use super::{OpenSession, SHORT_ID_BYTES, SessionGate, Spawn};
use crate::base::contract::sessions::{Session, SessionQuery};
use crate::base::contract::types::{ModelRef, Selection};
use crate::base::failure::{Failure, Result};
use crate::base::names::{SessionId, no_such};
use crate::base::text::listed;
use crate::rules::policy::{Authority, Place, UserRef, WORKSPACES};
use crate::rules::settings::Settings;
use crate::services::opencode::{Client, Overview};
use crate::services::runtimes::summary_of;
use crate::services::store::{LastTurn, UserSession, UserSessionQuery};

/// What a call's input says of where it works.
pub(crate) struct NamedScope<'a> {
    pub(crate) project: Option<&'a str>,
    pub(crate) session: Option<&'a str>,
}

/// What a new session is made from.
pub(crate) enum Origin {
    Nothing {
        title: Option<String>,
    },
    Fork {
        source: Session,
        before: Option<String>,
    },
}

impl OpenSession {
    fn of_user(kept: UserSession, settings: &Settings) -> Self {
        let place = kept.place(settings);
        let summary = kept.summary.clone();
        let model = summary
            .model
            .map(|(provider, model)| ModelRef { provider, model });
        Self {
            session: Session {
                id: kept.id.clone(),
                title: summary.title,
                directory: place.directory.to_string_lossy().into_owned(),
                parent_id: None,
                created_at: summary.created_at,
                updated_at: summary.updated_at,
                archived_at: summary.archived_at,
            },
            overview: Overview {
                selection: Selection {
                    model,
                    variant: None,
                    agent: summary.agent,
                },
                cost: summary.cost,
                tokens: summary.tokens,
            },
            place,
            users: Some(Arc::new(kept)),
        }
    }
}

impl SessionGate {
    /// Narrows a user's call to one scope: the project that it names, else its session's, else the
    /// personal one. The operator's call becomes a visit if it names a user's session.
    pub(crate) async fn settle_scope(
        &self,
        mut authority: Authority,
        named: NamedScope<'_>,
        settings: &Settings,
    ) -> Result<Authority> {
        if let Some(id) = named.session
            && authority.is_operator()
            && self.accounts.has_users()
            && let Some(kept) = self.store.user_session(id).await?
        {
            authority = self.accounts.visit(authority, &kept.user.name)?;
        }
        let Some(user) = authority.user().filter(|_| authority.is_scope_open()) else {
            return Ok(authority);
        };

        let project = match (named.project, named.session) {
            (Some(name), _) => {
                let project = self.accounts.scope_named(&authority, name, settings)?;
                project.map(|project| project.path.clone())
            }
            (None, Some(id)) => self
                .find_users(user, id)
                .await?
                .and_then(|kept| kept.project),
            (None, None) => None,
        };
        let entered = self.accounts.enter(authority, project.as_deref());
        entered.ok_or_else(|| no_such("session", named.session.unwrap_or_default()))
    }

    /// By its id, or by a start that none of the user's other sessions has.
    async fn find_users(&self, user: &UserRef, id: &str) -> Result<Option<UserSession>> {
        if let Some(kept) = self.store.session_owned_by(&user.id, id).await? {
            return Ok(Some(kept));
        }
        if !SHORT_ID_BYTES.contains(&id.len()) {
            return Ok(None);
        }
        let mut matches = self.store.user_sessions_starting(&user.id, id).await?;
        if matches.len() > 1 {
            return Err(Failure::invalid(format!(
                "{id} is the start of several sessions' ids, such as {}; give more of it",
                listed(matches.iter().map(|kept| &kept.id))
            )));
        }
        Ok(matches.pop())
    }

    pub(super) async fn open_users(
        &self,
        authority: &Authority,
        id: &SessionId,
        settings: &Settings,
    ) -> Result<OpenSession> {
        let kept = match authority.user() {
            Some(user) => self.find_users(user, id).await?,
            None => None,
        };
        let session = kept
            .map(|kept| OpenSession::of_user(kept, settings))
            .filter(|session| authority.reaches(session.place()))
            .ok_or_else(|| no_such("session", id))?;
        self.runtimes.require_here(authority.user()).await?;
        Ok(session)
    }

    /// Those of the authority's scope, the last updated first.
    pub(crate) async fn list_users(
        &self,
        authority: &Authority,
        query: SessionQuery,
        settings: &Settings,
    ) -> Result<Vec<OpenSession>> {
        let Some(user) = authority.user() else {
            return Ok(Vec::new());
        };
        let query = UserSessionQuery {
            user_id: user.id.clone(),
            project: authority.mandate().project().map(Path::to_owned),
            include_archived: query.include_archived,
            limit: query.limit,
        };
        let kept = self.store.user_sessions(query).await?.into_iter();
        let sessions = kept.map(|kept| OpenSession::of_user(kept, settings));
        Ok(sessions
            .filter(|session| authority.reaches(session.place()))
            .collect())
    }

    /// Makes a session in that scope of a user's, with a new workspace.
    ///
    /// # Cancel safety
    /// Dropping the future can leave the workspace behind.
    pub(crate) async fn create_users(
        &self,
        spawn: Spawn,
        scope: &Place,
        origin: Origin,
        settings: &Settings,
    ) -> Result<OpenSession> {
        let user = scope
            .user
            .as_ref()
            .ok_or_else(|| Failure::failed("that is no user's scope"))?;
        // The runtime starts while the workspace is made.
        let runtime = self.runtimes.of(Some(user)).await?;
        let workspace = self
            .workspaces
            .create(&user.id, scope.project_path())
            .await?;
        let record = spawn.into_record();

        let created = async {
            let connection = runtime.connection().await?;
            let id = create_in(&*connection.client, &workspace.id, origin).await?;
            let kept = UserSession {
                summary: summary_of(&connection.client.get(&id).await?, LastTurn::None),
                id: id.to_string(),
                user: user.clone(),
                project: scope.project_path().map(Path::to_owned),
                workspace: workspace.id.clone(),
                base_commit: workspace.base_commit.clone(),
                started_by: record.owner.origin().map(str::to_owned),
            };
            if !self.store.replace_session(&id, None, record).await? {
                return Err(Failure::failed("the runtime has given an id that is taken"));
            }
            self.store.add_user_session(kept.clone()).await?;
            Ok(kept)
        };
        let created = created.await;
        if created.is_err() {
            _ = self.workspaces.remove(&user.id, &workspace.id).await;
        }
        Ok(OpenSession::of_user(created?, settings))
    }

    /// For what the user's runtime says of a session, which is believed only of the user's own.
    pub(crate) async fn open_for_runtime(
        &self,
        user: &UserRef,
        id: &SessionId,
        settings: &Settings,
    ) -> Result<(OpenSession, Authority)> {
        let kept = self.store.session_owned_by(&user.id, id).await?;
        let Some((kept, record)) = kept.zip(self.store.session(id).await?) else {
            return Err(no_such("session", id));
        };
        let session = OpenSession::of_user(kept, settings);
        self.check_not_deleted(&session).await?;
        let agent = Authority::of_agent(record.mandate().clone(), id)
            .working_in([session.place.directory.clone()]);
        Ok((session, agent))
    }

    /// Whether the prompt that the session answers now came with a person's approval.
    pub(crate) async fn is_round_approved(&self, session: &OpenSession) -> Result<bool> {
        let Some(record) = self.store.session(&session.id).await? else {
            return Ok(false);
        };
        if record.approved.is_empty() || self.accounts.check(record.mandate().rests_on()).is_err() {
            return Ok(false);
        }
        let connection = self.runtime_of(session).await?.connection().await?;
        let prompt = connection.client.current_prompt(session).await?;
        Ok(prompt.is_some_and(|prompt| record.approved.contains(&prompt)))
    }
}

async fn create_in(client: &dyn Client, workspace: &str, origin: Origin) -> Result<SessionId> {
    let directory = format!("{WORKSPACES}/{workspace}");
    let session = match origin {
        Origin::Nothing { title } => client.create(&directory, title.as_deref()).await?,
        Origin::Fork { source, before } => {
            let fork = client.fork(&source, before.as_deref()).await?;
            client.move_to(&fork, &directory).await?;
            fork
        }
    };
    session.id.parse()
}
