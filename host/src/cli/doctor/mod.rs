//! `chamberlain doctor`: checks what the server needs, and says how to fix what is missing.

mod opencode;
mod settings;
mod team;

use std::process::ExitCode;

use serde_json::json;

use super::Context;
use super::client::{self, Client};
use super::output::table;
use crate::admin::Admin;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::text::listed;
use crate::base::wasm_target;
use crate::registry::Record;
use crate::rules::home::Home;
use crate::rules::settings::{Settings, SettingsFile};
use crate::server::Health;
use crate::services::audit::Audit;
use crate::services::browser;
use crate::services::confine::Confinement;
use crate::services::store::{Condition, lacks_database};

struct Finding {
    name: &'static str,
    /// The main job works without it.
    optional: bool,
    outcome: Result<String>,
}

impl Finding {
    fn needed(name: &'static str, outcome: Result<String>) -> Self {
        Self {
            name,
            optional: false,
            outcome,
        }
    }

    fn optional(name: &'static str, outcome: Result<String>) -> Self {
        Self {
            name,
            optional: true,
            outcome,
        }
    }

    fn row(&self) -> Vec<String> {
        let (result, detail) = match &self.outcome {
            Ok(detail) => ("ok", detail.clone()),
            Err(failure) if self.optional => ("note", failure.to_string()),
            Err(failure) => ("FAIL", failure.to_string()),
        };
        vec![result.to_owned(), self.name.to_owned(), detail]
    }
}

/// It fails if something that the server needs is missing.
pub(super) async fn run(context: &Context) -> ExitCode {
    let findings = if names_another_server(context) {
        check_server_alone(context).await
    } else {
        check_this_machine(context).await
    };
    let rows: Vec<Vec<String>> = findings.iter().map(Finding::row).collect();
    let checks: Vec<_> = rows
        .iter()
        .map(|row| json!({"name": row[1], "result": row[0].to_lowercase(), "detail": row[2]}))
        .collect();
    let healthy = findings
        .iter()
        .all(|finding| finding.optional || finding.outcome.is_ok());
    context.output.result(
        json!({"healthy": healthy, "checks": checks}),
        &table(&[], rows),
        "",
    );
    if healthy {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn names_another_server(context: &Context) -> bool {
    if client::named_server(&context.global).is_none() {
        return false;
    }
    let named = Client::find(context).map(|client| client.url);
    let own = Client::of_home(&context.home).map(|client| client.url);
    own.is_err() || named != own
}

/// This machine's home and programs say nothing about a server elsewhere.
async fn check_server_alone(context: &Context) -> Vec<Finding> {
    let state = health(context).await.and_then(|health| server(&health));
    let rest =
        "not checked; run doctor on the server's machine, without --server and CHAMBERLAIN_URL";
    vec![
        Finding::needed("server", state),
        Finding::optional("its home", Err(Failure::failed(rest))),
    ]
}

async fn check_this_machine(context: &Context) -> Vec<Finding> {
    let home = match context.home.create() {
        Ok(home) => home,
        Err(failure) => return vec![Finding::needed("home", Err(failure))],
    };
    let loaded = SettingsFile::open(home.settings()).map(|file| file.current());
    let known = loaded.clone().unwrap_or_default();
    let health = health(context).await;
    let server_state = health.as_ref().map_err(Failure::clone).and_then(server);
    let installations = async { Admin::open(&home).await?.installations().await }.await;
    let records = installations.map(|installations| Record::all(&installations));
    let mut findings = vec![
        Finding::needed("home", Ok(home.path().display().to_string())),
        settings::check(&loaded, records.as_deref().unwrap_or_default()),
        Finding::optional("projects", projects(&known)),
        Finding::needed("database", databases(&home, health.as_ref().ok()).await),
    ];
    // The database's finding says why, if they cannot be read.
    findings.extend(
        records
            .iter()
            .map(|records| Finding::needed("components", components(&home, records))),
    );
    findings.extend(opencode::check(&home, &known).await);
    findings.extend(team::check(&home, &known).await);
    findings.extend([
        Finding::optional("server", server_state),
        Finding::needed("shell sandbox", shell(&known, health.as_ref().ok()).await),
        Finding::optional("git", git()),
        Finding::optional("Chromium", chromium(&known)),
        Finding::optional("Rust target", rust_target()),
    ]);
    findings
}

async fn databases(home: &Home, health: Option<&Health>) -> Result<String> {
    if let Some(health) = health.filter(|_| lacks_database(home)) {
        check_server_database(health)?;
        return Ok("shared, and the server reaches it".to_owned());
    }
    let admin = Admin::open(home).await?;
    admin.store().check_integrity().await?;
    admin.store().check_writable().await?;
    if admin.store().shared().is_none() {
        Audit::check_integrity(&home.audit())?;
    }
    match health {
        Some(health) => check_server_database(health)?,
        // A server that runs has its key, even if this command does not.
        None => _ = admin.store().sealing_key().await?,
    }
    Ok("sound".to_owned())
}

fn check_server_database(health: &Health) -> Result<()> {
    let problem = match health.database {
        Condition::Ok => return Ok(()),
        Condition::Unreachable => "the server cannot reach its database; its log says why",
        Condition::Unwritable => "the server cannot write to its database; free some disk space",
        Condition::Damaged => "the server found its database damaged; its log names the fix",
    };
    Err(Failure::failed(problem))
}

fn projects(settings: &Settings) -> Result<String> {
    let missing: Vec<_> = settings
        .projects
        .iter()
        .filter(|project| !project.path.is_dir())
        .map(|project| project.path.display())
        .collect();
    let count = settings.projects.iter().count();
    if count == 0 {
        return Err(Failure::failed(
            "none; add one with `chamberlain project add DIR`",
        ));
    }
    if !missing.is_empty() {
        return Err(Failure::failed(format!(
            "missing: {}; restore the folder, or `chamberlain project remove` it",
            listed(missing)
        )));
    }
    Ok(count.to_string())
}

fn components(home: &Home, records: &[(String, Result<Record>)]) -> Result<String> {
    let damaged: Vec<_> = records
        .iter()
        .filter(|(_, record)| !record.as_ref().is_ok_and(|record| record.is_intact(home)))
        .map(|(name, _)| name)
        .collect();
    if damaged.is_empty() {
        return Ok(listed(records.iter().map(|(name, _)| name)));
    }
    Err(Failure::failed(format!(
        "damaged: {}; install it again with `chamberlain component add`",
        listed(damaged)
    )))
}

async fn health(context: &Context) -> Result<Health> {
    let client = Client::find(context)?;
    let request = client
        .http
        .get(client.address("/health"))
        .timeout(std::time::Duration::from_secs(10));
    let response = request.send().await.doing("reach the server")?;
    response.json().await.doing("reach the server")
}

fn server(health: &Health) -> Result<String> {
    check_server_database(health)?;
    if !health.ready {
        return Err(Failure::failed(
            "it runs and is not ready; its log says why",
        ));
    }
    if health.version != env!("CARGO_PKG_VERSION") {
        return Err(Failure::failed(format!(
            "it runs version {}; restart it",
            health.version
        )));
    }
    Ok("ready".to_owned())
}

async fn shell(settings: &Settings, health: Option<&Health>) -> Result<String> {
    let enabled = settings.shell_sandbox.enabled;
    let reported = health.map(|health| health.sandbox.shell.as_str());
    match (enabled, reported) {
        (_, Some("confined")) => Ok("confined".to_owned()),
        (false, _) if cfg!(target_os = "linux") => {
            Ok("off: an agent's shell has this user's full access".to_owned())
        }
        (false, _) => Ok("unavailable on this platform".to_owned()),
        (true, Some(_)) => Err(Failure::failed(
            "enabled, and not in force yet; run `chamberlain opencode restart`",
        )),
        (true, None) => {
            let trial = tempfile::tempdir().doing("make a temporary folder")?;
            Confinement::set_up(&Home::at(trial.path())?, settings)
                .await
                .map(|_| "enabled, and it works here".to_owned())
        }
    }
}

fn git() -> Result<String> {
    let path =
        which::which("git").map_err(|_| Failure::failed("worktrees need it; install git"))?;
    Ok(path.display().to_string())
}

fn rust_target() -> Result<String> {
    let Some(target) = wasm_target::installed() else {
        return Err(Failure::failed(format!(
            "only for writing components: {}",
            wasm_target::MISSING
        )));
    };
    Ok(target.triple.to_owned())
}

fn chromium(settings: &Settings) -> Result<String> {
    match &settings.browser.devtools_url {
        Some(_) => Ok("remote, by browser.devtoolsUrl".to_owned()),
        None => browser::find(&settings.browser).map(|path| path.display().to_string()),
    }
}
