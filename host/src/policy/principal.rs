//! Who is calling, and which directories that caller may name. Combining two project limits never
//! widens either.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::contract::call::Caller;
use crate::settings::Project;

/// The projects that something holds for. It is stored as null, or as a list of paths.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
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
}

#[derive(Clone)]
pub(crate) struct Principal {
    pub(crate) caller: Caller,
    /// Where the caller works. It may name these even if they are in no project.
    pub(crate) own_directories: Vec<PathBuf>,
    pub(crate) projects: ProjectLimit,
    /// The only actions that a token may call, as grants.
    pub(crate) actions: Option<Vec<super::Grant>>,
    /// The agent's session that started the chain of calls, if one did.
    pub(crate) origin: Option<String>,
    /// How many calls enclose this one.
    pub(crate) depth: u8,
    /// An enclosing action only reads.
    pub(crate) read_only: bool,
}

impl Principal {
    pub(crate) fn new(caller: Caller) -> Self {
        let origin = if let Caller::Agent(session) = &caller {
            Some(session.clone())
        } else {
            None
        };
        Self {
            caller,
            own_directories: Vec::new(),
            projects: ProjectLimit::All,
            actions: None,
            origin,
            depth: 0,
            read_only: false,
        }
    }

    pub(crate) fn is_operator(&self) -> bool {
        self.caller == Caller::Operator
    }

    pub(crate) fn may_call(&self, action: &str) -> bool {
        self.actions
            .as_ref()
            .is_none_or(|actions| actions.iter().any(|grant| grant.covers_action(action)))
    }

    pub(crate) fn reaches(&self, place: &Place) -> bool {
        if self.is_operator() {
            return true;
        }
        if !self.projects.admits(place.project_path()) {
            return false;
        }
        let is_own =
            |own: &PathBuf| *own == place.directory || place.worktree_of.as_ref() == Some(own);
        place.project.is_some() || self.own_directories.iter().any(is_own)
    }

    /// For the audit log, and to tell callers' browser pages apart.
    pub(crate) fn label(&self) -> String {
        match &self.caller {
            Caller::Operator => "operator".to_owned(),
            Caller::Agent(session) => format!("agent:{session}"),
            Caller::Client(name) => format!("client:{name}"),
            Caller::Component(family) => format!("component:{family}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(directory: &str, project: Option<&str>, worktree_of: Option<&str>) -> Place {
        let project = project.map(|path| Project::at(Path::new(path), None));
        Place {
            directory: directory.into(),
            root: directory.into(),
            project,
            worktree_of: worktree_of.map(Into::into),
        }
    }

    #[test]
    fn an_agent_reaches_projects_and_its_own_directory() {
        let agent = Principal {
            own_directories: vec!["/own".into()],
            ..Principal::new(Caller::Agent("ses_1".into()))
        };
        assert!(agent.reaches(&place("/own", None, None)));
        assert!(agent.reaches(&place("/trees/x", None, Some("/own"))));
        assert!(agent.reaches(&place("/app/src", Some("/app"), None)));
        assert!(!agent.reaches(&place("/own/below", None, None)));
        assert!(!agent.reaches(&place("/", None, None)));
    }

    #[test]
    fn a_project_limit_beats_the_own_directory() {
        let mut client = Principal::new(Caller::Client("ci".into()));
        client.own_directories = vec!["/own".into()];
        client.projects = ProjectLimit::to(vec!["/app".into()]);
        assert!(client.reaches(&place("/app", Some("/app"), None)));
        assert!(!client.reaches(&place("/own", None, None)));
        assert!(!client.reaches(&place("/docs", Some("/docs"), None)));
    }

    #[test]
    fn limits_with_nothing_in_common_admit_nothing() {
        let both =
            ProjectLimit::to(vec!["/a".into()]).intersect(&ProjectLimit::to(vec!["/b".into()]));
        assert!(!both.admits(Some(Path::new("/a"))));
        assert!(!both.admits(Some(Path::new("/b"))));
        assert!(!both.admits(None));
    }
}
