//! The command line. Operator commands are fixed; every other command comes from a manifest.

mod action;
mod admin;
mod ask;
mod attachments;
mod audit;
mod author;
mod backup;
mod client;
mod component;
mod connector;
mod console;
mod doctor;
mod early;
mod flags;
mod follow;
mod help;
mod hook;
mod host;
mod import;
mod install;
mod login;
mod logs;
mod mcp;
mod opencode;
mod output;
mod project;
mod prompt;
mod reference;
mod serve;
mod setup;
mod store;
mod token;
mod traces;
mod twins;
mod user;
mod view;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::client::Client;
use self::help::example;
use self::output::Output;
use self::twins::SHARED_COMMAND;
use crate::admin::Admin;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::names::is_name;
use crate::registry::describe;
use crate::registry::{Installations, Record};
use crate::rules::home::Home;
use crate::rules::manifest::{Commands, LATER_COMMANDS};
use crate::rules::private_variables::{self, database_url};
use crate::sandbox::compiler;
use crate::services::backup::user_database;
use crate::services::runtimes::bridge;

use crate::services::confine;
use crate::services::guard;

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
enum OperatorCommand {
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

/// What every command has.
struct Context {
    home: Home,
    global: Global,
    output: Output,
    /// The user in whose place the operator acts.
    visited: Option<String>,
}

/// Runs the `chamberlain` command with the process's arguments. Call it before any thread is started.
pub fn main() -> ExitCode {
    #[expect(
        unsafe_code,
        reason = "the environment has no safe way to remove a variable"
    )]
    // SAFETY: this is the first thing that the program does.
    unsafe {
        private_variables::take_from_environment();
    }
    let arguments: Vec<OsString> = std::env::args_os().collect();
    match arguments.get(1).and_then(|first| first.to_str()) {
        Some(guard::COMMAND) => return guard::run(&arguments[2..]),
        Some(guard::DUPLEX_COMMAND) => return guard::run_duplex(&arguments[2..]),
        Some(confine::COMMAND) => return confine::run(&arguments[2..]),
        Some(bridge::COMMAND) => return bridge::run(&arguments[2..]),
        Some(user_database::COMMAND) => return user_database::run(&arguments[2..]),
        Some(compiler::COMMAND) => return compiler::run(&arguments[2..]),
        Some(describe::COMMAND) => return describe::run(&arguments[2..]),
        _ => {}
    }
    let (early, words) = early::parse_global_options(&arguments);
    let output = Output::new(&early);
    // Only the server needs more threads, and they would slow every other command's start.
    let mut builder = if words[0] == "serve" {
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
        .block_on(run(&arguments, early, &words, None))
        .unwrap_or_else(|failure| output.fail(&failure));
    // A read of stdin or a compilation may still be under way.
    runtime.shutdown_background();
    code
}

async fn run(
    arguments: &[OsString],
    early: Global,
    [word, next]: &[String; 2],
    visited: Option<String>,
) -> Result<ExitCode> {
    let mut context = Context {
        home: Home::locate()?,
        output: Output::new(&early),
        global: early,
        visited,
    };
    let is_version = arguments
        .get(1)
        .is_some_and(|first| first == "--version" || first == "-V");
    // Release 1.0.0 let a family be named `admin`. It keeps every command but the operator's.
    let is_fixed = match word.as_str() {
        "admin" => OperatorCommand::has_subcommand(next),
        SHARED_COMMAND => connector::Command::has_subcommand(next),
        word => Command::has_subcommand(word),
    };
    let needs_families = !(is_version || is_fixed)
        || ["completions", "reference"].contains(&word.as_str())
        || twins::may_mean_family(word, next)
        || word == SHARED_COMMAND
        || word != "admin" && LATER_COMMANDS.contains(&word.as_str());
    if (!is_fixed || ["call", "console", "mcp"].contains(&word.as_str()))
        && let Err(failure) = login::renew(&context.home).await
    {
        context
            .output
            .remark(&format!("warning: the login was not renewed: {failure}"));
    }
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
    if !families.iter().any(|family| *family.name == **word)
        && !is_fixed
        && context.is_disabled(word).await
    {
        return Err(Failure::invalid(format!(
            "the component {word} is disabled; run `chamberlain component enable {word}`"
        )));
    }
    let mut arguments = arguments.to_vec();
    twins::redirect(&mut arguments, &families, word, next);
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
        && !twins::is_operators_part(family, matches)
    {
        return action::run(&context, family, matches).await;
    }
    let command = from_matches(&matches)?;
    if context.visited.is_some() && !matches!(command, Command::Call(_)) {
        return Err(Failure::invalid(
            "`user as` takes an action's command, such as `session list`",
        ));
    }
    match command {
        Command::Login(arguments) => login::run(&context, arguments).await?,
        Command::Logout => login::log_out(&context)?,
        Command::Serve(arguments) => serve::run(&context, arguments).await?,
        Command::Call(arguments) => return action::call(&context, arguments).await,
        Command::Operator(command) | Command::Admin(command) => {
            return run_operators(&context, command).await;
        }
        Command::Console => console::run(&context).await?,
        Command::Mcp => mcp::run(&context).await?,
        Command::Attach(arguments) => opencode::attach(&context, arguments).await?,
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

/// Runs the command of those words in a user's place, with this one's common options.
async fn visit(context: &Context, user: String, words: Vec<OsString>) -> Result<ExitCode> {
    let Global { json, quiet, .. } = context.global;
    let server = client::named_server(&context.global);
    let mut arguments = vec![OsString::from("chamberlain")];
    arguments.extend(json.then(|| "--json".into()));
    arguments.extend(quiet.then(|| "--quiet".into()));
    arguments.extend(server.map(|url| format!("--server={url}").into()));
    arguments.extend(words);
    let (early, first_words) = early::parse_global_options(&arguments);
    run(&arguments, early, &first_words, Some(user)).await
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

/// A family that has a fixed command's name, which it had first, takes that command's place.
/// Only `connector` is both.
fn command_tree(families: &[Commands]) -> clap::Command {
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
        Ok(Record::sound(&self.installations().await?)
            .into_iter()
            .filter(|record| !record.installation.disabled)
            .map(|record| record.manifest.commands.clone())
            .collect())
    }

    /// As the home has them. Looking makes no home.
    async fn installations(&self) -> Result<Installations> {
        if self.home.shares_store() {
            // Help and backups also work while the database is away.
            let read = async {
                crate::services::store::open(&self.home)
                    .await?
                    .configuration()
                    .await
            };
            return Ok(read.await.unwrap_or_default().installations);
        }
        if !self.home.database().exists() || database_url().is_some() {
            return Ok(Installations::new());
        }
        Admin::open(&self.home).await?.installations().await
    }

    async fn is_disabled(&self, word: &str) -> bool {
        if !is_name(word) || client::named_server(&self.global).is_some() {
            return false;
        }
        let installations = self.installations().await.unwrap_or_default();
        Record::named(&installations, word).is_ok_and(|record| record.installation.disabled)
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
    std::path::absolute(crate::rules::settings::expand_home(path))
        .map_err(|error| Failure::invalid(format!("{}: {error}", path.display())))
}
