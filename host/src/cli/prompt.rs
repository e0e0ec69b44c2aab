//! Asks the person at the terminal. Without one, an answer is the next line of stdin.

use std::io::{BufRead, BufReader, IsTerminal, Stdin, Write};

use parking_lot::Mutex;
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use crate::base::failure::{Doing, Failure, Result};
use crate::base::text::printable;

/// Its buffer shows what follows the last answer, without waiting for more.
static ANSWERS: Mutex<Option<BufReader<Stdin>>> = Mutex::new(None);

pub(super) fn is_possible() -> bool {
    std::io::stdin().is_terminal()
}

/// The answer, trimmed.
pub(super) fn line(question: &str) -> Result<String> {
    if is_possible() {
        _ = write!(std::io::stderr(), "{} ", printable(question));
    }
    let mut line = String::new();
    ANSWERS
        .lock()
        .get_or_insert_with(|| BufReader::new(std::io::stdin()))
        .read_line(&mut line)
        .doing("read the answer")?;
    Ok(line.trim_start_matches('\u{feff}').trim().to_owned())
}

/// All that no answer has taken.
pub(super) fn rest_of_stdin() -> BufReader<Stdin> {
    let begun = ANSWERS.lock().take();
    begun.unwrap_or_else(|| BufReader::new(std::io::stdin()))
}

/// Whether more was piped in than the answers took, as with a secret that was wrapped.
pub(super) fn has_unread_lines() -> bool {
    let answers = ANSWERS.lock();
    answers
        .as_ref()
        .is_some_and(|answers| !answers.buffer().trim_ascii().is_empty())
}

/// Fails with `refusal` unless the person says yes.
pub(super) fn confirm(question: &str, refusal: &str) -> Result<()> {
    if !is_possible() {
        return Err(
            Failure::denied(format!("{refusal}: there is no terminal to ask on"))
                .with_fix("add --yes to agree"),
        );
    }
    let answer = line(&format!("{question} [y/N]"))?;
    if !is_yes(&answer) {
        return Err(Failure::denied(refusal));
    }
    Ok(())
}

pub(super) fn is_yes(answer: &str) -> bool {
    ["y", "yes"].contains(&answer.to_lowercase().as_str())
}

/// As [`line`], but what is typed is not shown.
pub(super) fn hidden_line(question: &str) -> Result<String> {
    let stdin = std::io::stdin();
    let Ok(before) = tcgetattr(&stdin) else {
        return line(question);
    };
    let mut hidden = before.clone();
    hidden.local_modes = (hidden.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
    tcsetattr(&stdin, OptionalActions::Now, &hidden).doing("hide the input")?;
    let answer = line(question);
    tcsetattr(&stdin, OptionalActions::Now, &before).doing("restore the terminal")?;
    answer
}
