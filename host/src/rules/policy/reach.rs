//! What a caller may touch: projects and actions. Combining two limits never widens either.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Grant;
use crate::rules::settings::Project;

/// The projects that something holds for. It is stored as null, or as a list of paths.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum ProjectLimit {
    All,
    Only(Vec<PathBuf>),
}

impl ProjectLimit {
    /// No limit if the list is empty, as when no `--project` is given.
    pub(crate) fn to(projects: Vec<PathBuf>) -> Self {
        if projects.is_empty() {
            return Self::All;
        }
        Self::Only(projects)
    }

    pub(crate) fn paths(&self) -> Option<&[PathBuf]> {
        match self {
            Self::All => None,
            Self::Only(paths) => Some(paths),
        }
    }

    pub(crate) fn admits(&self, project: Option<&Path>) -> bool {
        self.paths()
            .is_none_or(|paths| paths.iter().any(|path| Some(path.as_path()) == project))
    }

    /// What both limits admit.
    pub(crate) fn intersect(&self, other: &Self) -> Self {
        let Some(paths) = self.paths() else {
            return other.clone();
        };
        let common = paths.iter().filter(|path| other.admits(Some(path)));
        Self::Only(common.cloned().collect())
    }
}

/// The actions that a caller may call. It is stored as null, or as a list of `actions=` grants.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum ActionLimit {
    All,
    Only(Vec<Grant>),
}

impl ActionLimit {
    /// No limit if the list is empty, as when no `--action` is given.
    pub(crate) fn to(actions: Vec<Grant>) -> Self {
        if actions.is_empty() {
            return Self::All;
        }
        Self::Only(actions)
    }

    /// Each is an action's name, or `family.*`.
    pub(crate) fn patterns(&self) -> Option<Vec<&str>> {
        match self {
            Self::All => None,
            Self::Only(grants) => Some(grants.iter().filter_map(Grant::action_pattern).collect()),
        }
    }

    /// Given `family.*`, it says whether all of that family is admitted.
    pub(crate) fn admits(&self, action: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(grants) => grants.iter().any(|grant| grant.covers_action(action)),
        }
    }

    /// What both limits admit.
    fn intersect(&self, other: &Self) -> Self {
        let (ours, theirs) = match (self, other) {
            (Self::Only(ours), Self::Only(theirs)) => (ours, theirs),
            (Self::All, limit) | (limit, Self::All) => return limit.clone(),
        };
        // Of two patterns that overlap, one lies wholly within the other.
        let mut common = Vec::new();
        for grant in ours.iter().chain(theirs) {
            let pattern = grant.action_pattern().unwrap_or_default();
            if self.admits(pattern) && other.admits(pattern) && !common.contains(grant) {
                common.push(grant.clone());
            }
        }
        Self::Only(common)
    }
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub(crate) struct Reach {
    pub(crate) projects: ProjectLimit,
    pub(crate) actions: ActionLimit,
}

impl Reach {
    pub(crate) const EVERYTHING: Self = Self {
        projects: ProjectLimit::All,
        actions: ActionLimit::All,
    };

    pub(crate) fn intersect(&self, other: &Self) -> Self {
        Self {
            projects: self.projects.intersect(&other.projects),
            actions: self.actions.intersect(&other.actions),
        }
    }
}

/// A real directory, and what it belongs to.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) directory: PathBuf,
    /// The project's checkout that holds the directory, else the directory.
    pub(crate) root: PathBuf,
    pub(crate) project: Option<Project>,
    /// The main checkout, if the directory lies in a linked worktree.
    pub(crate) worktree_of: Option<PathBuf>,
}

impl Place {
    pub(crate) fn project_path(&self) -> Option<&Path> {
        self.project.as_ref().map(|project| project.path.as_path())
    }

    /// What its spending is counted under.
    pub(crate) fn account(&self) -> &Path {
        self.project_path().unwrap_or(&self.directory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_with_nothing_in_common_admit_nothing() {
        let first = ProjectLimit::to(vec!["/a".into()]);
        let both = first.intersect(&ProjectLimit::to(vec!["/b".into()]));
        assert!(!both.admits(Some(Path::new("/a"))));
        assert!(!both.admits(Some(Path::new("/b"))));
        assert!(!both.admits(None));
    }

    #[test]
    fn a_family_and_one_of_its_actions_have_that_action_in_common() {
        let limit = |patterns: [&str; 2]| {
            let grants = patterns.map(|pattern| Grant::Actions(pattern.to_owned()));
            ActionLimit::to(grants.into())
        };
        let both = limit(["session.*", "a.b"]).intersect(&limit(["session.list", "c.*"]));
        assert_eq!(both.patterns(), Some(vec!["session.list"]));
    }
}
