//! The command line. Operator commands are fixed; every other command comes from a manifest.

mod action;
mod admin;
mod ask;
mod attachments;
mod audit;
mod author;
mod backup;
mod client;
mod commands;
mod component;
mod connector;
mod console;
mod doctor;
mod early;
mod families;
mod flags;
mod follow;
mod help;
mod hook;
mod host;
mod import;
mod install;
mod local;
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
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{ArgMatches, FromArgMatches};

use self::commands::{Command, command_tree};
use self::output::Output;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::process_memory;
use crate::registry::describe;
use crate::rules::home::Home;
use crate::rules::private_variables;
use crate::sandbox::compiler;
use crate::services::backup::user_database;
use crate::services::runtimes::bridge;
use crate::services::{confine, guard};

/// Idle threads take work in turns, so with tokio's 10 s the server's own chores keep all alive.
const THREAD_KEEP_ALIVE: Duration = Duration::from_millis(800);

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
        process_memory::keep_heap_small();
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    builder
        .max_blocking_threads(64)
        .thread_keep_alive(THREAD_KEEP_ALIVE)
        .enable_all();
    let runtime = match builder.build().doing("start the runtime") {
        Ok(runtime) => runtime,
        Err(failure) => return output.fail(&failure),
    };
    let code = runtime
        .block_on(run(&arguments, early, &words, None))
        .unwrap_or_else(|failure| output.fail(&failure));
    if prompt::has_unread_lines() {
        output.warn("each value is one line of stdin, and the further lines were not used");
    }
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
    let is_fixed = commands::is_fixed(word, next);
    let may_use_login = !is_fixed || ["call", "console", "mcp"].contains(&word.as_str());
    if may_use_login && let Err(failure) = login::renew(&context.home).await {
        context
            .output
            .warn(&format!("the login was not renewed: {failure}"));
    }
    let families = context.families_for(arguments, word, next).await?;
    let is_family = families.iter().any(|family| *family.name == **word);
    if !is_fixed && !is_family && context.is_disabled(word).await {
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
    commands::run(&context, command, &families).await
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

fn from_matches<T: FromArgMatches>(matches: &ArgMatches) -> Result<T> {
    T::from_arg_matches(matches).map_err(|error| Failure::invalid(error.to_string()))
}

impl Context {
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

/// Trimmed. One that is blank counts as unset.
fn env_var(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_owned();
    (!value.is_empty()).then_some(value)
}
