//! The command line. Operator commands are fixed; every other command comes from a manifest.

mod action;
mod audit;
mod author;
mod client;
mod component;
mod consent;
mod doctor;
mod early;
mod flags;
mod import;
mod install;
mod mcp;
mod opencode;
mod output;
mod project;
mod reference;
mod serve;
mod token;
mod view;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::client::Client;
use self::output::Output;
use crate::failure::{Doing, Failure, Result};
use crate::home::Home;
use crate::manifest::Commands;
use crate::names::is_name;
use crate::registry::{Admin, Record};
use crate::sandbox::compiler;
use crate::store::Store;
use crate::{confine, guard};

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

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Common options", next_display_order = 900)]
struct Global {
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
    /// Print only ids and answers
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Another server's URL, with its token in CHAMBERLAIN_TOKEN
    /// [default: CHAMBERLAIN_URL, else the home's server]
    #[arg(long, global = true, value_name = "URL")]
    server: Option<String>,
    /// The server's port on 127.0.0.1; for `serve`, the port to listen on [default there: 3000]
    #[arg(short, long, global = true)]
    port: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server, and OpenCode with it
    Serve(serve::Arguments),
    /// Call any action with JSON input
    Call(action::CallArguments),
    /// Register and unregister project folders
    #[command(subcommand)]
    Project(project::Command),
    /// Write, install and govern components
    #[command(subcommand)]
    Component(component::Command),
    /// Make limited credentials for MCP clients and scripts
    #[command(subcommand)]
    Token(token::Command),
    /// List calls, denials and changes of grants
    Audit(audit::Arguments),
    /// Offer the actions to an MCP client on stdin and stdout
    Mcp,
    /// Open OpenCode's terminal UI on the managed OpenCode
    Attach(opencode::Attach),
    /// Control the managed OpenCode
    #[command(subcommand)]
    Opencode(opencode::Command),
    /// Bring over projects, preferences, tasks and memories
    #[command(subcommand)]
    Import(import::Command),
    /// Say what is missing and how to fix it
    Doctor,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the reference of the installed actions, as Markdown
    Reference,
}

/// What every command has.
struct Context {
    home: Home,
    global: Global,
    output: Output,
}

/// Runs the `chamberlain` command with the process's arguments.
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    match arguments.get(1).and_then(|first| first.to_str()) {
        Some(guard::COMMAND) => return guard::run(&arguments[2..]),
        Some(confine::COMMAND) => return confine::run(&arguments[2..]),
        Some(compiler::COMMAND) => return compiler::run(&arguments[2..]),
        _ => {}
    }
    let (early, word) = early::parse_global_options(&arguments);
    let output = Output::new(&early);
    // Only the server needs more threads, and they would slow every other command's start.
    let mut builder = if word == "serve" {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    builder.max_blocking_threads(64).enable_all();
    let runtime = match builder.build().doing("start the runtime") {
        Ok(runtime) => runtime,
        Err(failure) => return output.fail(&failure),
    };
    let code = runtime
        .block_on(run(&arguments, early, &word))
        .unwrap_or_else(|failure| output.fail(&failure));
    // A read of stdin or a compilation may still be under way.
    runtime.shutdown_background();
    code
}

async fn run(arguments: &[OsString], early: Global, word: &str) -> Result<ExitCode> {
    let mut context = Context {
        home: Home::locate()?,
        output: Output::new(&early),
        global: early,
    };
    let is_version = arguments
        .get(1)
        .is_some_and(|first| first == "--version" || first == "-V");
    let needs_families = !(is_version || Command::has_subcommand(word))
        || ["completions", "reference"].contains(&word);
    let mut families = if needs_families {
        context.families(word).await?
    } else {
        Vec::new()
    };
    // In `--wait --server URL`, only the family's own flags tell that `--wait` takes no value.
    if needs_families
        && let Some(global) = named_in_full(&families, arguments)
        && (global.server != context.global.server || global.port != context.global.port)
    {
        context.global = global;
        families = context.families(word).await?;
    }
    if !families.iter().any(|family| &*family.name == word) && context.is_disabled(word) {
        return Err(Failure::invalid(format!(
            "the component {word} is disabled; run `chamberlain component enable {word}`"
        )));
    }
    let matches = match command_tree(&families).try_get_matches_from(arguments) {
        Ok(matches) => matches,
        Err(error) => return Ok(context.usage(&error)),
    };
    let global = from_matches::<Global>(&matches)?;
    let context = Context {
        output: Output::new(&global),
        global,
        ..context
    };
    if let Some((name, matches)) = matches.subcommand()
        && let Some(family) = families.iter().find(|family| &*family.name == name)
    {
        return action::run(&context, family, matches).await;
    }
    match from_matches(&matches)? {
        Command::Serve(arguments) => serve::run(&context, arguments).await?,
        Command::Call(arguments) => return action::call(&context, arguments).await,
        Command::Project(command) => project::run(&context, command).await?,
        Command::Component(command) => component::run(&context, command).await?,
        Command::Token(command) => token::run(&context, command).await?,
        Command::Audit(arguments) => audit::run(&context, arguments).await?,
        Command::Mcp => mcp::run(&context).await?,
        Command::Attach(arguments) => opencode::attach(&context, arguments).await?,
        Command::Opencode(command) => opencode::run(&context, command).await?,
        Command::Import(command) => import::run(&context, command).await?,
        Command::Doctor => return Ok(doctor::run(&context).await),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut command_tree(&families),
                "chamberlain",
                &mut script,
            );
            output::print(&String::from_utf8_lossy(&script));
        }
        Command::Reference => output::print(&reference::render(&families)),
    }
    Ok(ExitCode::SUCCESS)
}

/// The common options by a full parse. None if no word can name a server, or the parse fails.
fn named_in_full(families: &[Commands], arguments: &[OsString]) -> Option<Global> {
    let mut words = arguments.iter().map(|word| word.to_string_lossy());
    if !words.any(|word| {
        ["--server", "--port", "-p"]
            .iter()
            .any(|flag| word.starts_with(flag))
    }) {
        return None;
    }
    let matches = command_tree(families)
        .try_get_matches_from(arguments)
        .ok()?;
    from_matches(&matches).ok()
}

fn command_tree(families: &[Commands]) -> clap::Command {
    Cli::command().subcommands(families.iter().map(flags::family_command))
}

fn from_matches<T: FromArgMatches>(matches: &ArgMatches) -> Result<T> {
    T::from_arg_matches(matches).map_err(|error| Failure::invalid(error.to_string()))
}

impl Context {
    /// From the server. Without one, from the home, so that help still works.
    async fn families(&self, word: &str) -> Result<Vec<Commands>> {
        let query = if is_name(word) { word } else { "" };
        let route = format!("/api/commands?{query}");
        if let Ok(client) = Client::find(self)
            && let Ok(families) = client.get::<Vec<Commands>>(&route).await
        {
            return Ok(families);
        }
        let database = self.home.database();
        let store = if database.exists() {
            Some(Store::open(&database)?)
        } else {
            None
        };
        let records = Record::all(store.as_ref())?
            .into_iter()
            .filter_map(|(_, record)| record.ok());
        Ok(records
            .filter(|record| !record.installation.disabled)
            .map(|record| record.manifest.commands.clone())
            .collect())
    }

    fn is_disabled(&self, word: &str) -> bool {
        let may_be_local_family = is_name(word)
            && !Command::has_subcommand(word)
            && client::named_server(&self.global).is_none()
            && self.home.database().exists();
        may_be_local_family
            && Admin::open(&self.home)
                .and_then(|admin| admin.record(word))
                .is_ok_and(|record| record.installation.disabled)
    }

    /// The home, for a command that changes or reads it directly.
    fn local_home(&self) -> Result<Home> {
        if client::named_server(&self.global).is_some() {
            return Err(Failure::invalid(
                "this command works on the local home; run it on the server's machine, \
                 without --server and CHAMBERLAIN_URL",
            ));
        }
        self.home.create()
    }

    /// Has a running server take up a change now. It would by itself within a second or two.
    async fn announce_change(&self) {
        let Ok(client) = Client::of_home(&self.home) else {
            return;
        };
        if let Err(failure) = client
            .post::<serde::de::IgnoredAny>("/api/components/reload")
            .await
        {
            self.output.remark(&format!(
                "The change is saved, but the server has not confirmed it: {failure}"
            ));
        }
    }

    fn usage(&self, error: &clap::Error) -> ExitCode {
        if self.global.json && error.use_stderr() {
            let rendered = error.render().to_string();
            let message = rendered.trim().trim_start_matches("error: ");
            self.output.fail(&Failure::invalid(message));
        } else {
            _ = error.print();
        }
        // OpenChamber's scripts expect 1 for an unknown flag.
        if error.kind() == ErrorKind::UnknownArgument {
            return ExitCode::from(1);
        }
        ExitCode::from(error.exit_code() as u8)
    }
}

/// Absolute, from the working directory.
fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(crate::settings::expand_home(path))
        .map_err(|error| Failure::invalid(format!("{}: {error}", path.display())))
}
