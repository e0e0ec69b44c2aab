//! The fake host's events, and its ways to follow, review and tidy up sessions.

pub(crate) mod events {
    use crate::events::Event;
    use crate::fake::with;
    use crate::{Failure, Result};

    pub fn is_streamed() -> bool {
        with(|host| host.is_streamed)
    }

    pub fn last_event_id() -> Option<String> {
        with(|host| host.last_event_id.clone())
    }

    pub fn emit(events: &[Event]) -> Result<()> {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        for Event { name, .. } in events {
            if ["", "result", "error"].contains(&name.as_str()) || !name.chars().all(is_allowed) {
                return Err(Failure::invalid(format!(
                    "{name:?} is no name for an event"
                )));
            }
        }
        with(|host| host.events.extend_from_slice(events));
        Ok(())
    }
}

pub(crate) mod feeds {
    use crate::fake::imports::sessions::session;
    use crate::feeds::{Item, Page};
    use crate::{Result, call};

    /// A cursor is the number of items up to it.
    pub fn read(id: &str, after: Option<&str>, timeout_ms: u32) -> Result<Page> {
        let from = after.and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
        let page =
            session(id, |session| {
                let items = (1..).zip(&session.happenings).skip(from).map(
                    |(number, happening): (u32, _)| Item {
                        cursor: number.to_string(),
                        session_id: id.to_owned(),
                        happening: happening.clone(),
                    },
                );
                Page {
                    turn_id: session.prompts.len().to_string(),
                    items: items.collect(),
                    is_last: session.turn.is_over(),
                }
            })?;
        if page.items.is_empty() && !page.is_last {
            call::sleep(timeout_ms);
        }
        Ok(page)
    }
}

pub(crate) mod review {
    use crate::fake::imports::sessions::session;
    use crate::fake::with;
    use crate::feeds::ToolCall;
    use crate::review::{Details, FileChange, Spending};
    use crate::sessions::{Message, MessageQuery};
    use crate::{Result, sessions};

    pub fn get_details(ids: &[String]) -> Result<Vec<Details>> {
        let details = |id: &String| {
            Ok(Details {
                selection: sessions::last_selection(id)?,
                cost: usage(Some(id), 0)?
                    .iter()
                    .map(|spending| spending.cost)
                    .sum(),
                started_by: None,
            })
        };
        ids.iter().map(details).collect()
    }

    pub fn messages_with_tools(
        id: &str,
        query: &MessageQuery,
    ) -> Result<Vec<(Message, Vec<ToolCall>)>> {
        let messages = sessions::messages(id, query)?.into_iter();
        Ok(messages.map(|message| (message, Vec::new())).collect())
    }

    pub fn diff(id: &str) -> Result<Vec<FileChange>> {
        session(id, |session| session.changes.clone())
    }

    pub fn usage(id: Option<&str>, _: u64) -> Result<Vec<Spending>> {
        match id {
            Some(id) => session(id, |session| session.spending.clone()),
            None => Ok(with(|host| {
                host.sessions
                    .values()
                    .flat_map(|session| session.spending.clone())
                    .collect()
            })),
        }
    }
}

pub(crate) mod lifecycle {
    use crate::fake::imports::sessions::session;
    use crate::fake::with;
    use crate::lifecycle::Terms;
    use crate::sessions::Prompt;
    use crate::{Result, call, sessions};

    pub fn send_with(id: &str, prompt: &Prompt, _: &Terms) -> Result<String> {
        sessions::send(id, prompt)
    }

    pub fn rename(id: &str, title: &str) -> Result<()> {
        session(id, |session| session.info.title = title.to_owned())
    }

    pub fn set_archived(id: &str, archived: bool) -> Result<()> {
        let archived_at = archived.then(call::now);
        session(id, |session| session.info.archived_at = archived_at)
    }

    pub fn delete(id: &str) -> Result<String> {
        let id = sessions::get(id)?.id;
        with(|host| host.sessions.remove(&id));
        Ok(id)
    }
}
