//! Installs a component's file, for `component add` and `component dev`. Nothing is installed with
//! access that the operator has not agreed to.

use std::io::{IsTerminal, Read, Write};
use std::path::Path;

use super::Context;
use super::output::Output;
use crate::admin::install::{Install, Review};
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::registry::MAX_FILE_BYTES;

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
) -> Result<Review> {
    let wasm = read(file)?;
    let send = async |reviewed: Option<String>| {
        let install = Install {
            wasm: Install::encode(&wasm),
            sha256: sha256.map(str::to_owned),
            replace_built_in: agreement.replace_built_in,
            dry_run: reviewed.is_none(),
            reviewed,
        };
        context
            .administer(install)
            .await
            .map_err(|failure| refused(file, failure))
    };

    let review = send(None).await?;
    warn(context.output, &review.warnings);
    if !only_if_new || !review.additions.is_empty() {
        ask(context.output, &review.summary, agreement.yes)?;
    }
    send(Some(review.manifest_digest)).await
}

pub(super) fn read(file: &Path) -> Result<Vec<u8>> {
    let mut wasm = Vec::new();
    let read = std::fs::File::open(file)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut wasm));
    let problem = match read {
        Err(error) => format!("could not read it: {error}"),
        Ok(bytes) if bytes > MAX_FILE_BYTES => {
            format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)
        }
        Ok(_) => return Ok(wasm),
    };
    Err(refused(file, Failure::invalid(problem)))
}

/// Names the file, in a failure that is about it.
pub(super) fn refused(file: &Path, mut failure: Failure) -> Failure {
    if matches!(failure.code, Code::InvalidInput | Code::Conflict) {
        failure.cause = format!("{} is refused: {}", file.display(), failure.cause);
    }
    failure
}

pub(super) fn warn(output: Output, warnings: &[String]) {
    for warning in warnings {
        output.remark(&format!("warning: {warning}"));
    }
}

/// `agreed` is `--yes`.
fn ask(output: Output, summary: &str, agreed: bool) -> Result<()> {
    output.remark(summary);
    if agreed {
        return Ok(());
    }
    if !std::io::stdin().is_terminal() {
        return Err(Failure::denied(
            "nothing is installed: there is no terminal to ask on; add --yes to agree to the above",
        ));
    }
    _ = write!(std::io::stderr(), "Install it with this access? [y/N] ");
    let mut answer = String::new();
    std::io::stdin()
        .read_line(&mut answer)
        .doing("read the answer")?;
    if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        Ok(())
    } else {
        Err(Code::Denied.because("nothing is installed"))
    }
}
