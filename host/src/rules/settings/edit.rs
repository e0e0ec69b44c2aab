//! Changes `settings.json`, keeping its comments, layout and unknown keys. It never overwrites a
//! broken file, and never writes one.

use std::fs::File;
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::file::{options, read_text};
use super::{Project, Settings};
use crate::base::failure::{Doing, Result};
use crate::rules::home::{Home, replace_file};

pub(crate) struct Editor {
    path: PathBuf,
    byte_order_mark: &'static str,
    root: CstRootNode,
    /// The settings before any change.
    pub(crate) before: Settings,
    /// Keeps two commands from losing each other's change.
    _lock: File,
}

impl Editor {
    /// Fails on a broken file, which is so never overwritten.
    pub(crate) fn open(home: &Home) -> Result<Self> {
        let lock = home.lock_for_edit()?;
        // Through a symlink, which a rename would replace.
        let path = home
            .settings()
            .canonicalize()
            .unwrap_or_else(|_| home.settings());
        let text = read_text(&path)?;
        let before = Settings::from_text(&text, &path)?;
        let (byte_order_mark, text) = match text.strip_prefix('\u{feff}') {
            Some(rest) => ("\u{feff}", rest),
            None => ("", text.as_str()),
        };
        let root = CstRootNode::parse(text, &options()).doing("read the settings")?;
        Ok(Self {
            path,
            byte_order_mark,
            root,
            before,
            _lock: lock,
        })
    }

    fn object(&self) -> CstObject {
        self.root.object_value_or_set()
    }

    /// False if the project is there already.
    pub(crate) fn add_project(&self, project: &Project) -> bool {
        if self.project_entry(&project.path).is_some() {
            return false;
        }
        let entry = json!({
            "id": project.id,
            "path": project.path.to_string_lossy(),
            "label": project.label,
        });
        self.object()
            .array_value_or_set("projects")
            .append(to_cst(&entry));
        true
    }

    pub(crate) fn remove_project(&self, path: &Path) {
        while let Some(entry) = self.project_entry(path) {
            entry.remove();
        }
    }

    fn project_entry(&self, path: &Path) -> Option<jsonc_parser::cst::CstNode> {
        let entries = self.object().array_value("projects")?.elements();
        entries.into_iter().find(|entry| {
            let project = entry
                .to_serde_value()
                .and_then(|value| serde_json::from_value::<Project>(value).ok());
            project.is_some_and(|project| project.path == path)
        })
    }

    /// False if the key has a value already.
    pub(crate) fn set_if_absent(&self, key: &str, value: &Value) -> bool {
        let absent = self.object().get(key).is_none();
        if absent {
            self.object().append(key, to_cst(value));
        }
        absent
    }

    /// Fails, and writes nothing, if the result would not load.
    pub(crate) fn save(self) -> Result<()> {
        let text = format!("{}{}", self.byte_order_mark, self.root);
        Settings::from_text(&text, &self.path)?;
        replace_file(&self.path, text)
    }
}

fn to_cst(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(value) => CstInputValue::Number(value.to_string()),
        Value::String(value) => CstInputValue::String(value.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst).collect()),
        Value::Object(members) => CstInputValue::Object(
            members
                .iter()
                .map(|(name, value)| (name.clone(), to_cst(value)))
                .collect(),
        ),
    }
}
