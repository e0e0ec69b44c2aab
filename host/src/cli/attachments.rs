//! Saves a result's attachments as files. None is overwritten, and none goes into the working
//! directory unasked, since a component chooses the names.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::output::Output;
use crate::base::failure::{Doing, Result};
use crate::rules::manifest::attachments::{self, Attachment};

/// Afterwards each has `savedTo` in place of its data. JSON output keeps the data, unless a folder
/// is named.
pub(super) fn save(output: Output, result: &mut Value, named: Option<&Path>) -> Result<()> {
    if output == Output::Json && named.is_none() {
        return Ok(());
    }
    let mut folder = named.map(super::absolute).transpose()?;
    for attachment in attachments::take(result)? {
        let folder = match &folder {
            Some(folder) => folder,
            None => folder.insert(temporary_folder()?),
        };
        let path = write(folder, &attachment)?.to_string_lossy().into_owned();
        output.remark(&format!("Saved {path}"));
        attachment.description_in(result)["savedTo"] = path.into();
    }
    Ok(())
}

fn temporary_folder() -> Result<PathBuf> {
    let folder = tempfile::Builder::new().prefix("chamberlain-").tempdir();
    Ok(folder.doing("make a temporary folder")?.keep())
}

/// A name that is taken gets a number.
fn write(folder: &Path, attachment: &Attachment) -> Result<PathBuf> {
    let numbered = (2..).map(|number| format!("{number}-{}", attachment.name));
    let mut paths = [attachment.name.clone()]
        .into_iter()
        .chain(numbered)
        .map(|name| folder.join(name));
    let path = paths
        .find(|path| path.symlink_metadata().is_err())
        .unwrap_or_default();
    let bytes = attachment.bytes()?;
    std::fs::create_dir_all(folder)
        .and_then(|()| File::create_new(&path)?.write_all(&bytes))
        .doing(format_args!(
            "save {} in the folder {}",
            attachment.name,
            folder.display()
        ))?;
    Ok(path)
}
