//! Installs a component's file, for `component add` and `component dev`. Nothing is installed with
//! access that the operator has not agreed to.

use std::path::Path;

use super::{Context, consent};
use crate::failure::Result;
use crate::registry::{Admin, Candidate, ScratchRegistry};

#[derive(clap::Args, Clone, Copy)]
pub(super) struct Agreement {
    /// Agree to the access without being asked
    #[arg(short, long)]
    yes: bool,
    /// Let it take a built-in's place
    #[arg(long)]
    replace_built_in: bool,
}

/// With `only_if_new`, the operator is asked only about access that they have not agreed to before.
pub(super) async fn add(
    context: &Context,
    file: &Path,
    sha256: Option<&str>,
    agreement: Agreement,
    only_if_new: bool,
) -> Result<Candidate> {
    let home = context.local_home()?;
    let admin = Admin::open(&home)?;
    let install = async {
        let candidate = ScratchRegistry::open(&home)?.inspect(file, sha256).await?;
        let replaced = admin
            .check(&candidate, agreement.replace_built_in)
            .map_err(|failure| {
                let message = format!("{} is refused: {failure}", file.display());
                failure.code.because(message)
            })?;
        if !only_if_new || !consent::additions(&candidate.manifest, replaced.as_ref()).is_empty() {
            let summary = consent::summary(&candidate, replaced.as_ref());
            consent::ask(context.output, &summary, agreement.yes)?;
        }
        admin.install(&candidate)?;
        context.announce_change().await;
        Ok(candidate)
    };
    let installed = install.await;
    admin.prune().and(installed)
}
