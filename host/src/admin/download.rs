//! Fetches a component for a client that cannot, such as a browser. It installs nothing: what it
//! returns goes through the same review and checks as any file.

use std::sync::Arc;

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::install::Install;
use super::{Admin, Operation};
use crate::base::failure::{Failure, Result, blocking};
use crate::rules::signature::Evidence;
use crate::services::distribution::{Progress, Source};
use crate::services::store::Origin;

/// Have the server fetch a component's file, with its signatures
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Download {
    /// It starts with `oci://` or `https://`.
    address: String,
}

/// Members of a request to install.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Downloaded {
    wasm: String,
    origin: Option<Origin>,
    evidence: Evidence,
    /// Why there may be signatures that the evidence lacks.
    warning: Option<String>,
}

impl Operation for Download {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/downloads";
    type Output = Downloaded;

    async fn run(self, admin: &Admin) -> Result<Downloaded> {
        let source: Source = self.address.trim().parse().map_err(Failure::invalid)?;
        if matches!(source, Source::File(_)) {
            return Err(Failure::invalid(
                "an address starts with oci:// or https://",
            ));
        }
        let unwatched: Progress = Arc::new(|_, _| {});
        let fetched = source.fetch(&unwatched).await.map_err(|failure| Failure {
            cause: format!("{source}: {}", failure.cause),
            ..failure
        })?;
        admin.audit_change("download", "", &format!("fetched {source}"));
        blocking(move || {
            Ok(Downloaded {
                wasm: Install::encode(&fetched.wasm),
                origin: fetched.origin,
                evidence: fetched.evidence,
                warning: fetched.warning,
            })
        })
        .await
    }
}
