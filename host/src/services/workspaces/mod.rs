//! Users' folders, and each session's workspace in them.
//!
//! All that is in a user's folder is theirs to spoil. So the host follows no link there, and runs
//! no git there outside a jail.

mod disk;
mod git;
pub(crate) mod jail;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use self::disk::DiskUsage;
use self::jail::Jail;
use crate::base::failure::{Doing, Failure, Result, blocking};
use crate::base::names::random_id;
use crate::rules::home::Home;
use crate::rules::policy::WORKSPACES;
use crate::rules::settings::{Settings, SettingsFile, expand_home};
use crate::services::files::{Root, make_private};
use crate::services::store::UserSession;

const PERSONAL_FOLDERS: [&str; 3] = ["files", "tmp", ".cache"];
/// In the root. Workspaces are put together there, where no user reaches them. Each start clears it,
/// so its name is one that nothing else in that folder has.
pub(crate) const STAGING: &str = "chamberlain-staging";
const INSTRUCTIONS: &str = "AGENTS.md";
/// They go into every model call.
const MAX_INSTRUCTION_BYTES: u64 = 64 << 10;
/// A server stops the runtime of a removed user within this, and it may write until then.
const PURGE_TRIES: u32 = 20;
const PURGE_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct Workspaces {
    root: PathBuf,
    home: Home,
    settings: Arc<SettingsFile>,
    disk: DiskUsage,
}

pub(crate) struct NewWorkspace {
    pub(crate) id: String,
    pub(crate) base_commit: Option<String>,
}

/// Where users' folders are. `named` is `users.root` of the settings.
pub(crate) fn users_root(home: &Home, named: Option<&Path>) -> PathBuf {
    named.map_or_else(|| home.path().join("users"), expand_home)
}

impl Workspaces {
    /// The root is as the settings have it now, until the process ends.
    pub(crate) fn new(home: &Home, settings: Arc<SettingsFile>) -> Self {
        let root = users_root(home, settings.current().users.root.as_deref());
        Self {
            root,
            home: home.clone(),
            settings,
            disk: DiskUsage::default(),
        }
    }

    /// Makes the root, and clears what a crash has left in it. This blocks.
    pub(crate) fn prepare_root(&self, settings: &Settings) -> Result<()> {
        let unusable = |why: String| {
            Failure::invalid(format!(
                "users' folders cannot be in {}: {why}",
                self.root.display()
            ))
            .with_fix("set users.root in settings.json to a folder of their own")
        };
        if !self.root.is_absolute() {
            return Err(unusable("it is no absolute path".to_owned()));
        }
        // Before anything is made or deleted there. The root itself need not exist yet.
        let mut existing = self.root.ancestors().flat_map(Path::canonicalize);
        let real = existing.next().unwrap_or_default();
        if let Some(project) = settings.projects.containing(&real)
            && !real.starts_with(self.home.path())
        {
            return Err(unusable(format!(
                "that is inside the project {}",
                project.label
            )));
        }
        let staging = self.root.join(STAGING);
        _ = std::fs::remove_dir_all(&staging);
        make_private(&staging).map_err(|error| unusable(error.to_string()))
    }

    fn workspaces_of(&self, user_id: &str) -> PathBuf {
        self.root.join(user_id).join("workspaces")
    }

    /// A jail that has all of the user's workspaces, and their OpenCode's data at `data`.
    /// This blocks.
    pub(crate) fn jail_of(&self, user_id: &str, data: &str) -> Result<Jail> {
        let workspaces = self.workspaces_of(user_id);
        let own_data = self.root.join(user_id).join("opencode");
        make_private(&workspaces)
            .and(make_private(&own_data))
            .doing("make a user's folder")?;
        Ok(self
            .empty_jail()?
            .writing(&workspaces, WORKSPACES)
            .writing(&own_data, data))
    }

    /// This blocks.
    fn empty_jail(&self) -> Result<Jail> {
        let settings = self.settings.current();
        let projects = settings
            .projects
            .iter()
            .map(|project| project.path.as_path());
        let hidden: Vec<&Path> = projects.chain([self.home.path(), &self.root]).collect();
        Jail::new(&settings.users.read, &hidden)
    }

    /// A jail that has only that folder and works in it, for one command.
    async fn jail_in(self: &Arc<Self>, folder: PathBuf) -> Result<Jail> {
        let workspaces = self.clone();
        let jail = blocking(move || workspaces.empty_jail()).await?;
        Ok(jail
            .writing(&folder, "/work")
            .working_in(Path::new("/work")))
    }

    /// Empty in personal scope, and otherwise a clone of what the project has committed.
    pub(crate) async fn create(
        self: &Arc<Self>,
        user_id: &str,
        project: Option<&Path>,
    ) -> Result<NewWorkspace> {
        self.check_room(user_id, 0).await?;
        let staging = self.root.join(STAGING);
        let staged =
            blocking(move || tempfile::tempdir_in(staging).doing("make a workspace")).await?;
        let base_commit = match project {
            Some(project) => Some(git::clone(project, staged.path()).await?),
            None => None,
        };

        let id = random_id();
        let parent = self.workspaces_of(user_id);
        let target = parent.join(&id);
        let folders: &[&str] = if project.is_some() {
            &[]
        } else {
            &PERSONAL_FOLDERS
        };
        let bytes = blocking(move || {
            for folder in folders {
                make_private(&staged.path().join(folder)).doing("make a workspace")?;
            }
            let bytes = disk::measure(staged.path());
            make_private(&parent)
                .and(std::fs::rename(staged.path(), target))
                .doing("make a workspace")?;
            Ok(bytes)
        });
        self.disk.add(user_id, bytes.await?);
        Ok(NewWorkspace { id, base_commit })
    }

    pub(crate) async fn open(&self, user_id: &str, workspace: &str) -> Result<Root> {
        let parent = self.workspaces_of(user_id);
        let workspace = workspace.to_owned();
        let opened = blocking(move || Root::open(&parent)?.below(&workspace)).await;
        // The failure would name a path of this machine.
        opened.map_err(|_| Failure::not_found("the session's workspace is gone"))
    }

    /// The workspace's `AGENTS.md`. OpenCode does not read it, since it takes no configuration from there.
    pub(crate) async fn instructions(&self, session: &UserSession) -> Option<String> {
        let root = self.open(&session.user.id, &session.workspace).await.ok()?;
        let read = blocking(move || {
            let mut bytes = Vec::new();
            let file = root.open_file(INSTRUCTIONS)?;
            file.take(MAX_INSTRUCTION_BYTES)
                .read_to_end(&mut bytes)
                .doing("read the instructions")?;
            Ok(bytes)
        });
        let bytes = read.await.ok()?;
        Some(format!(
            "Instructions from {INSTRUCTIONS}:\n{}",
            String::from_utf8_lossy(&bytes)
        ))
    }

    /// In a jail, because a folder that its owner cannot enter has to be opened up first.
    pub(crate) async fn remove(self: &Arc<Self>, user_id: &str, workspace: &str) -> Result<()> {
        let jail = self.jail_in(self.workspaces_of(user_id)).await?;
        let removed = remove_within(jail, workspace).await;
        self.disk.forget(user_id);
        removed
    }

    /// Deletes the user's whole folder.
    pub(crate) async fn purge(self: &Arc<Self>, user_id: &str) -> Result<()> {
        let folder = self.root.join(user_id);
        let mut tries = 0;
        loop {
            let error = match tokio::fs::remove_dir_all(&folder).await {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => error,
                _ => return Ok(()),
            };
            tries += 1;
            if tries == PURGE_TRIES {
                return Err(error).doing(format_args!("delete {}", folder.display()));
            }
            // The workspaces may hold read-only folders.
            _ = remove_within(self.jail_in(self.workspaces_of(user_id)).await?, ".").await;
            tokio::time::sleep(PURGE_INTERVAL).await;
        }
    }
}

async fn remove_within(jail: Jail, name: &str) -> Result<()> {
    let script = r#"chmod -R u+rwX -- "./$0" 2>/dev/null; rm -rf -- "./$0""#;
    let mut command = jail.command("/bin/sh");
    let removed = jail::run(command.args(["-c", script, name])).await?;
    removed
        .map(drop)
        .map_err(|complaint| Failure::failed(format!("the workspace stays: {complaint}")))
}
