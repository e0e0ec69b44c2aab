//! 1.x marks no end of a turn, so the end is read from the last step.

use std::collections::HashSet;

use crate::services::opencode::client::TurnEnd;
use crate::services::opencode::transcript::{Entry, Kind, Step};

pub(super) fn of(entries: &[Entry]) -> TurnEnd {
    // Prompts that were queued together get one answer, which names the last of them.
    let mut asked = HashSet::new();
    let mut last: Option<&Step> = None;
    for entry in entries {
        match &entry.kind {
            Kind::Prompt if last.is_some_and(|step| step.ending.is_some()) => break,
            Kind::Prompt | Kind::Injected | Kind::Nudge => _ = asked.insert(&entry.id),
            Kind::Step(step) if step.answers.as_ref().is_some_and(|id| asked.contains(id)) => {
                last = Some(step)
            }
            Kind::Step(_) | Kind::End(_) => {}
        }
    }
    match last {
        Some(Step {
            ending: Some(turn), ..
        }) => TurnEnd::Over(turn.clone()),
        Some(Step {
            completed_at: Some(_),
            ..
        }) => TurnEnd::OverIfStillIdle,
        _ => TurnEnd::Open,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::contract::sessions::Turn;

    fn entry(id: &str, kind: Kind) -> Entry {
        Entry {
            id: id.into(),
            created_at: 0,
            text: String::new(),
            selection: None,
            kind,
        }
    }

    fn prompt(id: &str) -> Entry {
        entry(id, Kind::Prompt)
    }

    fn step(answers: &str, ending: Option<Turn>) -> Entry {
        entry(
            "",
            Kind::Step(Step {
                answers: Some(answers.into()),
                completed_at: Some(1),
                ending,
                ..Step::default()
            }),
        )
    }

    #[test]
    fn an_earlier_prompts_answer_does_not_count() {
        assert_eq!(
            of(&[prompt("ours"), step("earlier", Some(Turn::Succeeded))]),
            TurnEnd::Open
        );
    }

    #[test]
    fn queued_prompts_share_an_answer_and_a_later_turn_is_apart() {
        let entries = [
            prompt("ours"),
            prompt("next"),
            step("next", Some(Turn::Aborted)),
            prompt("later"),
            step("later", Some(Turn::Succeeded)),
        ];
        assert_eq!(of(&entries), TurnEnd::Over(Turn::Aborted));
    }

    #[test]
    fn a_compaction_goes_on_with_the_same_turn() {
        let overflow = step("ours", Some(Turn::Failed("too long".into())));
        let entries = [
            prompt("ours"),
            overflow,
            entry("go on", Kind::Injected),
            step("go on", Some(Turn::Succeeded)),
        ];
        assert_eq!(of(&entries), TurnEnd::Over(Turn::Succeeded));
        assert_eq!(
            of(&[prompt("ours"), step("ours", None)]),
            TurnEnd::OverIfStillIdle
        );
    }
}
