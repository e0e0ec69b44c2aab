//! Where an operator's command and a family are about one thing, nobody remembers which has what.
//! `project` and the family `projects` take each other's subcommands, and `connector` is both.

use std::ffi::OsString;

use clap::{ArgMatches, Command, Subcommand};

use super::{connector, flags, project};
use crate::rules::manifest::Commands;

const COMMAND: &str = "project";
const FAMILY: &str = "projects";
pub(super) const SHARED_COMMAND: &str = "connector";

/// The family's command, with those subcommands of the operator's whose names it leaves free.
pub(super) fn merged(family: Command, operators: &Command) -> Command {
    let subcommands = operators.get_subcommands();
    let free = subcommands.filter(|command| family.find_subcommand(command.get_name()).is_none());
    let free: Vec<Command> = free.cloned().collect();
    family.subcommands(free)
}

/// Whether the subcommand is one that [`merged`] has added.
pub(super) fn is_operators_part(family: &Commands, matches: &ArgMatches) -> bool {
    let name = matches.subcommand_name().unwrap_or_default();
    &*family.name == SHARED_COMMAND
        && connector::Command::has_subcommand(name)
        && flags::find_command(family, name).is_none()
}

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
