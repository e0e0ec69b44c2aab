//! Installs a component's file, and deletes the files that nothing uses any more. The new needs of
//! what is installed are granted, so whoever sends [`Install`] has agreed to its review.

use std::collections::HashSet;
use std::fs::File;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Operation, review};
use crate::base::failure::{Code, Failure, Result, blocking};
use crate::base::secret;
use crate::base::text::listed;
use crate::registry::{
    Candidate, Installations, MAX_FILE_BYTES, Record, ScratchRegistry, built_in_digests,
};
use crate::rules::home::replace_file;
use crate::rules::manifest::check_conflicts;
use crate::sandbox::Sandbox;
use crate::services::store::{Edit, Installation, Upload, Version};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Review {
    pub(crate) name: String,
    pub(crate) version: String,
    /// The file's SHA-256.
    pub(crate) digest: String,
    /// What to send as `reviewed`, to install exactly this.
    pub(crate) manifest_digest: String,
    /// What it is and what it asks for, in plain words.
    pub(crate) summary: String,
    /// What it would be allowed that it is not allowed now.
    pub(crate) additions: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

/// Review, install or upgrade a component
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Install {
    /// The file, in base64.
    pub(crate) wasm: String,
    /// Refuse a file with any other digest.
    pub(crate) sha256: Option<String>,
    /// Let it take a built-in's place.
    #[serde(default)]
    pub(crate) replace_built_in: bool,
    /// Only review it.
    #[serde(default)]
    pub(crate) dry_run: bool,
    /// A review's `manifestDigest`. A component that now describes itself otherwise is refused.
    pub(crate) reviewed: Option<String>,
}

impl Operation for Install {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/components";
    const MAX_BODY_BYTES: usize = MAX_FILE_BYTES / 3 * 4 + super::MAX_BODY_BYTES;
    type Output = Review;

    async fn run(self, admin: &Admin) -> Result<Review> {
        let keeps_compiled_code = self.dry_run;
        let outcome = self.review_and_install(admin).await;
        if outcome.is_ok() && keeps_compiled_code {
            return outcome;
        }
        admin.prune().await.and(outcome)
    }
}

impl Install {
    pub(crate) fn encode(wasm: &[u8]) -> String {
        STANDARD.encode(wasm)
    }

    async fn review_and_install(self, admin: &Admin) -> Result<Review> {
        let wasm = blocking(move || {
            STANDARD
                .decode(self.wasm)
                .map_err(|_| Failure::invalid("wasm must be the file in base64"))
        });
        let wasm = wasm.await?;
        let scratch = ScratchRegistry::open(&admin.home, admin.sandbox().await?).await?;
        let candidate = Arc::new(scratch.inspect(wasm, self.sha256.as_deref()).await?);

        let manifest_digest = secret::digest(&candidate.manifest_json);
        if self
            .reviewed
            .is_some_and(|reviewed| reviewed != manifest_digest)
        {
            return Err(Code::Conflict
                .because("it describes itself otherwise than in the review")
                .with_fix("its describe must give the same manifest every time"));
        }
        let replaced = replaced_by(
            &candidate,
            &admin.installations().await?,
            self.replace_built_in,
        )?;
        if !self.dry_run {
            admin
                .install(candidate.clone(), self.replace_built_in)
                .await?;
        }
        Ok(Review {
            name: candidate.manifest.name.to_string(),
            version: candidate.manifest.version.clone(),
            digest: candidate.digest.clone(),
            manifest_digest,
            summary: review::summary(&candidate, replaced.as_ref()),
            additions: review::additions(&candidate.manifest, replaced.as_ref()),
            warnings: candidate.warnings.clone(),
        })
    }
}

/// The version that the candidate would replace. Fails if it cannot be installed.
fn replaced_by(
    candidate: &Candidate,
    installations: &Installations,
    replace_built_in: bool,
) -> Result<Option<Record>> {
    let name = &candidate.manifest.name;
    let installed = Record::sound(installations);
    let manifests = installed.iter().map(|record| &*record.manifest);
    check_conflicts(&candidate.manifest, manifests).map_err(Failure::invalid)?;
    let replaced = Record::named(installations, name).ok();
    if replaced.as_ref().is_some_and(Record::guards_its_name) && !replace_built_in {
        return Err(Code::Conflict.because(format!(
            "the name {name} is taken by a built-in; to replace that, add --replace-built-in"
        )));
    }
    Ok(replaced)
}

/// The record with the candidate as its current version, and the needs that this grants.
fn upgraded(old: Option<Record>, candidate: &Candidate) -> (Installation, String) {
    let is_other_version = old
        .as_ref()
        .is_some_and(|old| old.digest != candidate.digest);
    let mut installation = old.map(|old| old.installation).unwrap_or_default();
    if is_other_version {
        installation.previous = Some(installation.current.clone());
    }

    let needs = &candidate.manifest.needs;
    let mut grants = installation.current.grants;
    let granted = listed(
        grants
            .new_needs(needs)
            .into_iter()
            .filter(|need| !need.is_any_host()),
    );
    grants.grant_new_needs(needs);
    let upload = Upload {
        digest: candidate.digest.clone(),
        manifest: candidate.manifest_json.clone(),
    };
    installation.current = Version {
        upload: Some(upload),
        grants,
    };
    (installation, granted)
}

impl Admin {
    async fn sandbox(&self) -> Result<Arc<Sandbox>> {
        let start = async || Sandbox::new(self.home.cache()).map(Arc::new);
        self.sandbox.get_or_try_init(start).await.cloned()
    }

    async fn lock_files(&self) -> Result<File> {
        let home = self.home.clone();
        blocking(move || home.lock_for_edit()).await
    }

    pub(crate) async fn install(
        &self,
        candidate: Arc<Candidate>,
        replace_built_in: bool,
    ) -> Result<()> {
        // No other command may prune the file before it is recorded.
        let _lock = self.lock_files().await?;
        let path = self.home.component(&candidate.digest);
        let written = candidate.clone();
        blocking(move || replace_file(&path, &written.wasm)).await?;

        let manifest = &candidate.manifest;
        let granted = self.reconfigure(|configuration| {
            let old = replaced_by(&candidate, &configuration.installations, replace_built_in)?;
            let (installation, granted) = upgraded(old, &candidate);
            let edit = Edit::PutInstallation(manifest.name.to_string(), installation.into());
            Ok((vec![edit], granted))
        });
        let what = format!(
            "installed version {}; newly granted: {}",
            manifest.version,
            granted.await?
        );
        self.audit_change(&manifest.name, &candidate.digest, &what);
        Ok(())
    }

    /// Deletes component files and compiled code that no current or previous version uses.
    pub(super) async fn prune(&self) -> Result<()> {
        let _lock = self.lock_files().await?;
        let mut used: HashSet<String> = built_in_digests().map(str::to_owned).collect();
        for installation in self.installations().await?.into_values() {
            // It is not known which files a damaged record names.
            let Ok(Installation {
                current, previous, ..
            }) = installation
            else {
                return Ok(());
            };
            let versions = [Some(current), previous].into_iter().flatten();
            used.extend(versions.filter_map(|version| Some(version.upload?.digest)));
        }

        let folders = [self.home.components(), self.home.cache()];
        blocking(move || {
            for entry in folders
                .iter()
                .flat_map(|folder| folder.read_dir())
                .flatten()
                .flatten()
            {
                let file_name = entry.file_name().to_string_lossy().into_owned();
                let digest = file_name.split('.').next().unwrap_or_default();
                // A file that is being written has a name that starts with a dot.
                if !digest.is_empty() && !used.contains(digest) {
                    _ = std::fs::remove_file(entry.path());
                }
            }
            Ok(())
        })
        .await
    }
}
