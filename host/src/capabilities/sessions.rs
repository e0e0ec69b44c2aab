//! `sessions`: each function checks the session's own directory against the caller and the grant.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use tokio_util::task::AbortOnDropHandle;

use super::{Answer, Call, parse_json};
use crate::checkouts;
use crate::contract::sessions::{
    Content, Decision, Host, Message, MessageQuery, Prompt, RequestKind, Session, SessionQuery,
    Status, Turn,
};
use crate::contract::types::Selection;
use crate::failure::{Code, Doing, Failure, Result};
use crate::opencode::Connection;
use crate::policy::{Place, Right};
use crate::text::shorten;

/// Each family has its own member below this one, in a session's metadata.
const METADATA: &str = "chamberlain";
const MAX_METADATA_BYTES: usize = 64 << 10;
/// How many sessions a list looks through for those that the caller may see.
const MAX_LISTED: u32 = 40_000;

impl Call {
    async fn opencode(&self) -> Result<Arc<Connection>> {
        self.services().opencode.connection().await
    }

    fn locate(&self, directory: &str) -> Place {
        checkouts::locate_any(Path::new(directory), &self.settings.projects)
    }

    fn may_read_in(&self, directory: &str) -> bool {
        let place = self.locate(directory);
        self.principal.reaches(&place) && self.grantee().holds(Right::Read, place.project_path())
    }

    fn require_at(&self, right: Right, directory: &str, what: &str) -> Result<()> {
        let place = self.locate(directory);
        if !self.principal.reaches(&place) {
            return Err(self.trace.deny(format!(
                "{what} is outside this caller's own directory and projects"
            )));
        }
        self.require_in(right, place.project_path())
    }

    /// The session, if the component holds the right there and the caller reaches it.
    pub(super) async fn session(&mut self, id: &str, right: Right) -> Result<Session> {
        self.require_somewhere(right)?;
        if right != Right::Read {
            self.require_writable()?;
        }
        let session = match self.sessions.get(id) {
            Some(known) => known.clone(),
            None => self.opencode().await?.client.get(id).await?.session,
        };
        self.require_at(right, &session.directory, &format!("the session {id}"))?;
        Ok(self.cache_session(session))
    }

    fn cache_session(&mut self, session: Session) -> Session {
        self.sessions.insert(session.id.clone(), session.clone());
        session
    }

    fn after_write<T>(&mut self, result: Result<T>) -> Answer<T> {
        self.fresh_since = Instant::now();
        Ok(result?)
    }

    async fn check_command(&self, directory: Option<&str>, content: &Content) -> Result<()> {
        let Content::Command((name, arguments)) = content else {
            return Ok(());
        };
        if name.split('/').any(|part| part == "..") {
            return Err(Failure::invalid("that is no command's name"));
        }
        if self.principal.is_operator() {
            return Ok(());
        }
        let name = shorten(name, 80);
        let opencode = self.opencode().await?;
        let reaches_shell = opencode
            .client
            .arguments_reach_a_shell(directory, &name, arguments)
            .await?;
        if reaches_shell {
            return Err(self.trace.deny(format!(
                "OpenCode would run these arguments of /{name} in a shell; \
                 only the operator may send them"
            )));
        }
        // OpenCode attaches the file that `@path` names, past the rules for its file tools.
        if self.services().shell_is_confined.load(Ordering::Relaxed) && arguments.contains('@') {
            return Err(self.trace.deny(format!(
                "an @ in the arguments of /{name} can attach any file; \
                 with shellSandbox on, only the operator may send it"
            )));
        }
        Ok(())
    }
}

fn is_prompt_id(id: &str) -> bool {
    let Some(rest) = id.strip_prefix("msg_") else {
        return false;
    };
    (1..=60).contains(&rest.len()) && rest.chars().all(|c| c.is_ascii_alphanumeric())
}

impl Host for Call {
    async fn list_sessions(&mut self, query: SessionQuery) -> Answer<Vec<Session>> {
        let directory = self.directory().filter(|_| !query.all_directories);
        if directory.is_some() {
            self.require(Right::Read)?
        } else {
            self.require_somewhere(Right::Read)?
        }
        let opencode = self.opencode().await?;
        let mut visible = HashMap::new();
        let mut asked = query.limit.clamp(1, MAX_LISTED);
        let sessions = loop {
            let stored = opencode
                .client
                .list(directory.as_deref(), query.include_archived, asked)
                .await?;
            let is_all = stored.len() < asked as usize || asked == MAX_LISTED;
            let kept = stored
                .into_iter()
                .filter(|stored| !stored.is_temporary())
                .map(|stored| stored.session)
                .filter(|session| {
                    *visible
                        .entry(session.directory.clone())
                        .or_insert_with(|| self.may_read_in(&session.directory))
                });
            let kept: Vec<Session> = kept.take(query.limit as usize).collect();
            if is_all || kept.len() == query.limit as usize {
                break kept;
            }
            asked = asked.saturating_mul(4).min(MAX_LISTED);
        };
        let bytes: usize = sessions
            .iter()
            .map(|session| session.title.len() + session.directory.len() + 100)
            .sum();
        self.check_size(bytes)?;
        Ok(sessions
            .into_iter()
            .map(|session| self.cache_session(session))
            .collect())
    }

    async fn get(&mut self, id: String) -> Answer<Session> {
        Ok(self.session(&id, Right::Read).await?)
    }

    async fn get_status(&mut self, id: String) -> Answer<Status> {
        let session = self.session(&id, Right::Read).await?;
        let opencode = &self.services().opencode;
        Ok(opencode.status(&session, self.fresh_since).await?)
    }

    async fn messages(&mut self, id: String, query: MessageQuery) -> Answer<Vec<Message>> {
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.opencode().await?;
        let messages = opencode
            .client
            .messages(&session, &query, self.data_limit())
            .await?;
        self.check_size(messages.iter().map(|message| message.text.len()).sum())?;
        Ok(messages)
    }

    async fn has_message(&mut self, id: String, message_id: String) -> Answer<bool> {
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.opencode().await?;
        Ok(opencode.client.has_message(&session, &message_id).await?)
    }

    async fn last_selection(&mut self, id: String) -> Answer<Selection> {
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.opencode().await?;
        Ok(opencode.client.last_selection(&session).await?)
    }

    async fn last_tokens(&mut self, id: String) -> Answer<u64> {
        let session = self.session(&id, Right::Read).await?;
        Ok(self.opencode().await?.client.last_tokens(&session).await?)
    }

    async fn get_turn(&mut self, id: String, prompt_id: Option<String>) -> Answer<Turn> {
        let session = self.session(&id, Right::Read).await?;
        let opencode = &self.services().opencode;
        let turn = opencode
            .turn(&session, prompt_id.as_deref(), self.fresh_since)
            .await?;
        Ok(turn)
    }

    async fn wait_for_change(
        &mut self,
        id: String,
        prompt_id: Option<String>,
        known: Turn,
        timeout_ms: u32,
    ) -> Answer<Turn> {
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.services().opencode.clone();
        let since = self.fresh_since;
        let timeout = Duration::from_millis(timeout_ms.into());
        // In a task of its own, so that a day of looking at OpenCode does not count as the guest's
        // CPU time.
        let waiting = tokio::spawn(async move {
            let changed =
                opencode.wait_until(&session, prompt_id.as_deref(), since, |turn| *turn != known);
            let changed = tokio::time::timeout(timeout, changed).await;
            changed.unwrap_or(Ok(known))
        });
        Ok(AbortOnDropHandle::new(waiting)
            .await
            .doing("wait for the session")??)
    }

    async fn metadata(&mut self, id: String) -> Answer<Option<String>> {
        self.session(&id, Right::Read).await?;
        let metadata = self.opencode().await?.client.get(&id).await?.metadata;
        Ok(metadata
            .get(METADATA)
            .and_then(|families| families.get(self.grantee().name()))
            .map(Value::to_string))
    }

    async fn set_metadata(&mut self, id: String, value: String) -> Answer<()> {
        let session = self.session(&id, Right::Write).await?;
        if value.len() > MAX_METADATA_BYTES {
            return Err(Code::TooLarge
                .because("a family's metadata on a session is at most 64 KiB; keep more in storage")
                .into());
        }
        let value = parse_json("the metadata", &value)?;
        let opencode = self.opencode().await?;
        let _guard = self.services().metadata_lock.lock().await;
        let mut metadata = opencode.client.get(&id).await?.metadata;
        let mut families: Map<String, Value> = metadata
            .get(METADATA)
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default();
        families.insert(self.grantee().name().to_owned(), value);
        metadata.insert(METADATA.to_owned(), families.into());
        Ok(opencode.client.set_metadata(&session, metadata).await?)
    }

    async fn create(
        &mut self,
        directory: Option<String>,
        title: Option<String>,
    ) -> Answer<Session> {
        self.require_somewhere(Right::Write)?;
        self.require_writable()?;
        let named = match directory {
            Some(named) => PathBuf::from(named),
            None => self.place()?.directory.clone(),
        };
        let real = named
            .canonicalize()
            .ok()
            .filter(|real| named.is_absolute() && real.is_dir());
        let directory = real.as_ref().unwrap_or(&named).to_string_lossy();
        self.require_at(Right::Write, &directory, &shorten(&directory, 200))?;
        if real.is_none() {
            return Err(Failure::invalid(format!(
                "{directory} must be the absolute path of a directory that exists"
            ))
            .into());
        }

        let opencode = self.opencode().await?;
        let session = self
            .with_spawn_limit(opencode.client.create(&directory, title.as_deref()))
            .await?;
        Ok(self.cache_session(session))
    }

    async fn fork(&mut self, id: String, before: Option<String>) -> Answer<Session> {
        let session = self.session(&id, Right::Write).await?;
        let opencode = self.opencode().await?;
        // With an unknown boundary, 1.x would copy everything.
        if let Some(before) = &before
            && !opencode.client.has_message(&session, before).await?
        {
            return Err(
                Failure::not_found(format!("{id} has no message {}", shorten(before, 80))).into(),
            );
        }
        let fork = self
            .with_spawn_limit(opencode.client.fork(&session, before.as_deref()))
            .await?;
        Ok(self.cache_session(fork))
    }

    async fn check_content(&mut self, content: Content) -> Answer<()> {
        self.require_somewhere(Right::Write)?;
        Ok(self
            .check_command(self.directory().as_deref(), &content)
            .await?)
    }

    async fn send(&mut self, id: String, prompt: Prompt) -> Answer<String> {
        let session = self.session(&id, Right::Write).await?;
        if !is_prompt_id(&prompt.id) {
            return Err(Failure::invalid(
                "a prompt's id must be msg_ and then up to 60 letters and digits",
            )
            .into());
        }
        if !Path::new(&session.directory).is_dir() {
            return Err(Code::Conflict
                .because(format!(
                    "the directory of {id}, {}, is gone",
                    session.directory
                ))
                .into());
        }
        self.check_command(Some(&session.directory), &prompt.content)
            .await?;
        let sent = self.services().opencode.send(&session, &prompt).await;
        self.after_write(sent)
    }

    async fn abort(&mut self, id: String) -> Answer<()> {
        let session = self.session(&id, Right::Write).await?;
        let aborted = self.services().opencode.abort(&session).await;
        self.after_write(aborted)
    }

    async fn reply(&mut self, id: String, request_id: String, decision: Decision) -> Answer<()> {
        let session = self.session(&id, Right::Approve).await?;
        let status = self
            .services()
            .opencode
            .status(&session, self.fresh_since)
            .await?;
        let request = match status {
            Status::Waiting(requests) => requests
                .into_iter()
                .find(|request| request.id == request_id),
            _ => None,
        };
        let request = request.ok_or_else(|| {
            Failure::not_found(format!(
                "{id} is not waiting on {}",
                shorten(&request_id, 80)
            ))
        })?;
        let questions = request.summary.lines().count();
        match (request.kind, &decision) {
            (RequestKind::Permission, Decision::Answer(_)) => {
                return Err(Failure::invalid("a permission request takes no answer").into());
            }
            (RequestKind::Question, Decision::Answer(answers)) if answers.len() != questions => {
                return Err(Failure::invalid(format!(
                    "{request_id} asks {questions} question(s); give one answer for each"
                ))
                .into());
            }
            _ => {}
        }
        let opencode = self.opencode().await?;
        let replied = opencode
            .client
            .reply(&session.directory, &request, &decision)
            .await;
        self.after_write(replied)
    }
}
