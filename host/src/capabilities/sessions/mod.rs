//! `sessions`: each function gets its session through the gate, and checks the grant there.

mod access;
mod creating;
mod prompting;

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio_util::task::AbortOnDropHandle;

pub(super) use self::prompting::check_directory_exists;
use super::forwarding::{Function, Listing, on_its_host};
use super::{Answer, Call, parse_json};
use crate::base::contract::lifecycle::Delivery;
use crate::base::contract::sessions::{
    Content, Decision, Host, Message, MessageQuery, Prompt, Request, RequestDetail, RequestKind,
    Session, SessionQuery, Status, Turn, TurnState,
};
use crate::base::contract::types::Selection;
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::text::shorten;
use crate::rules::policy::Right;
use crate::services::gate::{Origin, TurnTerms};

/// Each family has its own member below this one, in a session's metadata.
const METADATA: &str = "chamberlain";
const MAX_METADATA_BYTES: usize = 64 << 10;

/// None after the timeout. It runs in a task of its own, so that a day of looking at OpenCode does
/// not count as the guest's CPU time.
async fn wait_in_task<T: Send + 'static>(
    change: impl Future<Output = Result<T>> + Send + 'static,
    timeout_ms: u32,
) -> Result<Option<T>> {
    let timeout = Duration::from_millis(timeout_ms.into());
    let waiting = AbortOnDropHandle::new(tokio::spawn(tokio::time::timeout(timeout, change)));
    waiting
        .await
        .doing("wait for the session")?
        .ok()
        .transpose()
}

fn not_waiting(id: &str, request_id: &str) -> Failure {
    Failure::not_found(format!(
        "{id} is not waiting on {}",
        shorten(request_id, 80)
    ))
}

/// A permission takes no answer, and each question takes one.
fn check_decision(request: &Request, decision: &Decision) -> Result<()> {
    let Decision::Answer(answers) = decision else {
        return Ok(());
    };
    if request.kind == RequestKind::Permission {
        return Err(Failure::invalid("a permission request takes no answer"));
    }
    let questions = request.summary.lines().count();
    if answers.len() != questions {
        return Err(Failure::invalid(format!(
            "{} asks {questions} question(s); give one answer for each",
            request.id
        )));
    }
    Ok(())
}

impl Host for Call {
    async fn list_sessions(&mut self, query: SessionQuery) -> Answer<Vec<Session>> {
        let directory = self.directory().filter(|_| !query.all_directories);
        if directory.is_some() {
            self.require(Right::Read)?
        } else {
            self.require_somewhere(Right::Read)?
        }
        let listing = Listing {
            directory,
            project: None,
            query,
        };
        Ok(self.readable_sessions(listing).await?)
    }

    async fn list_project_sessions(&mut self, query: SessionQuery) -> Answer<Vec<Session>> {
        let Some(project) = self.project().map(PathBuf::from) else {
            return self.list_sessions(query).await;
        };
        self.require(Right::Read)?;
        let listing = Listing {
            directory: None,
            project: Some(project),
            query,
        };
        Ok(self.readable_sessions(listing).await?)
    }

    async fn get(&mut self, id: String) -> Answer<Session> {
        on_its_host!(self, id, Function::Get);
        Ok(self.session(&id, Right::Read).await?.into_session())
    }

    async fn get_status(&mut self, id: String) -> Answer<Status> {
        on_its_host!(self, id, Function::GetStatus);
        let session = self.session(&id, Right::Read).await?;
        if self.is_runtime_stopped() {
            return Ok(Status::Idle);
        }
        Ok(self
            .runtime()
            .await?
            .status(&session, self.fresh_since)
            .await?)
    }

    async fn messages(&mut self, id: String, query: MessageQuery) -> Answer<Vec<Message>> {
        on_its_host!(self, id, Function::Messages(query));
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.opencode().await?;
        let messages = opencode
            .client
            .messages(&session, &query, false, self.data_limit())
            .await?;
        let messages: Vec<Message> = messages.into_iter().map(|(message, _)| message).collect();
        self.check_size(messages.iter().map(|message| message.text.len()).sum())?;
        Ok(messages)
    }

    async fn get_answer(
        &mut self,
        id: String,
        prompt_id: Option<String>,
    ) -> Answer<Option<Message>> {
        on_its_host!(self, id, Function::GetAnswer(prompt_id));
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.runtime().await?;
        let answer = opencode
            .answer(&session, prompt_id.as_deref(), self.fresh_since)
            .await?;
        self.check_size(answer.as_ref().map_or(0, |message| message.text.len()))?;
        Ok(answer)
    }

    async fn get_request_detail(
        &mut self,
        id: String,
        request_id: String,
    ) -> Answer<RequestDetail> {
        on_its_host!(self, id, Function::GetRequestDetail(request_id));
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.runtime().await?;
        let detail = opencode
            .request_detail(&session, &request_id, self.fresh_since)
            .await?;
        let detail = detail.ok_or_else(|| not_waiting(&id, &request_id))?;
        self.check_size(
            detail
                .command
                .iter()
                .chain(&detail.diff)
                .map(String::len)
                .sum(),
        )?;
        Ok(detail)
    }

    async fn selection_before(&mut self, id: String, message_id: String) -> Answer<Selection> {
        on_its_host!(self, id, Function::SelectionBefore(message_id));
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.opencode().await?;
        Ok(opencode
            .client
            .recorded_selection(&session, Some(&message_id))
            .await?)
    }

    async fn prompt_selection(&mut self, id: String, prompt_id: String) -> Answer<Selection> {
        on_its_host!(self, id, Function::PromptSelection(prompt_id));
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.opencode().await?;
        Ok(opencode
            .client
            .prompt_selection(&session, &prompt_id)
            .await?)
    }

    async fn has_message(&mut self, id: String, message_id: String) -> Answer<bool> {
        on_its_host!(self, id, Function::HasMessage(message_id));
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.opencode().await?;
        Ok(opencode.client.has_message(&session, &message_id).await?)
    }

    async fn last_selection(&mut self, id: String) -> Answer<Selection> {
        on_its_host!(self, id, Function::LastSelection);
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.opencode().await?;
        Ok(opencode.client.last_selection(&session).await?)
    }

    async fn last_tokens(&mut self, id: String) -> Answer<u64> {
        on_its_host!(self, id, Function::LastTokens);
        let session = self.session(&id, Right::Read).await?;
        Ok(self.opencode().await?.client.last_tokens(&session).await?)
    }

    async fn get_turn(&mut self, id: String, prompt_id: Option<String>) -> Answer<Turn> {
        on_its_host!(self, id, Function::GetTurn(prompt_id));
        let session = self.session(&id, Right::Read).await?;
        if let Some(kept) = session.users()
            && prompt_id.is_none()
            && self.is_runtime_stopped()
        {
            return Ok(kept.summary.last_turn.clone().into());
        }
        let opencode = self.runtime().await?;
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
        on_its_host!(
            self,
            id,
            Function::WaitForChange(prompt_id, known, timeout_ms)
        );
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.runtime().await?.clone();
        let since = self.fresh_since;
        let unchanged = known.clone();
        let changed = async move {
            let is_new = |turn: &Turn| *turn != known;
            opencode
                .wait_until(&session, prompt_id.as_deref(), since, is_new)
                .await
        };
        Ok(wait_in_task(changed, timeout_ms)
            .await?
            .unwrap_or(unchanged))
    }

    async fn watch_turn(
        &mut self,
        id: String,
        prompt_id: Option<String>,
        known: TurnState,
        timeout_ms: u32,
    ) -> Answer<TurnState> {
        on_its_host!(self, id, Function::WatchTurn(prompt_id, known, timeout_ms));
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.runtime().await?.clone();
        let since = self.fresh_since;
        let unchanged = known.clone();
        let changed = async move {
            let is_new = |state: &TurnState| *state != known;
            opencode
                .watch(&session, prompt_id.as_deref(), since, is_new)
                .await
        };
        Ok(wait_in_task(changed, timeout_ms)
            .await?
            .unwrap_or(unchanged))
    }

    async fn metadata(&mut self, id: String) -> Answer<Option<String>> {
        on_its_host!(self, id, Function::Metadata);
        self.session(&id, Right::Read).await?;
        let metadata = self
            .opencode()
            .await?
            .client
            .get(&id.parse()?)
            .await?
            .metadata;
        Ok(metadata
            .get(METADATA)
            .and_then(|families| families.get(&**self.grantee().name()))
            .map(Value::to_string))
    }

    async fn set_metadata(&mut self, id: String, value: String) -> Answer<()> {
        on_its_host!(self, id, Function::SetMetadata(value));
        let session = self.session(&id, Right::Write).await?;
        if value.len() > MAX_METADATA_BYTES {
            return Err(Code::TooLarge
                .because("a family's metadata on a session is at most 64 KiB; keep more in storage")
                .into());
        }
        let value = parse_json("the metadata", &value)?;
        let opencode = self.opencode().await?;
        let _guard = self.services.metadata_locks.lock(session.id.clone()).await;
        let mut metadata = opencode.client.get(&id.parse()?).await?.metadata;
        let mut families: Map<String, Value> = metadata
            .get(METADATA)
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default();
        families.insert(self.grantee().name().to_string(), value);
        metadata.insert(METADATA.to_owned(), families.into());
        Ok(opencode.client.set_metadata(&session, metadata).await?)
    }

    async fn create(
        &mut self,
        directory: Option<String>,
        title: Option<String>,
    ) -> Answer<Session> {
        let owner = self.authority.mandate().clone();
        Ok(self.create_for(&owner, directory, title).await?)
    }

    async fn fork(&mut self, id: String, before: Option<String>) -> Answer<Session> {
        on_its_host!(self, id, Function::Fork(before));
        let session = self.session(&id, Right::Write).await?;
        let opencode = self.opencode().await?;
        check_directory_exists(&session).await?;
        // With an unknown boundary, 1.x would copy everything.
        if let Some(before) = &before
            && !opencode.client.has_message(&session, before).await?
        {
            return Err(
                Failure::not_found(format!("{id} has no message {}", shorten(before, 80))).into(),
            );
        }
        let owner = self.authority.mandate().clone();
        if session.users().is_some() {
            let source = session.into_session();
            return Ok(self
                .new_users_session(&owner, Origin::Fork { source, before })
                .await?);
        }
        let fork = opencode.client.fork(&session, before.as_deref());
        Ok(self
            .new_session(&owner, session.place().clone(), fork)
            .await?)
    }

    async fn check_content(&mut self, content: Content) -> Answer<()> {
        self.require_somewhere(Right::Write)?;
        self.check_users_limits().await?;
        Ok(self
            .check_command(self.directory().as_deref(), &content)
            .await?)
    }

    async fn send(&mut self, id: String, prompt: Prompt) -> Answer<String> {
        on_its_host!(self, id, Function::Send(prompt));
        let sent = self
            .send_prompt(&id, &prompt, Delivery::Default, TurnTerms::default())
            .await;
        self.after_write(sent)
    }

    async fn abort(&mut self, id: String) -> Answer<()> {
        on_its_host!(self, id, Function::Abort);
        let session = self.session(&id, Right::Write).await?;
        let aborted = self.runtime().await?.abort(&session).await;
        self.after_write(aborted)
    }

    async fn reply(&mut self, id: String, request_id: String, decision: Decision) -> Answer<()> {
        on_its_host!(self, id, Function::Reply(request_id, decision));
        let session = self.session(&id, Right::Approve).await?;
        if !matches!(decision, Decision::Refuse(_)) {
            self.check_may_answer()?;
        }
        if self.standing_of_ask(&session, &request_id).is_some() {
            let replied = self.reply_to_ask(&request_id, decision).await;
            return self.after_write(replied);
        }
        let status = self
            .runtime()
            .await?
            .status(&session, self.fresh_since)
            .await?;
        let request = match status {
            Status::Waiting(requests) => requests
                .into_iter()
                .find(|request| request.id == request_id),
            _ => None,
        };
        let request = request.ok_or_else(|| not_waiting(&id, &request_id))?;
        check_decision(&request, &decision)?;
        let opencode = self.opencode().await?;
        let replied = opencode
            .client
            .reply(&session.directory, &request, &decision)
            .await;
        self.after_write(replied)
    }
}
