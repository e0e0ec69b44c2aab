//! The fixed commands, and the tree that they make together with the families' commands.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use super::help::{self, example};
use super::twins::{self, SHARED_COMMAND};
use super::{
    Context, Global, action, audit, backup, component, connector, console, doctor, flags, hook,
    host, import, login, mcp, opencode, output, project, reference, serve, store, token, user,
};
use crate::base::failure::Result;
use crate::rules::manifest::Commands;

/// Control OpenCode from the command line, scripts and agents
#[derive(Parser)]
#[command(
    name = "chamberlain",
    version,
    arg_required_else_help = true,
    subcommand_required = true
)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run the server, and OpenCode with it
    #[command(after_help = example("serve --project ."))]
    Serve(serve::Arguments),
    /// Open the web console, signed in. With -q, only print its one-time link
    #[command(after_help = example("console"))]
    Console,
    /// Call any action with JSON input
    #[command(after_help = example("call session.list --input '{\"limit\": 3}'"))]
    Call(action::CallArguments),
    #[command(flatten)]
    Operator(OperatorCommand),
    /// The operator's commands, under a name that no component can take from them
    #[command(subcommand)]
    Admin(OperatorCommand),
    /// Offer the actions to an MCP client on stdin and stdout
    #[command(after_help = example("mcp"))]
    Mcp,
    /// Open OpenCode's terminal UI on the managed OpenCode
    #[command(after_help = example("attach ses_4f1c9a7e"))]
    Attach(opencode::Attach),
    /// Sign in to a server, and keep the token for later commands
    #[command(after_help = example("login https://agents.example.com"))]
    Login(login::Arguments),
    /// Forget that token
    #[command(after_help = example("logout"))]
    Logout,
    /// Print completions for a shell
    #[command(after_help = example("completions bash"))]
    Completions {
        /// The shell that is to read them
        shell: clap_complete::Shell,
    },
    /// Print the reference of the installed actions, as Markdown
    #[command(after_help = example("reference"))]
    Reference,
}

#[derive(Subcommand)]
pub(super) enum OperatorCommand {
    /// Register and unregister project folders
    #[command(
        subcommand,
        after_help = "`chamberlain project list` shows those that are registered."
    )]
    Project(project::Command),
    /// Write, install and govern components
    #[command(subcommand)]
    Component(component::Command),
    /// Make limited credentials for MCP clients and scripts
    #[command(subcommand)]
    Token(token::Command),
    /// Add, disable and remove users, and see what they use
    #[command(subcommand)]
    User(user::Command),
    /// Let signed requests, such as a forge's, start work
    #[command(subcommand)]
    Hook(hook::Command),
    /// Add outside MCP servers, and call their tools
    #[command(subcommand)]
    Connector(connector::Command),
    /// List, drain and remove the hosts that share a database
    #[command(subcommand)]
    Host(host::Command),
    /// Move the home's data to PostgreSQL
    #[command(subcommand)]
    Store(store::Command),
    /// List calls, denials and changes of grants
    #[command(after_help = example("audit --since 12h --outcome denied"))]
    Audit(audit::Arguments),
    /// Control the managed OpenCode
    #[command(subcommand)]
    Opencode(opencode::Command),
    /// Bring over projects, preferences, tasks and memories
    #[command(subcommand)]
    Import(import::Command),
    /// Copy the home, OpenCode's sessions and users' workspaces, while the server works
    #[command(after_help = example("backup /var/backups/chamberlain/monday.tar.gz"))]
    Backup(backup::Backup),
    /// Fill an empty home from a backup
    #[command(after_help = example("restore /var/backups/chamberlain/monday.tar.gz"))]
    Restore(backup::Restore),
    /// Say what is missing and how to fix it
    #[command(after_help = example("doctor"))]
    Doctor,
}

/// Whether the first two words of a command line name a fixed command.
pub(super) fn is_fixed(word: &str, next: &str) -> bool {
    match word {
        // Release 1.0.0 let a family be named `admin`. It keeps every command but the operator's.
        "admin" => OperatorCommand::has_subcommand(next),
        SHARED_COMMAND => connector::Command::has_subcommand(next),
        _ => Command::has_subcommand(word),
    }
}

/// A family that has a fixed command's name, which it had first, takes that command's place.
/// Only `connector` is both.
pub(super) fn command_tree(families: &[Commands]) -> clap::Command {
    let tree = families.iter().fold(Cli::command(), |tree, family| {
        let command = flags::family_command(family);
        if &*family.name == SHARED_COMMAND {
            return tree.mut_subcommand(SHARED_COMMAND, |fixed| twins::merged(command, &fixed));
        }
        if Command::has_subcommand(&family.name) {
            return tree.mut_subcommand(&*family.name, |_| command);
        }
        tree.subcommand(command)
    });
    help::grouped(tree, families)
}

pub(super) async fn run(
    context: &Context,
    command: Command,
    families: &[Commands],
) -> Result<ExitCode> {
    match command {
        Command::Login(arguments) => login::run(context, arguments).await?,
        Command::Logout => login::log_out(context)?,
        Command::Serve(arguments) => serve::run(context, arguments).await?,
        Command::Call(arguments) => return action::call(context, arguments).await,
        Command::Operator(command) | Command::Admin(command) => {
            return run_operators(context, command).await;
        }
        Command::Console => console::run(context).await?,
        Command::Mcp => mcp::run(context).await?,
        Command::Attach(arguments) => opencode::attach(context, arguments).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut command_tree(families),
                "chamberlain",
                &mut script,
            );
            output::print(&String::from_utf8_lossy(&script));
        }
        Command::Reference => output::print(&reference::render(families)),
    }
    Ok(ExitCode::SUCCESS)
}

async fn run_operators(context: &Context, command: OperatorCommand) -> Result<ExitCode> {
    match command {
        OperatorCommand::Project(command) => project::run(context, command).await?,
        OperatorCommand::Component(command) => component::run(context, command).await?,
        OperatorCommand::Token(command) => token::run(context, command).await?,
        OperatorCommand::User(command) => return user::run(context, command).await,
        OperatorCommand::Hook(command) => hook::run(context, command).await?,
        OperatorCommand::Connector(command) => connector::run(context, command).await?,
        OperatorCommand::Host(command) => host::run(context, command).await?,
        OperatorCommand::Store(command) => store::run(context, command).await?,
        OperatorCommand::Audit(arguments) => audit::run(context, arguments).await?,
        OperatorCommand::Opencode(command) => opencode::run(context, command).await?,
        OperatorCommand::Import(command) => import::run(context, command).await?,
        OperatorCommand::Backup(arguments) => backup::back_up(context, arguments).await?,
        OperatorCommand::Restore(arguments) => backup::restore(context, arguments).await?,
        OperatorCommand::Doctor => return Ok(doctor::run(context).await),
    }
    Ok(ExitCode::SUCCESS)
}
