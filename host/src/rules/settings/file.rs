//! Reads `settings.json`, and reads it again when it changes. While the file is broken, the last
//! good settings stay in force.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Settings;
use crate::base::clock;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::text;

/// File times move in ticks, so a second edit this soon after the first may leave the same stamp.
const TICK_MS: u64 = 20;

pub(crate) struct SettingsFile {
    path: PathBuf,
    loaded: ArcSwap<Loaded>,
}

struct Loaded {
    stamp: Option<Stamp>,
    settled: bool,
    settings: Arc<Settings>,
    problem: Option<String>,
}

#[derive(PartialEq, Clone, Copy)]
struct Stamp {
    inode: u64,
    size: u64,
    changed_ns: i128,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let changed_ns =
            i128::from(metadata.ctime()) * 1_000_000_000 + i128::from(metadata.ctime_nsec());
        Some(Self {
            inode: metadata.ino(),
            size: metadata.size(),
            changed_ns,
        })
    }

    fn is_settled(self) -> bool {
        (self.changed_ns / 1_000_000).abs_diff(clock::of_machine().into()) > TICK_MS.into()
    }
}

impl SettingsFile {
    /// A missing file means the defaults. A broken one is an error.
    pub(crate) fn open(path: PathBuf) -> Result<Self> {
        let stamp = Stamp::of(&path);
        let settled = stamp.is_none_or(Stamp::is_settled);
        let settings = Arc::new(Settings::from_text(&read_text(&path)?, &path)?);
        Ok(Self {
            path,
            loaded: ArcSwap::from_pointee(Loaded {
                stamp,
                settled,
                settings,
                problem: None,
            }),
        })
    }

    /// The settings as the file has them now, or the last good ones.
    pub(crate) fn current(&self) -> Arc<Settings> {
        let loaded = self.loaded.load();
        let stamp = Stamp::of(&self.path);
        if loaded.stamp == stamp && loaded.settled {
            return loaded.settings.clone();
        }
        let settled = stamp.is_none_or(Stamp::is_settled);
        let (settings, problem) = match self.reload(&loaded) {
            Ok(settings) => (Arc::new(settings), None),
            Err(failure) => (loaded.settings.clone(), Some(failure.to_string())),
        };
        if let Some(problem) = problem.as_deref().filter(|_| problem != loaded.problem) {
            tracing::warn!(
                "the last good settings stay in force: {}",
                text::one_line(problem)
            );
        }
        self.loaded.store(Arc::new(Loaded {
            stamp,
            settled,
            settings: settings.clone(),
            problem,
        }));
        settings
    }

    fn reload(&self, previous: &Loaded) -> Result<Settings> {
        let text = read_text(&self.path)?;
        let existed = previous.stamp.is_some() || previous.problem.is_some();
        // An editor is halfway through saving. The defaults would switch tools on.
        if existed && text.trim().is_empty() {
            return Err(Failure::invalid(format!(
                "{} is empty or gone; write {{}} for the defaults",
                self.path.display()
            )));
        }
        Settings::from_text(&text, &self.path)
    }

    /// Whether the file is broken, so that older settings are in force.
    pub(crate) fn is_stale(&self) -> bool {
        self.current();
        self.loaded.load().problem.is_some()
    }
}

impl Settings {
    pub(crate) fn from_text(text: &str, path: &Path) -> Result<Self> {
        let mut settings: Self = parse::<Option<Self>>(text, path)?.unwrap_or_default();
        let document = parse::<Option<Map<String, Value>>>(text, path)?.unwrap_or_default();
        settings
            .load_switches(&document)
            .map_err(|problem| Failure::invalid(format!("{}: {problem}", path.display())))?;
        settings.keys = written_keys(text, path)?;
        Ok(settings)
    }
}

/// From the syntax tree, since a map would hide a key that is written twice.
fn written_keys(text: &str, path: &Path) -> Result<Vec<String>> {
    let text = text.trim_start_matches('\u{feff}');
    let tree = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options())
        .doing(format_args!("read {}", path.display()))?;
    let Some(ast::Value::Object(object)) = tree.value else {
        return Ok(Vec::new());
    };
    let members = object.properties.into_iter();
    Ok(members.map(|member| member.name.into_string()).collect())
}

/// A file's text, which is empty if the file is missing.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        read => read.doing(format_args!("read {}", path.display()))?,
    };
    text::decode(bytes).doing(format_args!("read {}", path.display()))
}

/// Parses JSON that may have a byte order mark, comments and trailing commas.
pub(crate) fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &options())
        .map_err(|error| Failure::invalid(format!("{}: {error}", path.display())))
}

pub(super) fn options() -> ParseOptions {
    ParseOptions {
        allow_missing_commas: false,
        ..ParseOptions::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(text: &str) -> String {
        Settings::from_text(text, Path::new("settings.json"))
            .err()
            .unwrap()
            .to_string()
    }

    #[test]
    fn a_fault_is_named_with_its_place() {
        assert!(problem("{\n  \"projects\": [").contains("line 2"));
        assert!(problem("{\n\n  \"projects\": 5}").contains("line 3"));
        assert!(problem(r#"{"projects": [{"path": "here"}]}"#).contains("absolute"));
        assert!(problem(r#"{"shellSandbox": {"enable": true}}"#).contains("enable"));
        assert!(problem(r#"{"agentWebToolEnabled": "false"}"#).contains("without quotes"));
    }

    #[test]
    fn quick_edits_apply_and_a_broken_one_does_not() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("settings.json");
        let file = SettingsFile::open(path.clone()).unwrap();
        for model in ["a/1", "a/2", "a/3"] {
            std::fs::write(
                &path,
                format!("\u{feff}{{\"defaultModel\": \"{model}\", // mine\n}}"),
            )
            .unwrap();
            assert_eq!(file.current().default_model.as_deref(), Some(model));
        }
        for broken in ["{", ""] {
            std::fs::write(&path, broken).unwrap();
            assert_eq!(file.current().default_model.as_deref(), Some("a/3"));
            assert!(file.is_stale());
        }
    }
}
