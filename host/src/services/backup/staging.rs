//! Fills a folder with all of something or none of it. Every call here blocks.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::services::files::make_private;

/// Unless it is kept, its drop takes back all that it has put in the folder.
pub(super) struct Staging {
    folder: PathBuf,
    /// In the folder, so that a rename is enough.
    draft: PathBuf,
    placed: Vec<PathBuf>,
}

impl Staging {
    /// Makes the folder if it is missing.
    pub(super) fn new(folder: &Path) -> io::Result<Self> {
        make_private(folder)?;
        let draft = tempfile::Builder::new()
            .prefix("unfinished-restore-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(folder)?;
        Ok(Self {
            folder: folder.to_owned(),
            draft: draft.keep(),
            placed: Vec::new(),
        })
    }

    pub(super) fn draft(&self) -> &Path {
        &self.draft
    }

    /// Moves the draft's contents into the folder. It replaces nothing.
    pub(super) fn place(&mut self) -> io::Result<()> {
        for entry in self.draft.read_dir()?.collect::<io::Result<Vec<_>>>()? {
            let target = self.folder.join(entry.file_name());
            if target.symlink_metadata().is_ok() {
                return Err(io::Error::other(format!("{} exists", target.display())));
            }
            fs::rename(entry.path(), &target)?;
            self.placed.push(target);
        }
        Ok(())
    }

    pub(super) fn keep(mut self) {
        self.placed.clear();
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        for path in self.placed.iter().chain([&self.draft]) {
            _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        }
    }
}
