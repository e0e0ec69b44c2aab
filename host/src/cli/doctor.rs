//! `chamberlain doctor`.

use std::process::ExitCode;

use serde_json::json;

use super::Context;
use super::client::Client;
use super::output::table;
use crate::confine::Confinement;
use crate::failure::{Doing, Failure, Result};
use crate::home::Home;
use crate::opencode::{self, Source, Version};
use crate::registry::{Admin, Record};
use crate::server::Health;
use crate::settings::{Settings, SettingsFile};
use crate::text::listed;
use crate::{browser, wasm_target};

struct Finding {
    name: &'static str,
    /// The main job works without it.
    optional: bool,
    outcome: Result<String>,
}

/// It fails if something that the server needs is missing.
pub(super) async fn run(context: &Context) -> ExitCode {
    let home = context.home.create();
    let settings = home
        .clone()
        .and_then(|home| SettingsFile::open(home.settings()))
        .map(|file| file.current());
    let known = settings.clone().unwrap_or_default();
    let health = health(context).await;
    let needed = |name, outcome| Finding {
        name,
        optional: false,
        outcome,
    };
    let optional = |name, outcome| Finding {
        name,
        optional: true,
        outcome,
    };
    let findings = [
        needed(
            "home",
            home.clone().map(|home| home.path().display().to_string()),
        ),
        needed("settings", settings.map(|_| "valid".to_owned())),
        optional("projects", projects(&known)),
        needed("components", home.and_then(|home| components(&home))),
        needed("OpenCode", opencode().await),
        optional(
            "server",
            health.as_ref().map_err(Failure::clone).and_then(server),
        ),
        needed("shell sandbox", shell(&known, health.as_ref().ok()).await),
        optional(
            "git",
            which::which("git")
                .map(|path| path.display().to_string())
                .map_err(|_| Failure::failed("worktrees need it; install git")),
        ),
        optional("Chromium", chromium(&known)),
        optional(
            "Rust target",
            wasm_target::installed()
                .map(|target| target.triple.to_owned())
                .ok_or_else(|| {
                    Failure::failed(format!(
                        "only for writing components: {}",
                        wasm_target::MISSING
                    ))
                }),
        ),
    ];
    let row = |finding: &Finding| match &finding.outcome {
        Ok(detail) => vec!["ok".to_owned(), finding.name.to_owned(), detail.clone()],
        Err(failure) => vec![
            if finding.optional { "note" } else { "FAIL" }.to_owned(),
            finding.name.to_owned(),
            failure.message.clone(),
        ],
    };
    let rows: Vec<Vec<String>> = findings.iter().map(row).collect();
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

fn projects(settings: &Settings) -> Result<String> {
    let missing: Vec<_> = settings
        .projects
        .iter()
        .filter(|project| !project.path.is_dir())
        .map(|project| project.path.display())
        .collect();
    match settings.projects.iter().count() {
        0 => Err(Failure::failed(
            "none; add one with `chamberlain project add DIR`",
        )),
        _ if !missing.is_empty() => Err(Failure::failed(format!(
            "missing: {}; restore the folder, or `chamberlain project remove` it",
            listed(missing)
        ))),
        count => Ok(count.to_string()),
    }
}

fn components(home: &Home) -> Result<String> {
    let records = Record::all(Some(&Admin::open(home)?.store))?;
    let damaged: Vec<_> = records
        .iter()
        .filter(|(_, record)| !record.as_ref().is_ok_and(|record| record.is_whole(home)))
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

async fn opencode() -> Result<String> {
    if let Source::Attached(url) = Source::from_environment()? {
        return Ok(format!(
            "the server attaches to {url}, and agents there get no tools"
        ));
    }
    let binary = opencode::binary()?;
    Ok(format!(
        "{} at {}",
        Version::of_binary(&binary).await?.number,
        binary.display()
    ))
}

async fn health(context: &Context) -> Result<Health> {
    let client = Client::find(context)?;
    let asked = client
        .http
        .get(client.address("/health"))
        .timeout(std::time::Duration::from_secs(10));
    async { asked.send().await?.json().await }
        .await
        .doing("reach the server")
}

fn server(health: &Health) -> Result<String> {
    match health {
        Health { ready: false, .. } => Err(Failure::failed(
            "it runs and is not ready; its log says why",
        )),
        Health { version, .. } if version != env!("CARGO_PKG_VERSION") => Err(Failure::failed(
            format!("it runs version {version}; restart it"),
        )),
        _ => Ok("ready".to_owned()),
    }
}

async fn shell(settings: &Settings, health: Option<&Health>) -> Result<String> {
    match (
        settings.shell_sandbox.enabled,
        health.map(|health| health.sandbox.shell.as_str()),
    ) {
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

fn chromium(settings: &Settings) -> Result<String> {
    match &settings.browser.devtools_url {
        Some(_) => Ok("remote, by browser.devtoolsUrl".to_owned()),
        None => browser::find(&settings.browser).map(|path| path.display().to_string()),
    }
}
