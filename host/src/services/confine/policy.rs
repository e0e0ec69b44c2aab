//! What a confined command may touch. No folder that it can write in holds Chamberlain's home,
//! OpenCode's secrets or either program.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::failure::{Failure, Result};
use crate::base::secret;
use crate::rules::checkouts;
use crate::rules::checkouts::LinkedWorktree;
use crate::rules::home::Home;
use crate::rules::policy::WORKSPACES;
use crate::rules::private_variables::key_file;
use crate::rules::settings::{Settings, expand_home};
use crate::services::opencode;

/// In the scratch folder.
pub(super) const GIT_CONFIG: &str = "gitconfig";

const SYSTEM_FOLDERS: [&str; 13] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/nix/store",
    "/proc",
    "/sys",
    "/run/systemd/resolve",
    "/run/current-system",
];
const DEVICES: [&str; 5] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];

/// Below OpenCode's own folders, and meant for agents.
const SHARED_FOLDERS: [&str; 5] = ["worktree", "tool-output", "plans", "skill", "skills"];

/// What a runtime's commands get of its environment, beside what every confined shell does.
const RUNTIME_ENV: [&str; 10] = [
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
];

/// The server writes it, and the shell and the plugin read it.
#[derive(Serialize, Deserialize)]
pub(super) struct Policy {
    pub(super) home: PathBuf,
    secret: Vec<PathBuf>,
    shared: Vec<PathBuf>,
    projects: Vec<PathBuf>,
    /// Chamberlain and OpenCode, which run unconfined and so must not be replaced.
    programs: Vec<PathBuf>,
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    pub(super) network: bool,
    pub(super) env: Vec<String>,
    pub(super) scratch: PathBuf,
    /// Set in a user's runtime: the `PATH` of its commands, each of which has just its workspace.
    #[serde(default)]
    pub(super) workspace_path: Option<String>,
}

/// For one command.
pub(super) struct Rules {
    pub(super) read: Vec<PathBuf>,
    pub(super) write: Vec<PathBuf>,
    /// Private to the session's directory.
    pub(super) temporary: PathBuf,
    pub(super) home: PathBuf,
}

fn real_path(path: PathBuf) -> PathBuf {
    path.canonicalize().unwrap_or(path)
}

fn expand_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths
        .iter()
        .map(|path| real_path(expand_home(path)))
        .collect()
}

impl Policy {
    pub(super) fn new(home: &Home, settings: &Settings, scratch: &Path) -> Result<Self> {
        let sandbox = &settings.shell_sandbox;
        let opencode_folders: Vec<PathBuf> = opencode::secret_folders()?
            .into_iter()
            .map(real_path)
            .collect();
        let policy = Self {
            home: home.path().to_owned(),
            shared: opencode_folders
                .iter()
                .flat_map(|folder| SHARED_FOLDERS.map(|name| folder.join(name)))
                .collect(),
            secret: opencode_folders
                .into_iter()
                .chain([home.path().to_owned(), real_path(home.settings())])
                .chain(expand_paths(settings.users.root.as_slice()))
                .chain(key_file().map(real_path))
                .collect(),
            projects: settings
                .projects
                .iter()
                .map(|project| project.path.clone())
                .collect(),
            programs: [super::own_path()?]
                .into_iter()
                .chain(opencode::binary().ok())
                .map(real_path)
                .collect(),
            read: expand_paths(&sandbox.read),
            write: expand_paths(&sandbox.write),
            network: sandbox.network,
            env: sandbox.env.clone(),
            scratch: real_path(scratch.to_owned()),
            workspace_path: None,
        };
        let mut configured = policy.read.iter().chain(&policy.write);
        if let Some(path) = configured.find(|path| !path.is_absolute()) {
            return Err(Failure::invalid(format!(
                "shellSandbox names {}, which must be absolute or start with ~",
                path.display()
            )));
        }
        for path in &policy.write {
            policy.check_writable(path)?;
        }
        Ok(policy)
    }

    /// For the inside of a user's runtime, which holds nothing else that is secret than `private`.
    pub(super) fn of_runtime(private: &Path, shared: &Path, read: &[PathBuf], path: &str) -> Self {
        Self {
            home: private.to_owned(),
            secret: vec![private.to_owned()],
            shared: Vec::new(),
            projects: Vec::new(),
            programs: Vec::new(),
            read: read.to_vec(),
            write: Vec::new(),
            // The runtime's own network leads nowhere but to the proxy.
            network: true,
            env: RUNTIME_ENV.map(String::from).into(),
            scratch: shared.to_owned(),
            workspace_path: Some(path.to_owned()),
        }
    }

    /// Nothing in the workspace is looked at for a rule, since the shell can put a link there.
    fn workspace_rules(&self, directory: &Path) -> Result<Rules> {
        let name = directory
            .strip_prefix(WORKSPACES)
            .ok()
            .and_then(|rest| rest.iter().next());
        let name = name.ok_or_else(|| Failure::denied("it belongs to no workspace"))?;
        let workspace = Path::new(WORKSPACES).join(name);
        // In a clone, git is not to see a command's own files.
        let git = workspace.join(".git");
        let home = if git.is_dir() { git } else { workspace.clone() };

        let mut read = Vec::from(SYSTEM_FOLDERS.map(PathBuf::from));
        read.extend(self.read.iter().cloned());
        read.push(self.scratch.join(GIT_CONFIG));
        let mut write = Vec::from(DEVICES.map(PathBuf::from));
        write.push(workspace);
        Ok(Rules {
            read,
            write,
            temporary: home.join("tmp"),
            home,
        })
    }

    fn is_shared(&self, path: &Path) -> bool {
        self.shared.iter().any(|shared| path.starts_with(shared))
    }

    /// Landlock cannot close a folder inside an open one.
    fn check_writable(&self, path: &Path) -> Result<()> {
        let is_shared = self.is_shared(path);
        for protected in self.secret.iter().chain(&self.programs) {
            if protected.starts_with(path) || (path.starts_with(protected) && !is_shared) {
                return Err(Failure::denied(format!(
                    "a shell that writes in {} could reach {}; use a narrower folder, or move that",
                    path.display(),
                    protected.display()
                )));
            }
        }
        Ok(())
    }

    /// `directory` is the session's real path.
    pub(super) fn rules(&self, directory: &Path) -> Result<Rules> {
        if self.workspace_path.is_some() {
            return self.workspace_rules(directory);
        }
        let digest = secret::digest(directory.as_os_str().as_encoded_bytes());
        let temporary = self.scratch.join(&digest[..12]);

        let mut write = vec![directory.to_owned()];
        let worktree = checkouts::linked_worktree(directory);
        // A session in a subfolder of a worktree that was made for it has all of that worktree.
        let is_own =
            |worktree: &LinkedWorktree| worktree.top == directory || self.is_shared(&worktree.top);
        if let Some(worktree) = worktree.filter(is_own) {
            write.extend([worktree.top, worktree.common]);
        }
        for path in &write {
            self.check_writable(path)?;
        }
        write.extend(self.write.iter().cloned());
        write.extend(DEVICES.map(PathBuf::from));
        write.push(temporary.clone());

        let mut read = vec![self.scratch.join(GIT_CONFIG)];
        let closed: Vec<&Path> = self
            .secret
            .iter()
            .chain(&self.projects)
            .map(PathBuf::as_path)
            .collect();
        for folder in SYSTEM_FOLDERS {
            open_around(real_path(folder.into()), &closed, &mut read);
        }
        let secrets = &closed[..self.secret.len()];
        for path in &self.read {
            open_around(path.clone(), secrets, &mut read);
        }
        Ok(Rules {
            read,
            write,
            home: temporary.clone(),
            temporary,
        })
    }
}

/// Opens all of `path` but the closed folders, by opening what lies beside the way to each.
fn open_around(path: PathBuf, closed: &[&Path], open: &mut Vec<PathBuf>) {
    if closed.iter().any(|closed| path.starts_with(closed)) {
        return;
    }
    if !closed.iter().any(|closed| closed.starts_with(&path)) {
        open.push(path);
        return;
    }
    let Ok(entries) = path.read_dir() else {
        return;
    };
    for entry in entries.flatten() {
        // A rule on a link would open what it points to.
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            open_around(entry.path(), closed, open);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_folder_inside_an_open_one_stays_closed() {
        let opt = tempfile::tempdir().unwrap();
        let at = |path: &str| opt.path().join(path);
        for folder in ["tools", "apps/home", "apps/other"] {
            std::fs::create_dir_all(at(folder)).unwrap();
        }
        std::os::unix::fs::symlink(at("apps/home"), at("link")).unwrap();
        let mut open = Vec::new();
        open_around(opt.path().to_owned(), &[&at("apps/home")], &mut open);
        open.sort();
        assert_eq!(open, [at("apps/other"), at("tools")]);
    }
}
