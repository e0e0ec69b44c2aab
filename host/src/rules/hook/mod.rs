//! An inbound hook: one action that a signed request starts. The operator wrote all of it, and a
//! request only fills in text.

mod condition;
pub(crate) mod signature;
mod template;

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::condition::Condition;
pub(crate) use self::template::Template;
use crate::base::failure::{Failure, Result};
use crate::rules::manifest::{Action, Manifest};
use crate::rules::policy::{HookRef, Reach, UserRef};

#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Hook {
    #[serde(flatten)]
    pub(crate) identity: HookRef,
    pub(crate) created_at: u64,
    pub(crate) action: String,
    pub(crate) input: Template,
    pub(crate) when: Vec<Condition>,
    /// Without one, it works in its user's personal scope.
    pub(crate) project: Option<PathBuf>,
    /// It binds the hook's agents too.
    pub(crate) reach: Reach,
    pub(crate) user: Option<UserRef>,
    pub(crate) per_minute: NonZeroU32,
    pub(crate) allows_unconfined: bool,
    pub(crate) sealed_secret: String,
}

/// What a verified request says.
pub(crate) struct Payload {
    /// The kind of event, as GitHub's or GitLab's header names it.
    pub(crate) event: Option<String>,
    pub(crate) body: Value,
}

/// Such as `body.pull_request.title`, or `event`.
#[derive(Clone, Copy, PartialEq)]
struct Path<'a>(&'a str);

impl<'a> Path<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let is_foreign = |c: char| c.is_whitespace() || "[]{}".contains(c);
        let mut steps = text.split('.');
        let is_in_body = steps.next() == Some("body")
            && steps.all(|step| !step.is_empty() && !step.contains(is_foreign));
        (is_in_body || text == "event").then_some(Self(text))
    }
}

impl Payload {
    /// A null is empty, and a list or an object is its JSON. None if the request lacks it.
    fn text_at(&self, Path(path): Path<'_>) -> Option<String> {
        if path == "event" {
            return self.event.clone();
        }
        let mut value = &self.body;
        for step in path.split('.').skip(1) {
            value = match value {
                Value::Array(items) => items.get(step.parse::<usize>().ok()?)?,
                other => other.get(step)?,
            };
        }
        Some(match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        })
    }
}

impl Hook {
    /// None if it acts on the request. For each path, one of its conditions must hold.
    pub(crate) fn why_ignored(&self, payload: &Payload) -> Option<String> {
        let unmet = self.when.iter().find(|condition| {
            let mut alternatives = self.when.iter().filter(|other| other.is_about(condition));
            !alternatives.any(|alternative| alternative.holds(payload))
        })?;
        Some(unmet.mismatch(payload))
    }

    /// Refuses to put a stranger's text before an agent that nothing confines.
    pub(crate) fn check_confinement(
        &self,
        manifest: &Manifest,
        action: &Action,
        is_shell_confined: bool,
    ) -> Result<()> {
        if self.user.is_some() || is_shell_confined || self.allows_unconfined {
            return Ok(());
        }
        let mut filled = self.input.filled_members();
        let Some(name) = filled.find(|name| is_prompt(manifest, action, name)) else {
            return Ok(());
        };
        Err(Failure::invalid(format!(
            "whoever writes the text for {name} could instruct an agent that has the server's shell"
        ))
        .with_fix(
            "give the hook --user, turn on shellSandbox, or accept that with --allow-unconfined",
        ))
    }

    /// The call's input.
    pub(crate) fn input_for(
        &self,
        manifest: &Manifest,
        action: &Action,
        payload: &Payload,
    ) -> Result<Map<String, Value>> {
        let filled = self
            .input
            .fill(payload, |name| is_prompt(manifest, action, name))?;
        let checked = action.check_input(filled.into(), false)?;
        self.input.check_stayed_text(&checked)?;
        Ok(checked)
    }
}

fn is_prompt(manifest: &Manifest, action: &Action, name: &str) -> bool {
    action
        .parameter(name)
        .is_some_and(|parameter| manifest.may_prompt_with(parameter))
}

#[cfg(test)]
mod tests;
