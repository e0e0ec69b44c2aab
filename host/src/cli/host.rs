//! `chamberlain host`: lists, drains and removes the hosts that share a database.

use serde_json::json;

use super::help::example;
use super::output::table_or;
use super::{Context, prompt};
use crate::admin::hosts::{HostInfo, ListHosts, RemoveHost, SetDraining};
use crate::base::failure::Result;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List the hosts, their load, and where their settings and model files differ
    #[command(after_help = example("host list"))]
    List,
    /// Have a host take no new work. It goes on serving its sessions and users
    #[command(after_help = example("host drain web-1-4f1c9a"))]
    Drain(Named),
    /// Have a drained host take new work again
    #[command(after_help = example("host resume web-1-4f1c9a"))]
    Resume(Named),
    /// Give up a host that is lost, with its sessions. Its users begin anew on another
    #[command(after_help = example("host remove web-1-4f1c9a"))]
    Remove {
        #[command(flatten)]
        host: Named,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub(super) struct Named {
    /// The host's name, from `host list`
    name: String,
}

pub(super) async fn run(context: &Context, command: Command) -> Result<()> {
    let set_draining = |name, draining| context.change(SetDraining { name, draining });
    match command {
        Command::List => list(context).await,
        Command::Drain(Named { name }) => set_draining(name, true).await,
        Command::Resume(Named { name }) => set_draining(name, false).await,
        Command::Remove {
            host: Named { name },
            yes,
        } => {
            if !yes {
                let question =
                    format!("Give up {name}, with its sessions and its users' workspaces?");
                prompt::confirm(&question, "nothing is removed")?;
            }
            context.change(RemoveHost { name }).await
        }
    }
}

async fn list(context: &Context) -> Result<()> {
    let hosts = context.administer(ListHosts {}).await?.hosts;
    let header = [
        "NAME",
        "STATE",
        "URL",
        "VERSION",
        "USERS",
        "RUNTIMES",
        "CALLS",
        "DIFFERS IN",
    ];
    let none = "No host shares a database. A server joins one with CHAMBERLAIN_DATABASE_URL.";
    let human = table_or(none, &header, hosts.iter().map(row));
    let names: Vec<&str> = hosts.iter().map(|host| host.name.as_str()).collect();
    context
        .output
        .result(json!({"hosts": hosts}), &human, &names.join("\n"));
    Ok(())
}

fn row(host: &HostInfo) -> Vec<String> {
    vec![
        host.name.clone(),
        json!(host.state).as_str().unwrap_or_default().to_owned(),
        host.url.clone(),
        host.version.clone(),
        host.users.to_string(),
        host.runtimes.to_string(),
        host.calls.to_string(),
        host.differs.join(", "),
    ]
}
