//! The folders that the operator has registered. Each path appears once, and a project's id is made
//! from its path.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Deserialize;

use crate::base::contract::types;
use crate::base::secret::digest;

#[derive(Deserialize, Clone, Debug, PartialEq)]
#[serde(try_from = "Written")]
pub(crate) struct Project {
    pub(crate) id: String,
    /// The real path, or the written one while the folder is missing.
    pub(crate) path: PathBuf,
    pub(crate) label: String,
}

#[derive(Deserialize)]
struct Written {
    path: PathBuf,
    label: Option<String>,
}

impl TryFrom<Written> for Project {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let path = expand_home(&written.path);
        if !path.is_absolute() {
            return Err(format!(
                "the project path \"{}\" must be absolute, or start with ~",
                path.display()
            ));
        }
        Ok(Self::at(&path, written.label))
    }
}

impl Project {
    pub(crate) fn at(path: &Path, label: Option<String>) -> Self {
        let path = path
            .canonicalize()
            .unwrap_or_else(|_| path.components().collect());
        let encoded_path = URL_SAFE_NO_PAD.encode(path.to_string_lossy().as_bytes());
        let label = label
            .filter(|label| !label.trim().is_empty())
            .unwrap_or_else(|| folder_name(&path));
        Self {
            id: format!("path_{encoded_path}"),
            path,
            label,
        }
    }

    /// The id that users see. Unlike the operator's, it does not spell the path.
    pub(crate) fn opaque_id(&self) -> String {
        format!(
            "prj_{}",
            &digest(self.path.as_os_str().as_encoded_bytes())[..16]
        )
    }
}

fn folder_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str());
    name.to_string_lossy().into_owned()
}

impl From<&Project> for types::Project {
    fn from(project: &Project) -> Self {
        Self {
            id: project.id.clone(),
            path: project.path.to_string_lossy().into_owned(),
            label: project.label.clone(),
        }
    }
}

pub(crate) fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// In the order written, each path once.
#[derive(Deserialize, Default)]
#[serde(from = "Vec<Project>")]
pub(crate) struct Projects {
    list: Vec<Project>,
    by_path: HashMap<PathBuf, usize>,
}

impl From<Vec<Project>> for Projects {
    fn from(written: Vec<Project>) -> Self {
        let mut projects = Self::default();
        for project in written {
            if !projects.by_path.contains_key(&project.path) {
                projects
                    .by_path
                    .insert(project.path.clone(), projects.list.len());
                projects.list.push(project);
            }
        }
        projects
    }
}

impl Projects {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Project> {
        self.list.iter()
    }

    pub(crate) fn at(&self, path: &Path) -> Option<&Project> {
        self.by_path.get(path).map(|index| &self.list[*index])
    }

    /// For work that outlasts its project's registration.
    pub(crate) fn at_or_former(&self, path: &Path) -> Project {
        self.at(path)
            .cloned()
            .unwrap_or_else(|| Project::at(path, None))
    }

    /// The innermost project that holds the real path.
    pub(crate) fn containing(&self, path: &Path) -> Option<&Project> {
        path.ancestors().find_map(|folder| self.at(folder))
    }

    /// By id, or by a label that only one project has.
    pub(crate) fn named(&self, name: &str) -> Option<&Project> {
        if let Some(project) = self.iter().find(|project| project.id == name) {
            return Some(project);
        }
        let mut labelled = self.iter().filter(|project| project.label == name);
        let first = labelled.next()?;
        if labelled.next().is_some() {
            return None;
        }
        Some(first)
    }
}
