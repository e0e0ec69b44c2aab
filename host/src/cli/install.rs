//! Installs a component, for `component add`, `update` and `dev`. Nothing is installed with access
//! that the operator has not agreed to.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::output::Output;
use super::setup::{self, Setup};
use super::{Context, flags, prompt};
use crate::admin::install::Install;
use crate::admin::review::Review;
use crate::base::failure::{Code, Failure, Result};
use crate::services::distribution::{MAX_FILE_BYTES, Progress, Source, read_file};

#[derive(clap::Args, Clone, Default)]
pub(super) struct Options {
    /// Agree to the access without being asked
    #[arg(short, long)]
    pub(super) yes: bool,
    /// Let it take a built-in's place
    #[arg(long)]
    pub(super) replace_built_in: bool,
    /// The name to give a stock component, which is one that was not made for Chamberlain
    #[arg(long)]
    pub(super) name: Option<String>,
}

/// What the file must be.
#[derive(clap::Args, Clone, Default)]
pub(super) struct Proof {
    /// Refuse a file with any other digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// A cosign public key. It must have signed this file, and then every upgrade
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Let that key take the place of the one that the name has
    #[arg(long, requires = "key")]
    replace_key: bool,
}

/// A file that has been reviewed, and is not installed yet.
pub(super) struct Pending {
    source: Source,
    request: Install,
    /// `--yes`.
    is_agreed: bool,
    pub(super) review: Review,
}

impl Pending {
    pub(super) async fn review(
        context: &Context,
        source: Source,
        options: &Options,
        proof: &Proof,
    ) -> Result<Self> {
        let key = proof.key.as_deref().map(flags::read_text).transpose()?;
        let fetched = source.fetch(&progress_bar(context.output)).await;
        let fetched = fetched.map_err(|failure| refused(&source, failure))?;
        context.output.warn_of_each(fetched.warning.as_slice());
        let request = Install {
            wasm: Install::encode(&fetched.wasm),
            sha256: proof.sha256.clone(),
            name: options.name.clone(),
            replace_built_in: options.replace_built_in,
            dry_run: true,
            reviewed: None,
            origin: fetched.origin,
            key,
            replace_key: proof.replace_key,
            evidence: fetched.evidence,
        };
        let review = context.administer(request.clone()).await;
        let review = review.map_err(|failure| refused(&source, failure))?;
        context.output.warn_of_each(&review.warnings);
        Ok(Self {
            source,
            request,
            is_agreed: options.yes,
            review,
        })
    }

    /// Shows the review, and fails unless the operator agrees to it.
    pub(super) fn confirm(&self, output: Output) -> Result<()> {
        output.remark(&self.review.summary);
        if self.is_agreed {
            return Ok(());
        }
        prompt::confirm("Install it with this access?", "nothing is installed")
    }

    /// As [`Self::confirm`], but only about access that they have not agreed to before.
    pub(super) fn confirm_if_new(&self, output: Output) -> Result<()> {
        if self.review.additions.is_empty() {
            return Ok(());
        }
        self.confirm(output)
    }

    pub(super) async fn install(self, context: &Context, given: &setup::Given) -> Result<Review> {
        let Review {
            name,
            unset_config,
            unset_secrets,
            ..
        } = &self.review;
        // First, so that a wrong answer leaves nothing half set up.
        let mut setup = Setup::of_flags(name, given, &self.review.secrets)?;
        if !self.is_agreed && prompt::is_possible() {
            setup.ask(unset_config, unset_secrets)?;
        }
        let request = Install {
            dry_run: false,
            reviewed: Some(self.review.manifest_digest.clone()),
            ..self.request
        };
        let installed = context.administer(request).await;
        let installed = installed.map_err(|failure| refused(&self.source, failure))?;
        setup.remind(context.output, unset_config, unset_secrets);
        let after_install = |mut failure: Failure| {
            failure.cause = format!("{name} is installed, but not set up: {}", failure.cause);
            failure
        };
        for change in setup.config {
            context.administer(change).await.map_err(after_install)?;
        }
        for change in setup.secrets {
            context.administer(change).await.map_err(after_install)?;
        }
        Ok(installed)
    }
}

/// It shows on a terminal, from the first bytes until it is dropped.
pub(super) fn progress_bar(output: Output) -> Progress {
    let is_shown = output == Output::Human && std::io::stderr().is_terminal();
    let target = if is_shown {
        ProgressDrawTarget::stderr()
    } else {
        ProgressDrawTarget::hidden()
    };
    let style = ProgressStyle::with_template("{bar:40} {bytes}/{total_bytes}");
    let bar = ProgressBar::with_draw_target(None, target)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear);
    Arc::new(move |done, size| {
        bar.set_length(size.unwrap_or(done));
        bar.set_position(done);
    })
}

pub(super) fn read(file: &Path) -> Result<Vec<u8>> {
    read_file(file, MAX_FILE_BYTES).map_err(|failure| refused(&file.display(), failure))
}

/// Names the file, in a failure that is about it.
pub(super) fn refused(file: &dyn std::fmt::Display, mut failure: Failure) -> Failure {
    if matches!(failure.code, Code::InvalidInput | Code::Conflict) {
        failure.cause = format!("{file} is refused: {}", failure.cause);
    }
    failure
}
