//! `project` is the operator's command and `projects` a family, and nobody remembers which has
//! what. Each takes the other's subcommands.

use std::ffi::OsString;

use clap::Subcommand;

use super::project;
use crate::rules::manifest::Commands;

const COMMAND: &str = "project";
const FAMILY: &str = "projects";

/// Whether the words may mean the family, though they name the command.
pub(super) fn may_mean_family(word: &str, next: &str) -> bool {
    word == COMMAND && !next.is_empty() && !project::Command::has_subcommand(next)
}

/// Puts the twin's name in place of `word` if only the twin has the subcommand `next`.
pub(super) fn redirect(arguments: &mut [OsString], families: &[Commands], word: &str, next: &str) {
    let mut families = families.iter();
    let in_family = families.any(|family| &*family.name == FAMILY && family.action(next).is_some());
    let twin = match (word, in_family, project::Command::has_subcommand(next)) {
        (COMMAND, true, false) => FAMILY,
        (FAMILY, false, true) => COMMAND,
        _ => return,
    };
    if let Some(written) = arguments
        .iter_mut()
        .skip(1)
        .find(|argument| *argument == word)
    {
        *written = twin.into();
    }
}
