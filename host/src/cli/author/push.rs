//! `component push`: publishes a file to a registry.

use std::path::Path;

use serde_json::json;

use crate::base::failure::{Failure, Result};
use crate::cli::{Context, install};
use crate::services::distribution::{Repository, Source};

pub(super) async fn run(context: &Context, file: &Path, target: &str) -> Result<()> {
    let reference = match target.parse().map_err(Failure::invalid)? {
        Source::Registry(reference) if reference.digest().is_none() => reference,
        _ => {
            return Err(Failure::invalid(
                "give the file first, and then where it goes as oci://REGISTRY/NAME:TAG",
            ));
        }
    };
    let wasm = install::read(file)?;
    let file_name = file.file_name().unwrap_or_default().to_string_lossy();
    let progress = install::progress_bar(context.output);
    let pushed = Repository::open(&reference)?
        .push(wasm, &file_name, progress)
        .await;
    let digest = pushed.map_err(|failure| install::refused(&file.display(), failure))?;

    // What `cosign sign` takes.
    let exact = format!(
        "{}/{}@{digest}",
        reference.registry(),
        reference.repository()
    );
    let address = Source::Registry(reference).to_string();
    let message = format!("Pushed {address}\nTo sign it: cosign sign --key cosign.key {exact}");
    let result = json!({"address": address, "manifestDigest": digest});
    context.output.result(result, &message, &exact);
    Ok(())
}
