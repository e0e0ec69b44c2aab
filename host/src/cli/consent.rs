//! Says in plain words what a component asks for, and asks the operator.

use std::io::{IsTerminal, Write};

use super::output::Output;
use crate::failure::{Code, Doing, Failure, Result};
use crate::manifest::{Audience, Event, Manifest, schema};
use crate::policy::{Grant, Limit};
use crate::registry::{Candidate, Record};
use crate::text::listed;

/// What it may do beyond its grants.
fn conduct(manifest: &Manifest) -> Vec<String> {
    let limits = manifest
        .limits
        .0
        .iter()
        .filter(|(limit, value)| **value > limit.default_value());
    let mut lines: Vec<String> = limits
        .map(|(limit, value)| {
            format!(
                "use {limit} = {value}, where the default is {}",
                limit.default_value()
            )
        })
        .collect();
    let longest = manifest
        .actions
        .iter()
        .filter_map(|action| action.timeout_seconds)
        .max();
    lines.extend(
        longest
            .filter(|seconds| *seconds > Limit::WallSeconds.default_value())
            .map(|seconds| format!("keep a call open for {seconds} s")),
    );
    lines.extend(
        manifest
            .tool
            .iter()
            .map(|tool| format!("give agents a tool of its own, {}", tool.name)),
    );
    lines.extend(manifest.triggers.iter().map(|trigger| match trigger.event {
        Event::Start => "run when the server starts".to_owned(),
        Event::Every { seconds } => format!("run every {seconds} s in each project"),
        Event::SessionStopped => "run whenever a session stops".to_owned(),
        Event::SessionBlocked => "run whenever a session is blocked".to_owned(),
        Event::Briefing => "run before each model call of an agent".to_owned(),
    }));
    lines
}

fn in_words(need: &Grant) -> String {
    format!("{} ({need})", need.in_plain_words())
}

/// What installing it would allow that is not allowed now.
pub(super) fn additions(manifest: &Manifest, replaced: Option<&Record>) -> Vec<String> {
    let needs = replaced.map_or(manifest.needs.iter().collect(), |old| {
        old.installation.current.grants.unseen(&manifest.needs)
    });
    let before = replaced
        .map(|old| conduct(&old.manifest))
        .unwrap_or_default();
    needs
        .into_iter()
        .map(in_words)
        .chain(
            conduct(manifest)
                .into_iter()
                .filter(|line| !before.contains(line)),
        )
        .collect()
}

/// What its actions add to every model call of an agent.
pub(super) fn context_bytes(manifest: &Manifest, others: &[Record]) -> usize {
    let others = others
        .iter()
        .filter(|other| other.manifest.name != manifest.name)
        .map(|other| &*other.manifest);
    let size = |manifests: Vec<&Manifest>| {
        let open = manifests.into_iter().flat_map(|manifest| {
            manifest
                .actions
                .iter()
                .map(move |action| (manifest, action))
        });
        schema::tools(open.filter(|(_, action)| action.audience == Audience::Agents))
            .iter()
            .map(schema::Tool::bytes)
            .sum::<usize>()
    };
    size(others.clone().chain([manifest]).collect()).saturating_sub(size(others.collect()))
}

pub(super) fn summary(candidate: &Candidate, replaced: Option<&Record>) -> String {
    let manifest = &candidate.manifest;
    let actions = manifest
        .actions
        .iter()
        .filter(|action| action.audience != Audience::Component)
        .map(|action| manifest.full_name(action));
    let mut lines = vec![
        format!(
            "{} {}: {}",
            manifest.name, manifest.version, manifest.description
        ),
        format!("SHA-256: {}", candidate.digest),
        format!("Actions: {}", listed(actions)),
    ];
    let mut list = |heading: &str, items: Vec<String>| {
        lines.extend(
            [heading.to_owned()]
                .into_iter()
                .chain(items.into_iter().map(|item| format!("  - {item}"))),
        )
    };
    let added = additions(manifest, replaced);
    match replaced {
        Some(old) => {
            let kept = old
                .installation
                .current
                .grants
                .granted
                .iter()
                .filter(|granted| {
                    manifest
                        .needs
                        .iter()
                        .any(|need| need.kind() == granted.grant.kind())
                });
            let which = if old.is_built_in() {
                "the built-in"
            } else {
                "version"
            };
            list(
                &format!(
                    "It replaces {which} {}, and takes over its storage, secrets and grants:",
                    old.manifest.version
                ),
                kept.map(|granted| in_words(&granted.grant)).collect(),
            );
            list(
                if added.is_empty() {
                    "It asks for no new access."
                } else {
                    "NEW in this version, it asks to:"
                },
                added,
            );
        }
        None => list(
            if added.is_empty() {
                "It asks for no access."
            } else {
                "It asks to:"
            },
            added,
        ),
    }
    lines.join("\n")
}

/// `agreed` is `--yes`.
pub(super) fn ask(output: Output, summary: &str, agreed: bool) -> Result<()> {
    output.remark(summary);
    if agreed {
        return Ok(());
    }
    if !std::io::stdin().is_terminal() {
        return Err(Failure::denied(
            "nothing is installed: there is no terminal to ask on; add --yes to agree to the above",
        ));
    }
    _ = write!(std::io::stderr(), "Install it with this access? [y/N] ");
    let mut answer = String::new();
    std::io::stdin()
        .read_line(&mut answer)
        .doing("read the answer")?;
    if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        Ok(())
    } else {
        Err(Code::Denied.because("nothing is installed"))
    }
}
