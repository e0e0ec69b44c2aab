//! Makes a backup. It appears whole, under a name that was free, and only its owner can read it.
//!
//! OpenCode's databases are copied before the store, so that the store knows the owner of each
//! session. Files come last, so that they include those that the store names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::{NamedTempFile, TempDir};

use super::archive::{FORMAT, Manifest, Writer};
use super::layout::{self, AUDIT, HOME, OPENCODE, STORE, USER_DATA, USER_DATABASE, USERS};
use super::tree::{Packer, Warnings};
use super::user_database;
use crate::base::clock;
use crate::base::failure::{Code, Doing, Failure, Result, blocking};
use crate::rules::home::Home;
use crate::rules::private_variables::key_file;
use crate::rules::settings::SettingsFile;
use crate::services::opencode;
use crate::services::store::copy_database;
use crate::services::workspaces::{self, Workspaces};

pub(crate) struct Created {
    pub(crate) bytes: u64,
    pub(crate) warnings: Warnings,
}

struct Backup {
    home: Home,
    named_root: Option<PathBuf>,
    users_root: PathBuf,
    /// Beside the file, where there is room for a backup. It holds the copies and the draft.
    scratch: TempDir,
    /// By their path in the archive.
    copies: BTreeMap<PathBuf, PathBuf>,
    warnings: Warnings,
}

/// `file` is absolute. This blocks at times, so it is for a command and not for the server.
pub(crate) async fn create(home: &Home, file: &Path) -> Result<Created> {
    if !home.database().exists() && !home.shares_store() {
        let cause = format!("the home {} holds no database", home.path().display());
        return Err(Failure::not_found(cause)
            .with_fix("run this as the server's user, with the server's CHAMBERLAIN_HOME"));
    }
    let settings = Arc::new(SettingsFile::open(home.settings())?);
    let named_root = settings.current().users.root.clone();
    let users_root = workspaces::users_root(home, named_root.as_deref());
    let folder = folder_for(file, [home.path(), users_root.as_path()])?;
    let scratch = tempfile::Builder::new()
        .prefix("unfinished-backup-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(&folder)
        .doing(format_args!("write in {}", folder.display()))?;
    let mut backup = Backup {
        home: home.clone(),
        named_root,
        users_root,
        scratch,
        copies: BTreeMap::new(),
        warnings: Warnings::default(),
    };
    let workspaces = Workspaces::new(home, settings);
    backup.copy_users_databases(&workspaces).await?;

    let file = file.to_owned();
    blocking(move || {
        backup.copy_own_databases()?;
        let created = backup.write(&file)?;
        File::open(folder)
            .and_then(|folder| folder.sync_all())
            .doing("write the backup")?;
        Ok(created)
    })
    .await
}

/// The folder of a file that may become a backup of `sources`.
fn folder_for(file: &Path, sources: [&Path; 2]) -> Result<PathBuf> {
    if file.symlink_metadata().is_ok() {
        let cause = format!("{} exists", file.display());
        return Err(Code::Conflict.because(cause).with_fix("name a new file"));
    }
    let folder = file.parent().unwrap_or(file);
    let folder = folder.canonicalize().map_err(|error| {
        Failure::invalid(format!("{}: {error}", folder.display()))
            .with_fix("name a file in a folder that exists")
    })?;
    let mut sources = sources.into_iter().flat_map(Path::canonicalize);
    if let Some(source) = sources.find(|source| folder.starts_with(source)) {
        let cause = format!(
            "a backup cannot lie in {}, which it holds",
            source.display()
        );
        return Err(Failure::invalid(cause).with_fix("name a file elsewhere"));
    }
    Ok(folder)
}

fn is_missing(path: &Path) -> bool {
    path.symlink_metadata()
        .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

impl Backup {
    async fn copy_users_databases(&mut self, workspaces: &Workspaces) -> Result<()> {
        if !self.users_root.exists() {
            return Ok(());
        }
        let reading = format!("read {}", self.users_root.display());
        for entry in self.users_root.read_dir().doing(&reading)? {
            let name = entry.doing(&reading)?.file_name();
            let id = name.to_string_lossy();
            let database = Path::new(&name).join(USER_DATA).join(USER_DATABASE);
            if layout::TRANSIENT_IN_USERS.contains(&&*id)
                || is_missing(&self.users_root.join(&database))
            {
                continue;
            }
            let folder = self.scratch.path().join(format!("user-{id}"));
            fs::create_dir(&folder).doing("write the backup")?;
            let jail = workspaces.jail_of(&id, user_database::DATA)?;
            let path = Path::new(USERS).join(database);
            match user_database::copy(jail, &folder).await? {
                Ok(copy) => {
                    self.copies.insert(path, copy);
                }
                Err(why) => {
                    let warning = format!("{} is left out: {why}", path.display());
                    self.warnings.add(warning);
                }
            }
        }
        Ok(())
    }

    fn copy_own_databases(&mut self) -> Result<()> {
        let sessions = layout::opencode_database()?;
        if sessions.exists() {
            self.copy(&sessions, OPENCODE)?;
        } else {
            self.warnings.add(format!(
                "the operator's sessions are left out: {} does not exist",
                sessions.display()
            ));
        }
        if self.home.shares_store() {
            self.warnings
                .add("the shared database is left out: back it up with pg_dump".to_owned());
        }
        if self.home.database().exists() {
            self.copy(&self.home.database(), STORE)?;
        }
        if self.home.audit().exists() {
            self.copy(&self.home.audit(), AUDIT)?;
        }
        Ok(())
    }

    fn copy(&mut self, database: &Path, path: &str) -> Result<()> {
        let copy = self.scratch.path().join(path.replace('/', "-"));
        copy_database(database, &copy)?;
        self.copies.insert(path.into(), copy);
        Ok(())
    }

    fn write(self, file: &Path) -> Result<Created> {
        let writing = format!("write {}", file.display());
        let manifest = Manifest {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            created_at: clock::now(),
            users_root: self.named_root,
        };
        let (output, draft) = NamedTempFile::new_in(self.scratch.path())
            .doing(&writing)?
            .into_parts();
        let mut packer = Packer {
            writer: Writer::new(output, &manifest).doing(&writing)?,
            copies: self.copies,
            excluded: BTreeSet::new(),
            warnings: self.warnings,
        };
        // Any of these may lie in the home.
        for path in opencode::secret_folders()?.into_iter().chain(key_file()) {
            packer.exclude(&path);
        }
        packer.exclude(&self.users_root);
        packer.exclude(self.scratch.path());

        packer.add_part(HOME, self.home.path())?;
        packer.add_copy(Path::new(OPENCODE))?;
        if self.users_root.exists() {
            packer.add_part(USERS, &self.users_root)?;
        }
        packer.writer.finish().doing(&writing)?;

        let bytes = draft.metadata().doing(&writing)?.len();
        draft.persist_noclobber(file).doing(&writing)?;
        let warnings = packer.warnings;
        Ok(Created { bytes, warnings })
    }
}
