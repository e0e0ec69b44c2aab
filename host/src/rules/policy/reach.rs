//! What a caller may touch: projects, actions and tools. Combining two limits never widens either.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Grant;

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

/// The tools that an agent may use, by their names in OpenCode.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum ToolLimit {
    All,
    Only(BTreeSet<String>),
}

impl ToolLimit {
    /// For what was stored before tools could be limited.
    fn all() -> Self {
        Self::All
    }

    pub(crate) fn is_all(&self) -> bool {
        *self == Self::All
    }

    pub(crate) fn admits(&self, tool: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(tools) => tools.contains(tool),
        }
    }

    /// What both limits admit.
    fn intersect(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Only(ours), Self::Only(theirs)) => Self::Only(ours & theirs),
            (Self::All, limit) | (limit, Self::All) => limit.clone(),
        }
    }
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub(crate) struct Reach {
    pub(crate) projects: ProjectLimit,
    pub(crate) actions: ActionLimit,
    #[serde(default = "ToolLimit::all", skip_serializing_if = "ToolLimit::is_all")]
    pub(crate) tools: ToolLimit,
}

impl Reach {
    pub(crate) const EVERYTHING: Self = Self {
        projects: ProjectLimit::All,
        actions: ActionLimit::All,
        tools: ToolLimit::All,
    };

    /// That of a token for `/metrics`. No other token has it, since an empty list of limits means all.
    pub(crate) const METRICS: Self = Self {
        projects: ProjectLimit::Only(Vec::new()),
        actions: ActionLimit::Only(Vec::new()),
        tools: ToolLimit::All,
    };

    /// Its agents keep all their tools.
    pub(crate) fn of(projects: ProjectLimit, actions: ActionLimit) -> Self {
        Self {
            projects,
            actions,
            tools: ToolLimit::All,
        }
    }

    /// Only of a token's own reach: two that have nothing in common also intersect to this.
    pub(crate) fn is_for_metrics(&self) -> bool {
        *self == Self::METRICS
    }

    pub(crate) fn intersect(&self, other: &Self) -> Self {
        Self {
            projects: self.projects.intersect(&other.projects),
            actions: self.actions.intersect(&other.actions),
            tools: self.tools.intersect(&other.tools),
        }
    }
}
