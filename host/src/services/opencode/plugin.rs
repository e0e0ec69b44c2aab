//! Writes the plugin that gives agents their tools, and names it in OpenCode's configuration.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Map, Value};
use url::Url;

use super::Line;
use crate::base::failure::{Doing, Failure, Result};
use crate::rules::home::{Home, replace_file};
use crate::rules::manifest::tool::Tool;

const SOURCE: [(&str, &str); 4] = [
    ("index.js", include_str!("plugin/index.js")),
    ("callback.js", include_str!("plugin/callback.js")),
    ("confine.js", include_str!("plugin/confine.js")),
    ("workspace.js", include_str!("plugin/workspace.js")),
];

/// What the plugin reads. It lies outside the plugin's folder, a change in which reloads the
/// plugin.
#[derive(Serialize, Default, PartialEq)]
pub(crate) struct Definitions {
    pub(crate) tools: Vec<Tool>,
    /// Whether any component adds to agents' instructions.
    pub(crate) briefing: bool,
}

impl Definitions {
    pub(crate) const FILE: &str = "tools.json";

    /// The names of the tools that were last written.
    pub(crate) async fn names_in(home: &Home) -> Result<Vec<String>> {
        let json = tokio::fs::read(home.agent_tool().join(Self::FILE))
            .await
            .doing("read the tools")?;
        let written: Value = serde_json::from_slice(&json).doing("read the tools")?;
        let tools = written["tools"].as_array().into_iter().flatten();
        Ok(tools
            .filter_map(|tool| Some(tool["name"].as_str()?.to_owned()))
            .collect())
    }

    pub(crate) fn write(&self, home: &Home) -> Result<()> {
        replace_file(
            &home.agent_tool().join(Self::FILE),
            serde_json::to_vec(self).doing("encode the tools")?,
        )
    }
}

/// From now on, the operator's plugin asks before every tool call. Until a first agent is held to a
/// list of tools, that round trip is saved. This blocks.
pub(crate) fn require_tool_checks(home: &Home) -> Result<()> {
    let marker = home.agent_tool().join("check-tools");
    if marker.exists() {
        return Ok(());
    }
    replace_file(&marker, "")
}

/// Returns the plugin's folder.
pub(crate) fn install_in(parent: &Path) -> Result<PathBuf> {
    let folder = parent.join("plugin");
    for (name, source) in &SOURCE {
        replace_file(&folder.join(name), source)?;
    }
    Ok(folder)
}

/// `existing` is the operator's `OPENCODE_CONFIG_CONTENT`, all of which is kept unless `models`
/// has the same member.
pub(super) fn configure(
    existing: &str,
    line: Line,
    plugin: &Path,
    shell: Option<&Path>,
    models: &Map<String, Value>,
) -> Result<String> {
    // The parser's own message could quote a key.
    let config: Option<Map<String, Value>> =
        crate::rules::settings::parse(existing, Path::new("")).map_err(|_| invalid_config())?;
    let mut config = config.unwrap_or_default();
    config.extend(models.clone());
    let (key, entry) = match line {
        Line::One => (
            "plugin",
            Url::from_file_path(plugin.join("index.js"))
                .map_err(|()| Failure::failed("the home is no absolute path"))?
                .into(),
        ),
        Line::Two => ("plugins", plugin.to_string_lossy().into_owned()),
    };
    config
        .entry(key)
        .or_insert(Value::Array(Vec::new()))
        .as_array_mut()
        .ok_or_else(invalid_config)?
        .push(entry.into());
    if let Some(shell) = shell {
        config.insert("shell".to_owned(), shell.to_string_lossy().into());
    }
    Ok(Value::Object(config).to_string())
}

fn invalid_config() -> Failure {
    Failure::invalid(
        "OPENCODE_CONFIG_CONTENT must be a JSON object, and its plugins a list; fix or unset it",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_operators_configuration_is_kept() {
        let merged = configure(
            r#"{"model": "a/b", /* mine */ "plugin": ["theirs"],}"#,
            Line::One,
            Path::new("/a b"),
            None,
            &Map::new(),
        );
        assert_eq!(
            merged.unwrap(),
            r#"{"model":"a/b","plugin":["theirs","file:///a%20b/index.js"]}"#
        );
        assert!(
            configure(
                r#"{"plugins": 1}"#,
                Line::Two,
                Path::new("/a"),
                None,
                &Map::new()
            )
            .is_err()
        );
    }
}
