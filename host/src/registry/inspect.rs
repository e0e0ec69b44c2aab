//! Examines a component file before anything is installed. Its `describe` runs with no grants,
//! in a registry whose data is thrown away.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::Registry;
use crate::capabilities::{Call, CallId, Grantee, Trace};
use crate::contract::call::Caller;
use crate::failure::{Code, Doing, Failure, Result, blocking};
use crate::home::Home;
use crate::manifest::Manifest;
use crate::names::ActionName;
use crate::policy::Principal;
use crate::secret;

const MAX_FILE_BYTES: u64 = 64 << 20;
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Stands for a component that has not said yet what it is.
const PLACEHOLDER_MANIFEST: &str = concat!(
    r#"{"name": "new-component", "version": "", "description": "", "#,
    r#""actions": [{"name": "describe", "title": ""}]}"#,
);

/// A file that has compiled, linked, and described itself soundly.
pub(crate) struct Candidate {
    pub(super) wasm: Vec<u8>,
    pub(crate) digest: String,
    pub(super) manifest_json: String,
    pub(crate) manifest: Manifest,
}

impl Candidate {
    pub(crate) fn bytes(&self) -> usize {
        self.wasm.len()
    }
}

/// A registry whose data is thrown away. It shares only the settings and the compile cache.
pub(crate) struct ScratchRegistry {
    pub(crate) registry: Arc<Registry>,
    pub(crate) data: Home,
    _folder: tempfile::TempDir,
}

impl ScratchRegistry {
    pub(crate) fn open(home: &Home) -> Result<Self> {
        let folder = tempfile::tempdir().doing("make a temporary folder")?;
        let data = Home::at(folder.path())?;
        Ok(Self {
            registry: Registry::open(home, &data)?,
            data,
            _folder: folder,
        })
    }

    /// With `expected`, a file that has another SHA-256 is not even compiled.
    pub(crate) async fn inspect(&self, file: &Path, expected: Option<&str>) -> Result<Candidate> {
        self.examine(file, expected).await.map_err(|failure| {
            Failure::invalid(format!("{} is refused: {failure}", file.display()))
        })
    }

    async fn examine(&self, file: &Path, expected: Option<&str>) -> Result<Candidate> {
        let mut wasm = Vec::new();
        std::fs::File::open(file)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut wasm))
            .doing("read it")?;
        if wasm.len() as u64 > MAX_FILE_BYTES {
            return Err(
                Code::TooLarge.because(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20))
            );
        }
        let digest = secret::digest(&wasm);
        let expected = expected.map(|expected| expected.trim().trim_start_matches("sha256:"));
        if expected.is_some_and(|expected| !expected.eq_ignore_ascii_case(&digest)) {
            return Err(Failure::invalid(format!(
                "its SHA-256 is {digest}, not the one given"
            )));
        }
        let sandbox = self.registry.sandbox.clone();
        let key = digest.clone();
        let (program, wasm) = blocking(move || Ok((sandbox.load(&key, &wasm)?, wasm))).await?;

        let manifest = Arc::new(Manifest::parse(PLACEHOLDER_MANIFEST).map_err(Failure::failed)?);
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
        let manifest = Manifest::parse(&manifest_json)
            .map_err(|problem| Failure::invalid(format!("its manifest is not valid: {problem}")))?;
        Ok(Candidate {
            wasm,
            digest,
            manifest_json,
            manifest,
        })
    }
}

impl Registry {
    /// A call with no caller, no scope, and no way to other actions.
    fn isolated_call(&self, grantee: Arc<Grantee>) -> Result<Call> {
        let action = ActionName::parse(&format!("{}.describe", grantee.name()))
            .ok_or_else(|| Failure::failed("the placeholder has no valid name"))?;
        let principal = Principal::new(Caller::Component(grantee.name().to_string()));
        let trace = Trace {
            id: CallId::random(),
            action,
            who: principal.label(),
            grantee,
            services: self.services.clone(),
            tracker: None,
            notes: Default::default(),
        };
        let settings = self.services.settings.current();
        Ok(Call::new(Arc::new(trace), principal, None, settings, None))
    }
}
