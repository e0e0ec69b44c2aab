//! Installs a component's file. The new needs of what is installed are granted, so whoever sends
//! [`Install`] has agreed to its review. A name that has a key takes only files that the key signed.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::review::Review;
use super::{Admin, Operation};
use crate::base::failure::{Code, Failure, Result, blocking};
use crate::base::secret;
use crate::base::text::listed;
use crate::registry::{Candidate, Expected, Installations, Record};
use crate::rules::home::replace_file;
use crate::rules::manifest::check_conflicts;
use crate::rules::signature::{Evidence, PublicKey};
use crate::sandbox::Sandbox;
use crate::services::distribution::{MAX_FILE_BYTES, Source};
use crate::services::store::{Edit, Installation, Origin, Upload, Version};

/// Review, install or upgrade a component
#[derive(Serialize, Deserialize, JsonSchema, Clone, Default)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Install {
    /// The file, in base64.
    pub(crate) wasm: String,
    /// Refuse a file with any other digest.
    pub(crate) sha256: Option<String>,
    /// The name to give a stock component. Any other must have it already.
    pub(crate) name: Option<String>,
    /// Let it take a built-in's place.
    #[serde(default)]
    pub(crate) replace_built_in: bool,
    /// Only review it.
    #[serde(default)]
    pub(crate) dry_run: bool,
    /// A review's `manifestDigest`. A component that now describes itself otherwise is refused.
    pub(crate) reviewed: Option<String>,
    pub(crate) origin: Option<Origin>,
    /// A cosign public key, in PEM. It must have signed the file, and then every upgrade.
    pub(crate) key: Option<String>,
    /// Let that key take the place of the one that the name has.
    #[serde(default)]
    pub(crate) replace_key: bool,
    #[serde(default)]
    pub(crate) evidence: Evidence,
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
        if let Err(failure) = admin.prune().await {
            tracing::warn!("unused component files stay until the next change: {failure}");
        }
        outcome
    }
}

impl Install {
    pub(crate) fn encode(wasm: &[u8]) -> String {
        STANDARD.encode(wasm)
    }

    async fn review_and_install(mut self, admin: &Admin) -> Result<Review> {
        let encoded = std::mem::take(&mut self.wasm);
        let request = self.clone();
        let wasm = blocking(move || request.decode_and_verify(&encoded)).await?;
        let expected = Expected {
            sha256: self.sha256.clone(),
            name: self.name.clone(),
            fallback_name: None,
        };
        let sandbox = admin.sandbox().await?;
        let candidate = Arc::new(Candidate::inspect(&admin.home, sandbox, wasm, expected).await?);
        let manifest_digest = secret::digest(&candidate.manifest_json);
        if self
            .reviewed
            .as_ref()
            .is_some_and(|reviewed| *reviewed != manifest_digest)
        {
            return Err(Code::Conflict
                .because("it describes itself otherwise than in the review")
                .with_fix("its describe must give the same manifest every time"));
        }

        let replaced = self.replaced_by(&candidate, &admin.installations().await?)?;
        let key = self
            .key_after(replaced.as_ref())
            .map(PublicKey::parse)
            .transpose()?;
        if !self.dry_run {
            self.store(admin, candidate.clone()).await?;
        }
        let secrets = admin.store.secret_hosts(&candidate.manifest.name).await?;
        let has_secret = |name: &str| secrets.contains_key(name);
        Ok(Review::of(
            &candidate,
            replaced.as_ref(),
            key.as_ref(),
            has_secret,
        ))
    }

    /// What the given key has not signed is not even compiled.
    fn decode_and_verify(&self, encoded: &str) -> Result<Vec<u8>> {
        let wasm = STANDARD
            .decode(encoded)
            .map_err(|_| Failure::invalid("wasm must be the file in base64"))?;
        if let Some(origin) = &self.origin
            && !matches!(
                origin.address.parse(),
                Ok(Source::Web(_) | Source::Registry(_))
            )
        {
            return Err(Failure::invalid(
                "an origin's address starts with oci:// or https://",
            ));
        }
        if let Some(key) = &self.key
            && !PublicKey::parse(key)?.has_signed(&wasm, &self.evidence)
        {
            return Err(self.unsigned("the given key"));
        }
        Ok(wasm)
    }

    fn unsigned(&self, key: &str) -> Failure {
        let found = match self.evidence.signatures.len() {
            0 => "no signature was found",
            _ => "its signatures are of other keys or of other files",
        };
        Failure::invalid(format!("it is not signed by {key}: {found}"))
    }

    fn key_after<'a>(&'a self, replaced: Option<&'a Record>) -> Option<&'a str> {
        let pinned = replaced.and_then(|old| old.installation.key.as_deref());
        self.key.as_deref().or(pinned)
    }

    /// The version that the candidate would replace. Fails if it cannot be installed.
    fn replaced_by(
        &self,
        candidate: &Candidate,
        installations: &Installations,
    ) -> Result<Option<Record>> {
        let name = &candidate.manifest.name;
        let installed = Record::sound(installations);
        let manifests = installed.iter().map(|record| &*record.manifest);
        check_conflicts(&candidate.manifest, manifests).map_err(Failure::invalid)?;
        if let Some(Ok(Installation {
            key: Some(pinned), ..
        })) = installations.get(&**name)
        {
            self.check_pinned_key(&PublicKey::parse(pinned)?, candidate)?;
        }
        let replaced = Record::named(installations, name).ok();
        if replaced.as_ref().is_some_and(Record::guards_its_name) && !self.replace_built_in {
            return Err(Code::Conflict.because(format!(
                "the name {name} is taken by a built-in; to replace that, add --replace-built-in"
            )));
        }
        Ok(replaced)
    }

    fn check_pinned_key(&self, pinned: &PublicKey, candidate: &Candidate) -> Result<()> {
        let name = &candidate.manifest.name;
        let whose = format!("the key {} that is pinned to {name}", pinned.fingerprint());
        if let Some(given) = &self.key {
            if self.replace_key || PublicKey::parse(given)? == *pinned {
                return Ok(());
            }
            return Err(Code::Conflict
                .because(format!("the given key is not {whose}"))
                .with_fix("if its author has a new key, add --replace-key"));
        }
        if !pinned.has_signed(&candidate.wasm, &self.evidence) {
            return Err(self.unsigned(&whose).with_fix(
                "if its author has a new key, use `component add` with --key and --replace-key",
            ));
        }
        Ok(())
    }

    /// Installs a candidate that has been inspected, and looks no more at `wasm`.
    pub(crate) async fn store(&self, admin: &Admin, candidate: Arc<Candidate>) -> Result<()> {
        // No other command may prune the file before it is recorded.
        let _lock = admin.lock_files().await?;
        let path = admin.home.component(&candidate.digest);
        let written = candidate.clone();
        blocking(move || replace_file(&path, &written.wasm)).await?;
        if let Some(shared) = admin.store.shared() {
            shared.add_file(&candidate.digest, &candidate.wasm).await?;
        }

        let manifest = &candidate.manifest;
        let granted = admin.reconfigure(|configuration| {
            let old = self.replaced_by(&candidate, &configuration.installations)?;
            let (installation, granted) = self.upgraded(old, &candidate);
            let edit = Edit::PutInstallation(manifest.name.to_string(), installation.into());
            Ok((vec![edit], granted))
        });
        let mut what = format!(
            "installed version {}; newly granted: {}",
            manifest.version,
            granted.await?
        );
        if let Some(key) = &self.key {
            what += &format!("; pinned the key {}", PublicKey::parse(key)?.fingerprint());
        }
        admin.audit_change(&manifest.name, &candidate.digest, &what);
        Ok(())
    }

    /// The record with the candidate as its current version, and the needs that this grants.
    fn upgraded(&self, old: Option<Record>, candidate: &Candidate) -> (Installation, String) {
        let key = self.key_after(old.as_ref()).map(str::to_owned);
        let is_other_version = old
            .as_ref()
            .is_some_and(|old| old.digest != candidate.digest);
        let mut installation = old.map(|old| old.installation).unwrap_or_default();
        if is_other_version {
            installation.previous = Some(installation.current.clone());
        }
        let needs = &candidate.manifest.needs;
        let mut grants = installation.current.grants;
        let new_needs = grants.new_needs(needs).into_iter();
        let granted = listed(new_needs.filter(|need| !need.is_any_host()));
        grants.grant_new_needs(needs);
        let upload = Upload {
            digest: candidate.digest.clone(),
            manifest: candidate.manifest_json.clone(),
            origin: self.origin.clone(),
        };
        installation.key = key;
        installation.current = Version {
            upload: Some(upload),
            grants,
        };
        (installation, granted)
    }
}

impl Admin {
    async fn sandbox(&self) -> Result<Arc<Sandbox>> {
        let start = async || Sandbox::new(self.home.cache()).map(Arc::new);
        self.sandbox.get_or_try_init(start).await.cloned()
    }
}
