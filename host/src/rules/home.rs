//! The folder that holds everything that Chamberlain keeps. Only its owner can enter it, and at
//! most one server runs for it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::names::random_id;
use crate::base::secret::Secret;

pub(crate) const MODELS_VARIABLE: &str = "CHAMBERLAIN_MODELS";

#[derive(Clone)]
pub(crate) struct Home(PathBuf);

/// Held by the one server of a home. The system frees it when that server ends, however it ends.
pub(crate) struct Lock(#[expect(dead_code, reason = "held for its drop")] File);

impl Home {
    /// `$CHAMBERLAIN_HOME`, else the platform's data folder. It may not exist yet.
    pub(crate) fn locate() -> Result<Self> {
        let named = std::env::var_os("CHAMBERLAIN_HOME")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from);
        let path = named.or_else(|| Some(dirs::data_dir()?.join("chamberlain")));
        path.map(Self)
            .ok_or_else(|| Failure::failed("this user has no data folder; set CHAMBERLAIN_HOME"))
    }

    /// The same home, made if it is missing.
    pub(crate) fn create(&self) -> Result<Self> {
        Self::at(&self.0)
    }

    pub(crate) fn at(path: &Path) -> Result<Self> {
        let making = format!("make the home {}", path.display());
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .doing(&making)?;
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .doing(&making)?;
        path.canonicalize().map(Self).doing(&making)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn settings(&self) -> PathBuf {
        self.0.join("settings.json")
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.0.join("chamberlain.db")
    }

    pub(crate) fn audit(&self) -> PathBuf {
        self.0.join("audit.db")
    }

    pub(crate) fn components(&self) -> PathBuf {
        self.0.join("components")
    }

    pub(crate) fn component(&self, digest: &str) -> PathBuf {
        self.components().join(format!("{digest}.wasm"))
    }

    pub(crate) fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }

    pub(crate) fn agent_tool(&self) -> PathBuf {
        self.0.join("agent-tool")
    }

    /// `$CHAMBERLAIN_MODELS`, else the home's own.
    pub(crate) fn models(&self) -> PathBuf {
        let named = std::env::var_os(MODELS_VARIABLE).filter(|path| !path.is_empty());
        named.map_or_else(|| self.0.join("models.json"), PathBuf::from)
    }

    /// What `chamberlain login` keeps.
    pub(crate) fn login(&self) -> PathBuf {
        self.0.join("login.json")
    }

    pub(crate) fn read_token(&self) -> Option<Secret> {
        let text = fs::read_to_string(self.0.join("token")).ok()?;
        let token = text.trim();
        if token.is_empty() {
            return None;
        }
        Some(Secret::new(token))
    }

    /// The operator's token, made on first use.
    pub(crate) fn token(&self) -> Result<Secret> {
        if let Some(token) = self.read_token() {
            return Ok(token);
        }
        let token = Secret::random();
        self.write_token(&token)?;
        Ok(token)
    }

    pub(crate) fn write_token(&self, token: &Secret) -> Result<()> {
        replace_file(&self.0.join("token"), format!("{}\n", token.expose()))
    }

    /// This home's name in leases. It lasts, so a server that restarts need not wait for its own.
    pub(crate) fn host_id(&self) -> Result<String> {
        let path = self.0.join("host-id");
        let kept =
            fs::read_to_string(self.shared_store_marker()).or_else(|_| fs::read_to_string(&path));
        if let Ok(id) = kept {
            return Ok(id.trim().to_owned());
        }
        let id = random_id();
        replace_file(&path, &id)?;
        Ok(id)
    }

    /// It holds the host's id, so that a home which is restored from a backup is the same host.
    pub(crate) fn shared_store_marker(&self) -> PathBuf {
        self.0.join("shared-store")
    }

    /// If it does, a command that is not given the database must not take the home's own for it.
    pub(crate) fn shares_store(&self) -> bool {
        self.shared_store_marker().exists()
    }

    pub(crate) fn mark_store_shared(&self) -> Result<()> {
        replace_file(&self.shared_store_marker(), self.host_id()?)
    }

    pub(crate) fn lock(&self) -> Result<Lock> {
        let file = File::create(self.0.join("lock")).doing("open the home's lock")?;
        // A command that only looks whether a server runs holds the lock for an instant.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => {
                    // The last server's address must not pass for this one's.
                    _ = fs::remove_file(self.0.join("address"));
                    return Ok(Lock(file));
                }
                Err(TryLockError::WouldBlock) => {
                    std::thread::sleep(std::time::Duration::from_millis(10))
                }
                Err(TryLockError::Error(error)) => return Err(error).doing("lock the home"),
            }
        }
        let home = self.0.display();
        let address = self.server_address().unwrap_or_default();
        Err(Code::Conflict.because(format!(
            "a server already runs for {home} at {address}; stop it, or set CHAMBERLAIN_HOME"
        )))
    }

    /// Makes commands that change the home's files take turns, until the result is dropped.
    pub(crate) fn lock_for_edit(&self) -> Result<File> {
        File::open(&self.0)
            .and_then(|folder| folder.lock().map(|()| folder))
            .doing("lock the home")
    }

    /// It means nothing after a power cut, so a start does not wait for the disk.
    pub(crate) fn publish_address(&self, url: &str) -> Result<()> {
        let path = self.0.join("address");
        let writing = format!("write {}", path.display());
        let draft = draft_in(&self.0, url.as_bytes()).doing(&writing)?;
        draft.persist(&path).map(drop).doing(&writing)
    }

    /// The running server's URL. A dead server's is never returned: another program may have its
    /// port.
    pub(crate) fn server_address(&self) -> Option<String> {
        let lock = File::open(self.0.join("lock")).ok()?;
        let is_held = matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock));
        drop(lock);
        if !is_held {
            return None;
        }
        fs::read_to_string(self.0.join("address")).ok()
    }
}

/// Writes a file that only its owner can read, so that a reader sees all of it or the old one.
pub(crate) fn replace_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let contents = contents.as_ref();
    // Also lets a server start on a full disk.
    if fs::read(path).is_ok_and(|old| old == contents) {
        return Ok(());
    }
    write_and_rename(path, contents).doing(format_args!("write {}", path.display()))
}

fn write_and_rename(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let draft = draft_in(folder, contents)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(folder)?.sync_all()
}

fn draft_in(folder: &Path, contents: &[u8]) -> std::io::Result<tempfile::NamedTempFile> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(contents)?;
    Ok(draft)
}
