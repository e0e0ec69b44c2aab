//! The mandate of each turn, from which an agent's authority comes.
//!
//! A turn has what its prompt's sender and the session's owner both reach. It is recorded before
//! the prompt is sent, and it is not widened while anything of an earlier turn may still run.

use std::collections::HashSet;

use super::{OpenSession, SessionGate};
use crate::base::clock;
use crate::base::failure::{Failure, Result, if_found};
use crate::base::names::{SessionId, no_such};
use crate::rules::policy::{Authority, Mandate, Route, UserRef};
use crate::services::hosts::TopSession;
use crate::services::store::{SentPrompt, SessionRecord, TurnRecord};

/// OpenCode has 120 s to take a prompt. One that has not arrived by now never will.
const MAX_DELIVERY_MS: u64 = 150_000;

/// With more of them queued, the oldest ask after all.
const MAX_APPROVED: usize = 32;

/// What a prompt's sender says of its turn.
#[derive(Default)]
pub(crate) struct TurnTerms {
    /// It replaces the session's, if it is given.
    pub(crate) label: Option<Option<String>>,
    /// A person allows whatever the agent would ask, until it has answered this prompt.
    pub(crate) is_approved: bool,
}

impl SessionGate {
    /// Whether a turn on those terms gives the session another label than it has.
    pub(crate) async fn changes_label(&self, session: &str, terms: &TurnTerms) -> Result<bool> {
        let Some(new) = &terms.label else {
            return Ok(false);
        };
        let record = self.store.session(session).await?;
        Ok(record.and_then(|record| record.label) != *new)
    }

    /// In the operator's runtime. A subagent has its parent's, within whatever was recorded for its own session.
    pub(crate) async fn authority_of_agent(&self, session: &SessionId) -> Result<Authority> {
        let deleted = self.deleted().await?;
        let mut mandate: Option<Mandate> = None;
        for id in self.runtimes.operators().whole_ancestry(session).await? {
            if deleted.contains(&*id) {
                return Err(no_such("session", &id));
            }
            if let Some(record) = self.store.session(&id).await? {
                mandate = Some(match mandate {
                    Some(below) => below.joined_with(record.mandate()),
                    None => record.mandate().clone(),
                });
            }
        }
        let mandate = mandate.unwrap_or(Mandate::OPERATOR);
        Ok(Authority::of_agent(mandate, session))
    }

    /// OpenCode 1.x lets an agent prompt any session as if it were its subagent's. That turn would
    /// have the other session's authority, so a bound agent is kept to its own subagents.
    pub(crate) async fn check_own_subagent(
        &self,
        agent: &SessionId,
        resumed: &SessionId,
    ) -> Result<()> {
        let ancestry = self.runtimes.operators().whole_ancestry(resumed).await?;
        if !ancestry.contains(agent) {
            return Err(Failure::denied(format!(
                "{resumed} is no subagent of this session"
            )));
        }
        Ok(())
    }

    /// Aborts the operator's runtime's turns that rest on a token or a hook with one of those ids.
    pub(crate) async fn abort_turns_of(&self, ids: &HashSet<String>) -> Result<()> {
        let opencode = self.runtimes.operators();
        for id in self.store.recorded_sessions().await? {
            let record = self.record_by_id(&id).await?;
            let mut bases = record.mandate().rests_on().iter();
            if !bases.any(|basis| ids.contains(&basis.id)) {
                continue;
            }
            let connection = opencode.connection().await?;
            if let Some(stored) = if_found(connection.client.get(&id.parse()?).await)?
                && !opencode.is_quiet(&stored.session).await?
            {
                opencode.abort(&stored.session).await?;
            }
        }
        Ok(())
    }

    /// To be called before the prompt with that id is sent.
    pub(crate) async fn record_turn(
        &self,
        sender: &Authority,
        session: &OpenSession,
        prompt_id: &str,
        terms: &TurnTerms,
    ) -> Result<()> {
        loop {
            // The call may have opened the session long ago.
            self.check_not_deleted(session).await?;
            let stored = self.store.session(&session.id).await?;
            let before = stored.clone().unwrap_or(SessionRecord::OPERATORS);
            let turn = self.next_turn(sender, session, &before, prompt_id).await?;
            let mut approved = before.approved.clone();
            approved.extend(terms.is_approved.then(|| prompt_id.to_owned()));
            approved.drain(..approved.len().saturating_sub(MAX_APPROVED));
            let is_others = sender.mandate().is_restricted() || sender.mandate().origin().is_some();
            let record = SessionRecord {
                approved,
                had_others_prompt: before.had_others_prompt || is_others,
                turn: turn.or(before.turn.clone()),
                label: terms.label.clone().unwrap_or(before.label.clone()),
                ..before.clone()
            };
            if record == before {
                return Ok(());
            }
            if self
                .store
                .replace_session(&session.id, stored, record)
                .await?
            {
                return Ok(());
            }
        }
    }

    /// The session itself, or for a subagent the one that it works for. Users' agents have none.
    pub(crate) async fn top_session(
        &self,
        user: Option<&UserRef>,
        id: &SessionId,
    ) -> Result<SessionId> {
        if user.is_some() {
            return Ok(id.clone());
        }
        if let Some((hosts, host)) = self.hosts.as_ref().zip(self.other_host_of(id).await?) {
            return hosts.ask(&host, &TopSession(id.to_string())).await?.parse();
        }
        self.runtimes.operators().top_session(id).await
    }

    /// The session of the agent that created this one.
    pub(crate) async fn starter_of(&self, id: &str) -> Result<Option<String>> {
        let record = self.store.session(id).await?;
        Ok(record.and_then(|record| record.owner.origin().map(str::to_owned)))
    }

    pub(crate) async fn record_of(&self, session: &OpenSession) -> Result<SessionRecord> {
        self.record_by_id(&session.id).await
    }

    pub(super) async fn record_by_id(&self, id: &str) -> Result<SessionRecord> {
        let record = self.store.session(id).await?;
        Ok(record.unwrap_or(SessionRecord::OPERATORS))
    }

    /// None if the record says all that there is to say.
    async fn next_turn(
        &self,
        sender: &Authority,
        session: &OpenSession,
        record: &SessionRecord,
        prompt_id: &str,
    ) -> Result<Option<TurnRecord>> {
        let mut mandate = sender.mandate().within(&record.owner);
        if mandate == *record.mandate() && !mandate.is_bound() {
            return Ok(None);
        }
        let mut unconfirmed = self.still_on_their_way(session, record).await?;
        let joined = mandate.joined_with(record.mandate());
        // A family that prompts by itself carries on what was asked last, whoever asked it.
        let carries_on = matches!(sender.route(), Route::Wakeup(_) | Route::Trigger(_));
        if joined != mandate
            && (carries_on
                || !unconfirmed.is_empty()
                || !self.runtime_of(session).await?.is_quiet(session).await?)
        {
            mandate = joined;
        }
        if mandate.is_bound() {
            unconfirmed.push(SentPrompt {
                id: prompt_id.to_owned(),
                at: clock::now(),
            });
        }
        Ok(Some(TurnRecord {
            mandate,
            unconfirmed,
        }))
    }

    async fn still_on_their_way(
        &self,
        session: &OpenSession,
        record: &SessionRecord,
    ) -> Result<Vec<SentPrompt>> {
        let mut on_their_way = Vec::new();
        for prompt in record.turn.iter().flat_map(|turn| &turn.unconfirmed) {
            if clock::now() > prompt.at + MAX_DELIVERY_MS {
                continue;
            }
            let connection = self.runtime_of(session).await?.connection().await?;
            if !connection.client.has_message(session, &prompt.id).await? {
                on_their_way.push(prompt.clone());
            }
        }
        Ok(on_their_way)
    }
}
