//! Examines a component file before anything is installed. Its `describe` runs with no grants,
//! in a registry whose data is thrown away.

use std::sync::Arc;
use std::time::Duration;

use super::Registry;
use crate::base::failure::{Code, Doing, Failure, Result, blocking};
use crate::base::names::ActionName;
use crate::base::secret;
use crate::capabilities::{Admitted, Call, CallId, Grantee, Services, Trace};
use crate::rules::home::Home;
use crate::rules::manifest::Manifest;
use crate::rules::policy::{Authority, ProjectLimit};
use crate::sandbox::Sandbox;
use crate::services::audit::Attribution;
use crate::services::store::WritePermit;

pub(crate) const MAX_FILE_BYTES: usize = 64 << 20;
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Stands for a component that has not said yet what it is.
const PLACEHOLDER_MANIFEST: &str = concat!(
    r#"{"name": "new-component", "version": "", "description": "", "#,
    r#""actions": [{"name": "describe", "title": ""}]}"#,
);

/// A file that has compiled, linked, and described itself soundly.
pub(crate) struct Candidate {
    pub(crate) wasm: Vec<u8>,
    pub(crate) digest: String,
    pub(crate) manifest_json: String,
    pub(crate) manifest: Manifest,
    /// What its author should correct, and what does not keep it from being installed.
    pub(crate) warnings: Vec<String>,
}

/// A registry whose data is thrown away. It shares only the settings and the compile cache.
pub(crate) struct ScratchRegistry {
    pub(crate) registry: Arc<Registry>,
    pub(crate) services: Arc<Services>,
    pub(crate) data: Home,
    _folder: tempfile::TempDir,
}

impl ScratchRegistry {
    pub(crate) async fn open(home: &Home, sandbox: Arc<Sandbox>) -> Result<Self> {
        let (folder, data) = blocking(|| {
            let folder = tempfile::tempdir().doing("make a temporary folder")?;
            let data = Home::at(folder.path())?;
            Ok((folder, data))
        })
        .await?;
        let services = Services::open(home, &data).await?;
        Ok(Self {
            registry: Registry::open(services.clone(), sandbox, &data).await?,
            services,
            data,
            _folder: folder,
        })
    }

    /// With `expected`, a file that has another SHA-256 is not even compiled.
    ///
    /// # Errors
    /// Each is `invalid-input`, and speaks of the file as "it".
    pub(crate) async fn inspect(&self, wasm: Vec<u8>, expected: Option<&str>) -> Result<Candidate> {
        let examined = self.examine(wasm, expected).await;
        examined.map_err(|failure| Failure::invalid(failure.to_string()))
    }

    async fn examine(&self, wasm: Vec<u8>, expected: Option<&str>) -> Result<Candidate> {
        if wasm.len() > MAX_FILE_BYTES {
            return Err(
                Code::TooLarge.because(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20))
            );
        }
        let (digest, wasm) = blocking(move || Ok((secret::digest(&wasm), wasm))).await?;
        let expected = expected.map(|expected| expected.trim().trim_start_matches("sha256:"));
        if expected.is_some_and(|expected| !expected.eq_ignore_ascii_case(&digest)) {
            return Err(Failure::invalid(format!(
                "its SHA-256 is {digest}, not the one given"
            )));
        }
        let sandbox = self.registry.sandbox.clone();
        let key = digest.clone();
        let (program, wasm) = blocking(move || Ok((sandbox.load(&key, &wasm)?, wasm))).await?;

        let manifest = Arc::new(Manifest::load(PLACEHOLDER_MANIFEST).map_err(Failure::failed)?);
        let grantee = Grantee {
            manifest,
            digest: digest.clone(),
            access: Default::default(),
            limits: Default::default(),
            config: Default::default(),
        };
        let call = self.registry.isolated_call(Arc::new(grantee))?;
        let describe = self.registry.sandbox.describe(&program, call);
        let manifest_json = tokio::time::timeout(DESCRIBE_TIMEOUT, describe)
            .await
            .unwrap_or_else(|_| Err(Code::Timeout.because("it took longer than 10 s")))
            .map_err(|failure| {
                // No command raises a limit for a component that is not installed.
                Failure::failed(format!("its describe did not finish: {}", failure.cause))
            })?;
        let (manifest, warnings) = Manifest::admit(&manifest_json)
            .map_err(|problem| Failure::invalid(format!("its manifest is not valid: {problem}")))?;
        Ok(Candidate {
            wasm,
            digest,
            manifest_json,
            manifest,
            warnings,
        })
    }
}

impl Registry {
    /// A call with no caller, no scope, and no way to other actions.
    fn isolated_call(&self, grantee: Arc<Grantee>) -> Result<Call> {
        let action = ActionName::parse(&format!("{}.describe", grantee.name()))
            .ok_or_else(|| Failure::failed("the placeholder has no valid name"))?;
        let authority = Authority::of_trigger(grantee.name(), ProjectLimit::Only(Vec::new()));
        let trace = Trace {
            id: CallId::random(),
            action,
            by: Attribution::of(&authority),
            grantee,
            journal: self.services.journal.clone(),
            tracker: None,
            notes: Default::default(),
        };
        let admitted = Admitted {
            trace: Arc::new(trace),
            authority,
            permit: WritePermit::new(None),
            events: Default::default(),
            scope: None,
            settings: self.services.settings.current(),
        };
        Ok(Call::new(admitted, self.services.clone(), None))
    }
}
