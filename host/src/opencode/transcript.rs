//! A session's messages, read from the newest back and only as far as needed.

use super::Client;
use crate::contract::sessions::{Message, MessageQuery, Role, Session, Turn};
use crate::contract::types::Selection;
use crate::failure::Result;

/// Most reads want the last turn. The later pages are as large as 2.x allows.
const FIRST_PAGE: u32 = 8;
const LATER_PAGES: u32 = 200;

pub(crate) struct Entry {
    pub(super) id: String,
    pub(super) created_at: u64,
    /// Without what OpenCode or Chamberlain injected.
    pub(super) text: String,
    pub(super) selection: Option<Selection>,
    pub(super) kind: Kind,
}

pub(crate) enum Kind {
    Prompt,
    /// A user message that nobody typed, such as the one that follows a compaction.
    Injected,
    /// One model call.
    Step(Step),
    /// The mark that 2.x leaves when a run ends.
    End(Turn),
}

#[derive(Default)]
pub(crate) struct Step {
    /// The user message that it answers, on 1.x.
    pub(super) answers: Option<String>,
    pub(super) completed_at: Option<u64>,
    /// Set if no further step follows from this one, on 1.x.
    pub(super) ending: Option<Turn>,
    pub(super) tokens: u64,
}

/// Newest first.
pub(crate) struct Page {
    pub(super) entries: Vec<Entry>,
    pub(super) next: Option<String>,
}

impl Entry {
    pub(super) fn is_prompt(&self) -> bool {
        matches!(self.kind, Kind::Prompt)
    }

    pub(super) fn last_touched(&self) -> u64 {
        match &self.kind {
            Kind::Step(step) => step.completed_at.unwrap_or(self.created_at),
            _ => self.created_at,
        }
    }

    fn tokens(&self) -> u64 {
        match &self.kind {
            Kind::Step(step) => step.tokens,
            _ => 0,
        }
    }

    /// None if it is nothing that a reader is shown.
    fn role(&self) -> Option<Role> {
        if self.text.is_empty() {
            return None;
        }
        match self.kind {
            Kind::Prompt => Some(Role::User),
            Kind::Step(_) => Some(Role::Assistant),
            Kind::Injected | Kind::End(_) => None,
        }
    }

    fn into_message(self) -> Option<Message> {
        let role = self.role()?;
        let (completed_at, model) = match self.kind {
            Kind::Step(step) => (
                step.completed_at,
                self.selection.and_then(|selection| selection.model),
            ),
            _ => (None, None),
        };
        Some(Message {
            id: self.id,
            role,
            created_at: self.created_at,
            completed_at,
            model,
            text: self.text,
        })
    }
}

/// Joins a message's text parts in their order.
pub(super) fn join_text<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    parts
        .filter(|part| !part.trim().is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
        .trim()
        .to_owned()
}

impl dyn Client + '_ {
    /// The entries from the newest one that `stop` accepts onwards, oldest first, and whether one
    /// did.
    pub(super) async fn read_back(
        &self,
        session: &Session,
        mut stop: impl FnMut(&Entry) -> bool + Send,
    ) -> Result<(Vec<Entry>, bool)> {
        let mut entries = Vec::new();
        let mut cursor = None;
        let mut limit = FIRST_PAGE;
        let found = loop {
            let mut page = self.page(session, limit, cursor.as_deref()).await?;
            let position = page.entries.iter().position(&mut stop);
            if let Some(position) = position {
                page.entries.truncate(position + 1);
            }
            entries.append(&mut page.entries);
            cursor = page.next;
            limit = LATER_PAGES;
            if position.is_some() || cursor.is_none() {
                break position.is_some();
            }
        };
        entries.reverse();
        Ok((entries, found))
    }

    /// Stops early once the text passes `max_bytes`, which the caller then sees.
    pub(crate) async fn messages(
        &self,
        session: &Session,
        query: &MessageQuery,
        max_bytes: usize,
    ) -> Result<Vec<Message>> {
        let is_anchor = |entry: &Entry| Some(&entry.id) == query.after.as_ref();
        let is_wanted = |entry: &Entry| {
            !is_anchor(entry)
                && entry
                    .role()
                    .is_some_and(|role| query.role.is_none_or(|wanted| wanted == role))
        };
        let mut count = 0;
        let mut bytes = 0;
        let (entries, stopped) = self
            .read_back(session, |entry| {
                if is_wanted(entry) {
                    count += 1;
                    bytes += entry.text.len();
                }
                is_anchor(entry) || Some(count) == query.limit || bytes > max_bytes
            })
            .await?;
        // Nothing follows a message that is still queued.
        if query.limit == Some(0) || query.after.is_some() && !stopped {
            return Ok(Vec::new());
        }
        Ok(entries
            .into_iter()
            .filter(is_wanted)
            .filter_map(Entry::into_message)
            .collect())
    }

    pub(crate) async fn last_selection(&self, session: &Session) -> Result<Selection> {
        let own = self.get(&session.id).await?.selection;
        // 1.x records it on each prompt, and 2.x on each step.
        let records_it =
            |entry: &Entry| entry.selection.is_some() && (own.is_some() || entry.is_prompt());
        let (entries, found) = self.read_back(session, records_it).await?;
        let last = entries
            .into_iter()
            .next()
            .filter(|_| found)
            .and_then(|entry| entry.selection);
        let last = last.unwrap_or(Selection {
            model: None,
            variant: None,
            agent: None,
        });
        Ok(match own {
            Some(own) if own.model.is_some() => Selection {
                agent: own.agent.or(last.agent),
                ..own
            },
            own => Selection {
                agent: own.and_then(|own| own.agent).or(last.agent),
                ..last
            },
        })
    }

    pub(crate) async fn last_tokens(&self, session: &Session) -> Result<u64> {
        let (entries, _) = self.read_back(session, |entry| entry.tokens() > 0).await?;
        Ok(entries.first().map_or(0, Entry::tokens))
    }
}
