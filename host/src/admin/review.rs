//! Says in plain words what a component asks for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::secret;
use crate::base::text::listed;
use crate::registry::{Candidate, Record};
use crate::rules::manifest::{Audience, ConfigKey, Event, Manifest, SecretKey};
use crate::rules::policy::{Grant, Limit};
use crate::rules::signature::PublicKey;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Review {
    pub(crate) name: String,
    pub(crate) version: String,
    /// The file's SHA-256.
    pub(crate) digest: String,
    /// What to send as `reviewed`, to install exactly this.
    pub(crate) manifest_digest: String,
    /// What it is and what it asks for, in plain words.
    pub(crate) summary: String,
    /// What it would be allowed that it is not allowed now.
    pub(crate) additions: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// The config keys that it declares, and that are not set.
    #[serde(default)]
    pub(crate) unset_config: Vec<ConfigKey>,
    /// All that it declares.
    #[serde(default)]
    pub(crate) secrets: Vec<SecretKey>,
    #[serde(default)]
    pub(crate) unset_secrets: Vec<SecretKey>,
}

impl Review {
    /// `signer` is the key that has been found to have signed it.
    pub(super) fn of(
        candidate: &Candidate,
        replaced: Option<&Record>,
        signer: Option<&PublicKey>,
        has_secret: impl Fn(&str) -> bool,
    ) -> Self {
        let manifest = &candidate.manifest;
        let mut summary = summary(candidate, replaced);
        if let Some(key) = signer {
            let fingerprint = key.fingerprint();
            summary +=
                &format!("\nIt is signed by the key {fingerprint}, as its upgrades must be.");
        }
        let is_set = |name| replaced.is_some_and(|old| old.installation.config.contains_key(name));
        let config = manifest.config.iter().filter(|key| !is_set(&key.name));
        let secrets = manifest.secrets.iter().filter(|key| !has_secret(&key.name));
        Self {
            name: manifest.name.to_string(),
            version: manifest.version.clone(),
            digest: candidate.digest.clone(),
            manifest_digest: secret::digest(&candidate.manifest_json),
            summary,
            additions: additions(manifest, replaced),
            warnings: candidate.warnings.clone(),
            unset_config: config.cloned().collect(),
            secrets: manifest.secrets.clone(),
            unset_secrets: secrets.cloned().collect(),
        }
    }
}

/// What it may do beyond its grants.
fn abilities_beyond_grants(manifest: &Manifest) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for (limit, value) in manifest.limits.0.iter() {
        let default = limit.default_value();
        if *value > default {
            lines.push(format!(
                "use {limit} = {value}, where the default is {default}"
            ));
        }
    }
    let longest = manifest
        .actions
        .iter()
        .filter_map(|action| action.timeout_seconds)
        .max();
    if let Some(seconds) = longest
        && seconds > Limit::WallSeconds.default_value()
    {
        lines.push(format!("keep a call open for {seconds} s"));
    }
    if let Some(tool) = &manifest.tool {
        lines.push(format!("give agents a tool of its own, {}", tool.name));
    }
    lines.extend(manifest.triggers.iter().map(|trigger| match trigger.event {
        Event::Start => "run when the server starts".to_owned(),
        Event::Every { seconds } => format!("run every {seconds} s in each project"),
        Event::SessionStopped => "run whenever a session stops".to_owned(),
        Event::SessionBlocked => "run whenever a session is blocked".to_owned(),
        Event::AgentPrompted => "run whenever an agent prompts a session".to_owned(),
        Event::AuthorityEnded => "run when a token ends for which it has work".to_owned(),
        Event::Briefing => "run before each model call of an agent".to_owned(),
        Event::Published => {
            let topics = trigger.topic.as_ref().map_or("*", |topics| topics.as_str());
            format!("run at each event of {topics}")
        }
    }));
    lines
}

fn in_words(need: &Grant) -> String {
    format!("{} ({need})", need.in_plain_words())
}

/// What installing it would allow that is not allowed now.
fn additions(manifest: &Manifest, replaced: Option<&Record>) -> Vec<String> {
    let needs: Vec<&Grant> = match replaced {
        Some(old) => old.installation.current.grants.new_needs(&manifest.needs),
        None => manifest.needs.iter().collect(),
    };
    let before = replaced
        .map(|old| abilities_beyond_grants(&old.manifest))
        .unwrap_or_default();
    let new_abilities = abilities_beyond_grants(manifest)
        .into_iter()
        .filter(|line| !before.contains(line));
    needs
        .into_iter()
        .map(in_words)
        .chain(new_abilities)
        .collect()
}

pub(crate) fn summary(candidate: &Candidate, replaced: Option<&Record>) -> String {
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
    if let Some(old) = replaced {
        let which = if old.is_built_in() {
            "the built-in"
        } else {
            "version"
        };
        lines.push(format!(
            "It replaces {which} {}, and takes over its storage, secrets and grants:",
            old.manifest.version
        ));
        for granted in &old.installation.current.grants.granted {
            if manifest.asks_for_kind_of(&granted.grant) {
                lines.push(format!("  - {}", in_words(&granted.grant)));
            }
        }
    }
    let added = additions(manifest, replaced);
    let heading = match replaced {
        Some(_) if added.is_empty() => "It asks for no new access.",
        Some(_) => "NEW in this version, it asks to:",
        None if added.is_empty() => "It asks for no access.",
        None => "It asks to:",
    };
    lines.push(heading.to_owned());
    lines.extend(added.iter().map(|item| format!("  - {item}")));
    if !manifest.optional_needs.is_empty() {
        let kinds = listed(manifest.optional_needs.iter().map(Grant::kind));
        lines.push(format!(
            "It can use {kinds}, and gets only what you name with `chamberlain component grant {}`.",
            manifest.name
        ));
    }
    lines.join("\n")
}
