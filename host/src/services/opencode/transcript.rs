//! A session's messages, read from the newest back and only as far as needed.

use super::Client;
use crate::base::contract::feeds::{Outcome, ToolCall};
use crate::base::contract::review::Tokens;
use crate::base::contract::sessions::{Message, MessageQuery, Role, Session, Turn};
use crate::base::contract::types::Selection;
use crate::base::failure::Result;

/// Most reads want the last turn. The later pages are as large as 2.x allows.
const FIRST_PAGE: u32 = 8;
const LATER_PAGES: u32 = 200;
pub(super) const NO_SELECTION: Selection = Selection {
    model: None,
    variant: None,
    agent: None,
};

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
    /// A user message that nobody typed, such as a note or a subagent's report.
    Injected,
    /// What 1.x says after a compaction, to have the model go on.
    Nudge,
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
    /// It wrote the summary of a compaction, on 1.x.
    pub(super) is_summary: bool,
    pub(super) tools: Vec<ToolCall>,
    pub(super) reasoning: String,
    /// The tokens by kind, and their cost.
    pub(super) spent: Option<(Tokens, f64)>,
}

/// What one model call used.
#[derive(Clone)]
pub(crate) struct StepUsage {
    /// Its message's.
    pub(crate) id: String,
    pub(crate) session: String,
    pub(crate) model: String,
    pub(crate) at: u64,
    pub(crate) tokens: Tokens,
    pub(crate) cost: f64,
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

    pub(super) fn tools(&self) -> &[ToolCall] {
        match &self.kind {
            Kind::Step(step) => &step.tools,
            _ => &[],
        }
    }

    /// None unless it is a model call that has ended.
    pub(super) fn usage(&self, session: &str) -> Option<StepUsage> {
        let Kind::Step(Step {
            spent: Some((tokens, cost)),
            completed_at: Some(at),
            ..
        }) = self.kind
        else {
            return None;
        };
        let model = self.selection.as_ref()?.model.as_ref()?;
        Some(StepUsage {
            id: self.id.clone(),
            session: session.to_owned(),
            model: format!("{}/{}", model.provider, model.model),
            at,
            tokens,
            cost,
        })
    }

    /// None if it is nothing that a reader is shown.
    fn role(&self, with_tools: bool) -> Option<Role> {
        if self.text.is_empty() && (!with_tools || self.tools().is_empty()) {
            return None;
        }
        match self.kind {
            Kind::Prompt => Some(Role::User),
            Kind::Step(_) => Some(Role::Assistant),
            Kind::Injected | Kind::Nudge | Kind::End(_) => None,
        }
    }

    fn into_message(self) -> Option<Message> {
        let role = self.role(true)?;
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

pub(crate) fn tool_bytes(call: &ToolCall) -> usize {
    let output = match &call.outcome {
        Outcome::Running => 0,
        Outcome::Succeeded(text) | Outcome::Failed(text) => text.len(),
    };
    call.id.len() + call.name.len() + call.input.len() + output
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

/// The last step with text among the entries that follow a prompt, up to the next turn.
fn answer_in(following: impl Iterator<Item = Entry>) -> Option<Entry> {
    let mut answer = None;
    let mut has_ended = false;
    let mut follows_summary = false;
    for entry in following {
        match &entry.kind {
            Kind::End(_) => break,
            // 1.x also compacts after the last step, and then asks the model for more.
            Kind::Nudge if has_ended && answer.is_some() => break,
            Kind::Prompt if has_ended => break,
            // Prompts that were queued together share an answer. After an overflow, 1.x repeats
            // the prompt.
            Kind::Prompt if answer.is_some() && !follows_summary => break,
            Kind::Prompt | Kind::Nudge | Kind::Injected => {}
            Kind::Step(step) => {
                follows_summary = step.is_summary;
                has_ended |= step.ending == Some(Turn::Succeeded);
                if !entry.text.is_empty() {
                    answer = Some(entry);
                }
            }
        }
    }
    answer
}

/// `entries` are a prompt and all that follows it.
pub(super) fn answer_to(entries: Vec<Entry>) -> Option<Message> {
    answer_in(entries.into_iter().skip(1)).and_then(Entry::into_message)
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
        with_tools: bool,
        max_bytes: usize,
    ) -> Result<Vec<(Message, Vec<ToolCall>)>> {
        let is_anchor = |entry: &Entry| Some(&entry.id) == query.after.as_ref();
        let is_wanted = |entry: &Entry| {
            !is_anchor(entry)
                && entry
                    .role(with_tools)
                    .is_some_and(|role| query.role.is_none_or(|wanted| wanted == role))
        };
        let mut count = 0;
        let mut bytes = 0;
        let (entries, stopped) = self
            .read_back(session, |entry| {
                if is_wanted(entry) {
                    count += 1;
                    bytes += entry.text.len();
                    if with_tools {
                        bytes += entry.tools().iter().map(tool_bytes).sum::<usize>();
                    }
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
            .filter_map(|entry| {
                let tools = if with_tools {
                    entry.tools().to_vec()
                } else {
                    Vec::new()
                };
                Some((entry.into_message()?, tools))
            })
            .collect())
    }

    /// The entries that are the session's own, oldest first. A fork's copies are older than it.
    pub(super) async fn own_entries(&self, session: &Session) -> Result<Vec<Entry>> {
        let (mut entries, _) = self
            .read_back(session, |entry| entry.created_at < session.created_at)
            .await?;
        entries.retain(|entry| entry.created_at >= session.created_at);
        Ok(entries)
    }

    /// The newest of the session's own steps, `most` of them unless it has fewer.
    pub(crate) async fn newest_steps(
        &self,
        session: &Session,
        most: usize,
    ) -> Result<Vec<StepUsage>> {
        let mut steps = Vec::new();
        self.read_back(session, |entry| {
            if entry.created_at < session.created_at {
                return true;
            }
            steps.extend(entry.usage(&session.id));
            steps.len() == most
        })
        .await?;
        Ok(steps)
    }

    /// What answers that prompt, else the newest.
    pub(crate) async fn answer(
        &self,
        session: &Session,
        prompt: Option<&str>,
    ) -> Result<Option<Message>> {
        let is_wanted = |entry: &Entry| prompt.map_or(entry.is_prompt(), |id| entry.id == id);
        let (entries, found) = self.read_back(session, is_wanted).await?;
        if !found {
            return Ok(None);
        }
        Ok(answer_to(entries))
    }

    /// As the transcript has it, from before that message or from its end. 1.x records a selection
    /// on each prompt, and 2.x on each step.
    pub(crate) async fn recorded_selection(
        &self,
        session: &Session,
        before: Option<&str>,
    ) -> Result<Selection> {
        let mut is_early_enough = before.is_none();
        let records_it = |entry: &Entry| {
            // Only steps of 1.x name what they answer, and their agent may be a subagent.
            let is_v1_step = matches!(&entry.kind, Kind::Step(step) if step.answers.is_some());
            let is_typed = !matches!(entry.kind, Kind::Injected | Kind::Nudge);
            let counts = is_early_enough && entry.selection.is_some() && is_typed && !is_v1_step;
            is_early_enough |= Some(entry.id.as_str()) == before;
            counts
        };
        let (entries, found) = self.read_back(session, records_it).await?;
        let recorded = entries.into_iter().next().filter(|_| found);
        Ok(recorded
            .and_then(|entry| entry.selection)
            .unwrap_or(NO_SELECTION))
    }

    pub(crate) async fn last_selection(&self, session: &Session) -> Result<Selection> {
        let own = self.get(&session.id.parse()?).await?.selection;
        let last = self.recorded_selection(session, None).await?;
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

    /// The prompt that the running turn answers now. None in a turn that no prompt has begun.
    pub(crate) async fn current_prompt(&self, session: &Session) -> Result<Option<String>> {
        let is_boundary = |entry: &Entry| matches!(entry.kind, Kind::Prompt | Kind::End(_));
        let (entries, _) = self.read_back(session, is_boundary).await?;
        Ok(entries
            .into_iter()
            .next()
            .filter(Entry::is_prompt)
            .map(|entry| entry.id))
    }

    pub(crate) async fn last_tokens(&self, session: &Session) -> Result<u64> {
        let (entries, _) = self.read_back(session, |entry| entry.tokens() > 0).await?;
        Ok(entries.first().map_or(0, Entry::tokens))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(kind: Kind, text: &str) -> Entry {
        Entry {
            id: String::new(),
            created_at: 0,
            text: text.to_owned(),
            selection: None,
            kind,
        }
    }

    fn step(text: &str, is_last: bool) -> Entry {
        let ending = is_last.then_some(Turn::Succeeded);
        entry(
            Kind::Step(Step {
                ending,
                ..Step::default()
            }),
            text,
        )
    }

    /// The steps before a compaction, what follows its summary, and a last step.
    fn answer_across_compaction(before: Entry, resumed_by: Kind) -> String {
        let summary = Kind::Step(Step {
            is_summary: true,
            ..Step::default()
        });
        let entries = [
            before,
            entry(Kind::Injected, ""),
            entry(summary, ""),
            entry(resumed_by, ""),
            step("after", true),
        ];
        answer_in(entries.into_iter()).unwrap().text
    }

    #[test]
    fn what_follows_a_compaction_is_the_answer_only_if_the_work_was_unfinished() {
        assert_eq!(
            answer_across_compaction(step("before", true), Kind::Nudge),
            "before"
        );
        assert_eq!(
            answer_across_compaction(step("before", true), Kind::Prompt),
            "before"
        );
        assert_eq!(
            answer_across_compaction(step("before", false), Kind::Nudge),
            "after"
        );
        assert_eq!(
            answer_across_compaction(step("before", false), Kind::Prompt),
            "after"
        );
    }
}
