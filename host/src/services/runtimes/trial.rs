//! Proves, with a runtime that belongs to nobody, that users can be served. It leaves nothing behind.

use std::path::Path;
use std::sync::Arc;

use super::Parts;
use super::launcher::{Launcher, SHELL};
use crate::base::contract::catalog::{Agent, Model};
use crate::base::failure::{Doing, Failure, Result, blocking};
use crate::base::secret::Secret;
use crate::base::text::one_line;
use crate::rules::policy::{UserRef, WORKSPACES};
use crate::services::confine;
use crate::services::opencode::{Definitions, OpenCode};
use crate::services::workspaces::jail::{self, Jail};

/// It is no user's id, and its folder is deleted afterwards.
const TRIAL: &str = "chamberlain-trial";
const NAMESPACES: [&str; 3] = [
    "/proc/self/ns/mnt",
    "/proc/self/ns/pid",
    "/proc/self/ns/net",
];
/// OpenCode's own tools run them, each with its Debian package.
const PROGRAMS: [(&str, &str); 2] = [("git", "git"), ("rg", "ripgrep")];

/// What the trial runtime offered. All runtimes have the same configuration, so each offers that.
pub(crate) struct Menu {
    pub(crate) models: Vec<Model>,
    pub(crate) agents: Vec<Agent>,
}

pub(super) async fn run(parts: &Parts, launcher: &Arc<Launcher>) -> Result<Menu> {
    let workspaces = parts.workspaces.clone();
    let settings = parts.settings.current();
    blocking(move || workspaces.prepare_root(&settings)).await?;

    let outcome = async {
        let workspace = parts.workspaces.create(TRIAL, None).await?;
        let jail = launcher.jail(parts, TRIAL).await?;
        check_jail(&jail, parts.home.path()).await?;
        check_shell(&jail, &workspace.id).await?;
        check_runtime(parts, launcher).await
    };
    let outcome = outcome.await;
    let purged = parts.workspaces.purge(TRIAL).await;
    outcome.and_then(|menu| purged.map(|()| menu))
}

async fn check_jail(jail: &Jail, home: &Path) -> Result<()> {
    let printed = jail::run(jail.command("readlink").args(NAMESPACES)).await?;
    let theirs = printed.map_err(|complaint| {
        Failure::unavailable(format!(
            "the kernel cannot confine a runtime: {}",
            one_line(&complaint)
        ))
        .with_fix("install bubblewrap 0.8 or later, and let it make user namespaces")
    })?;
    for namespace in NAMESPACES {
        let ours = tokio::fs::read_link(namespace)
            .await
            .doing("read the server's namespaces")?;
        if theirs.lines().any(|line| Path::new(line) == ours) {
            return Err(Failure::unavailable(format!(
                "a runtime shares {} with the server",
                ours.display()
            ))
            .with_fix("see that `bwrap` on PATH is bubblewrap"));
        }
    }
    if jail::run(jail.command("test").arg("-e").arg(home.join("token")))
        .await?
        .is_ok()
    {
        return Err(Failure::unavailable("a runtime sees the home")
            .with_fix("move the home out of the system's folders"));
    }
    for (program, package) in PROGRAMS {
        if jail::run(jail.command(program).arg("--version"))
            .await?
            .is_err()
        {
            return Err(Failure::unavailable(format!("a runtime has no `{program}`"))
                .with_fix(format!("install it, as with `apt-get install {package}`, or name its folder in users.read")));
        }
    }
    Ok(())
}

async fn check_shell(jail: &Jail, workspace: &str) -> Result<()> {
    let mut probe = jail.command(SHELL);
    probe
        .arg(confine::PROBE)
        .env(confine::DIRECTORY, Path::new(WORKSPACES).join(workspace));
    jail::run(&mut probe).await?.map(drop).map_err(|complaint| {
        Failure::unavailable(format!(
            "the shell of a runtime is not confined: {}",
            one_line(&complaint)
        ))
    })
}

async fn check_runtime(parts: &Parts, launcher: &Arc<Launcher>) -> Result<Menu> {
    let nobody = UserRef {
        id: TRIAL.to_owned(),
        name: TRIAL.to_owned(),
    };
    let launch = launcher.launch(parts, &nobody, &Secret::random()).await?;
    let opencode = OpenCode::of_user(nobody);
    let confined = opencode.launch_confined(launch).await.map_err(|failure| {
        Failure::unavailable(format!("a runtime does not start: {failure}")).with_fix(
            "OPENCODE_BINARY must be OpenCode's own program, and no script that starts it",
        )
    })?;
    let menu = read_menu(parts, launcher, &opencode).await;
    confined.stop().await;
    menu
}

async fn read_menu(parts: &Parts, launcher: &Launcher, opencode: &OpenCode) -> Result<Menu> {
    let connection = opencode.connection().await?;
    let client = &connection.client;
    let listed = client
        .refresh_tools()
        .await
        .doing("load Chamberlain's plugin in a runtime")?;
    for tool in Definitions::names_in(&parts.home).await? {
        if !listed.contains(&tool) {
            return Err(Failure::failed(format!(
                "a runtime does not list the tool {tool}"
            )));
        }
    }

    let models: Vec<Model> = client
        .models(None)
        .await?
        .into_iter()
        .map(|offered| offered.model)
        .collect();
    for declared in launcher.models.enabled() {
        if !models.iter().any(|model| model.id == declared.id()) {
            return Err(Failure::failed(format!(
                "a runtime does not offer the model {}",
                declared.full_name()
            ))
            .with_fix("correct or disable it in the model file"));
        }
    }
    Ok(Menu {
        models,
        agents: client.agents(None).await?,
    })
}
