//! Gets a component's manifest, in a child process. A family's `describe` runs there with no grants
//! and with data that is thrown away.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::names::ActionName;
use crate::capabilities::{Admitted, Call, CallId, Grantee, Services, Trace};
use crate::rules::home::Home;
use crate::rules::manifest::Manifest;
use crate::rules::policy::{Authority, ProjectLimit};
use crate::sandbox::child::{self, Bounds};
use crate::sandbox::{Allocation, Program, Sandbox};
use crate::services::audit::Attribution;
use crate::services::store::WritePermit;

/// The first argument that makes the program this child.
pub(crate) const COMMAND: &str = "__describe";

const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(10);

/// A guest meets its own limits long before these.
const BOUNDS: Bounds = Bounds {
    seconds: 60,
    memory_mib: 1024,
};

/// Stands for a component that has not said yet what it is.
const PLACEHOLDER_MANIFEST: &str = concat!(
    r#"{"name": "new-component", "version": "", "description": "", "#,
    r#""actions": [{"name": "describe", "title": ""}]}"#,
);

#[derive(Serialize, Deserialize)]
pub(super) struct Described {
    pub(super) manifest_json: String,
    pub(super) warnings: Vec<String>,
}

/// The home's cache must hold its compiled code. `name` is for a stock component. This blocks.
pub(super) fn in_child(
    home: &Home,
    allocation: Allocation,
    wasm: &[u8],
    digest: &str,
    name: &str,
) -> Result<Described> {
    let data = tempfile::tempdir().doing("make a temporary folder")?;
    let arguments = [
        home.path().as_os_str(),
        data.path().as_os_str(),
        digest.as_ref(),
        name.as_ref(),
        allocation.argument(),
    ];
    let answer =
        child::run(COMMAND, &arguments, wasm, BOUNDS).map_err(|failure| match failure.code {
            Code::InvalidInput => failure,
            _ => unfinished(&failure),
        })?;
    serde_json::from_slice(&answer).doing("read its manifest")
}

/// Without the fix: no command raises a limit for a component that is not installed.
fn unfinished(failure: &Failure) -> Failure {
    Failure::invalid(format!("its describe did not finish: {}", failure.cause))
}

/// The child's side.
pub(crate) fn run(arguments: &[OsString]) -> ExitCode {
    child::serve(arguments, |arguments, wasm| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime.doing("start the runtime")?;
        let described = runtime.block_on(describe(arguments, &wasm))?;
        serde_json::to_vec(&described).doing("encode the manifest")
    })
}

async fn describe(arguments: &[OsString], wasm: &[u8]) -> Result<Described> {
    let [home, data, digest, name, ..] = arguments else {
        return Err(Failure::invalid("this command is for Chamberlain itself"));
    };
    let home = Home::at(Path::new(home))?;
    let digest = digest.to_string_lossy();
    let sandbox = Sandbox::for_one_call(home.cache(), Allocation::named_in(arguments))?;
    let (manifest_json, warnings) = match sandbox.load(&digest, wasm, BOUNDS)? {
        Program::Stock(stock) => stock.manifest(&name.to_string_lossy(), wasm)?,
        Program::Family(family) => {
            let services = Services::open(&home, &Home::at(Path::new(data))?).await?;
            let call = isolated_call(services, &digest)?;
            let described = tokio::time::timeout(DESCRIBE_TIMEOUT, sandbox.describe(&family, call))
                .await
                .unwrap_or_else(|_| Err(Code::Timeout.because("it took longer than 10 s")));
            (
                described.map_err(|failure| unfinished(&failure))?,
                Vec::new(),
            )
        }
    };
    Ok(Described {
        manifest_json,
        warnings,
    })
}

/// A call with no grants, no caller, no scope, and no way to other actions.
fn isolated_call(services: Arc<Services>, digest: &str) -> Result<Call> {
    let grantee = Grantee {
        manifest: Arc::new(Manifest::load(PLACEHOLDER_MANIFEST).map_err(Failure::failed)?),
        digest: digest.to_owned(),
        access: Default::default(),
        limits: Default::default(),
        config: Default::default(),
    };
    let action = ActionName::parse(&format!("{}.describe", grantee.name()))
        .ok_or_else(|| Failure::failed("the placeholder has no valid name"))?;
    let authority = Authority::of_trigger(grantee.name(), ProjectLimit::Only(Vec::new()));
    let trace = Trace {
        id: CallId::random(),
        action,
        by: Attribution::of(&authority),
        grantee: Arc::new(grantee),
        journal: services.journal.clone(),
        tracker: None,
        is_trial: true,
        notes: Default::default(),
    };
    let admitted = Admitted {
        trace: Arc::new(trace),
        authority,
        permit: WritePermit::new(None),
        events: Default::default(),
        scope: None,
        settings: services.settings.current(),
    };
    Ok(Call::new(admitted, services, None))
}
