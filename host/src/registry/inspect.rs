//! Examines a component file before anything is installed. None of the file's code runs in this
//! process: one child compiles it, and another asks for its manifest.

use std::sync::Arc;

use super::describe::{self, Described};
use crate::base::failure::{Failure, Result, blocking};
use crate::base::secret;
use crate::rules::home::Home;
use crate::rules::manifest::{Manifest, check_new_family_name};
use crate::rules::settings::SettingsFile;
use crate::sandbox::child::Bounds;
use crate::sandbox::{Program, Sandbox};
use crate::services::distribution::MAX_FILE_BYTES;

/// A file that has compiled, linked, and described itself soundly.
pub(crate) struct Candidate {
    pub(crate) wasm: Vec<u8>,
    pub(crate) digest: String,
    pub(crate) is_stock: bool,
    pub(crate) manifest_json: String,
    pub(crate) manifest: Manifest,
    /// What its author should correct, and what does not keep it from being installed.
    pub(crate) warnings: Vec<String>,
}

/// What the operator has said about a file.
#[derive(Default)]
pub(crate) struct Expected {
    /// A file that has another is not even compiled.
    pub(crate) sha256: Option<String>,
    /// A stock component gets it, and a family must have it.
    pub(crate) name: Option<String>,
    /// For a stock component, where the name does not matter.
    pub(crate) fallback_name: Option<&'static str>,
}

impl Candidate {
    /// # Errors
    /// Each is `invalid-input`, and speaks of the file as "it".
    pub(crate) async fn inspect(
        home: &Home,
        sandbox: Arc<Sandbox>,
        wasm: Vec<u8>,
        expected: Expected,
    ) -> Result<Self> {
        let home = home.clone();
        let examined = blocking(move || examine(&home, &sandbox, wasm, &expected)).await;
        examined.map_err(|failure| Failure::invalid(failure.to_string()))
    }
}

fn examine(
    home: &Home,
    sandbox: &Sandbox,
    wasm: Vec<u8>,
    expected: &Expected,
) -> Result<Candidate> {
    if wasm.len() > MAX_FILE_BYTES {
        let most = MAX_FILE_BYTES >> 20;
        return Err(Failure::invalid(format!("it is larger than {most} MiB")));
    }
    let digest = secret::digest(&wasm);
    let given = expected.sha256.as_deref();
    let given = given.map(|given| given.trim().trim_start_matches("sha256:"));
    if given.is_some_and(|given| !given.eq_ignore_ascii_case(&digest)) {
        return Err(Failure::invalid(format!(
            "its SHA-256 is {digest}, not the one given"
        )));
    }

    let settings = SettingsFile::open(home.settings())?.current();
    let bounds = Bounds {
        seconds: settings.components.compile_seconds,
        memory_mib: settings.components.compile_memory_mib,
    };
    let is_stock = matches!(sandbox.load(&digest, &wasm, bounds)?, Program::Stock(_));
    let name = if is_stock { stock_name(expected)? } else { "" };
    let Described {
        manifest_json,
        mut warnings,
    } = describe::in_child(home, sandbox.allocation, &wasm, &digest, name)?;
    let (manifest, of_manifest) = Manifest::admit(&manifest_json)
        .map_err(|problem| Failure::invalid(format!("its manifest is not valid: {problem}")))?;
    warnings.extend(of_manifest);
    if let Some(name) = expected
        .name
        .as_ref()
        .filter(|name| **name != *manifest.name)
    {
        return Err(Failure::invalid(format!(
            "it names itself {}, not {name}; only a stock component can be given a name",
            manifest.name
        )));
    }
    Ok(Candidate {
        wasm,
        digest,
        is_stock,
        manifest_json,
        manifest,
        warnings,
    })
}

fn stock_name(expected: &Expected) -> Result<&str> {
    let Some(name) = expected.name.as_deref().or(expected.fallback_name) else {
        return Err(Failure::invalid(
            "it does not export describe and invoke, so it is a stock component, which has no name",
        )
        .with_fix("give it one with --name"));
    };
    check_new_family_name(name).map_err(Failure::invalid)?;
    Ok(name)
}
