//! Runs an action on the server, and shows its result.

use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::ArgMatches;
use indicatif::ProgressBar;
use reqwest::Method;
use serde_json::{Map, Value};

use super::client::{Client, named_server};
use super::flags::{self, Chosen};
use super::follow::{Ending, follow};
use super::local::LocalRegistry;
use super::output::{self, Output};
use super::{Context, attachments, view};
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::text::{listed, one_line, printable, shorten};
use crate::capabilities::Progress;
use crate::registry::UNAVAILABLE_HOSTS;
use crate::rules::home::MODELS_VARIABLE;
use crate::rules::manifest::{Action, Commands, View};
use crate::server::{ATTACHMENTS_HEADER, CALL_KEY_HEADER};

/// Most calls are over before the first look.
const POLL_INTERVAL: Duration = Duration::from_millis(400);
/// After Ctrl-C, how long to wait to hear what the call left behind.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(super) struct CallArguments {
    /// The action's full name, as FAMILY.ACTION
    name: String,
    /// A JSON object; - reads it from stdin
    #[arg(long, default_value = "{}")]
    input: String,
    /// Print its events as they come. With --json, one a line
    #[arg(long)]
    follow: bool,
}

fn parse_input(input: &str) -> Result<Value> {
    let json = if input == "-" {
        flags::read_text(Path::new(input))?
    } else {
        input.to_owned()
    };
    serde_json::from_str(&json)
        .map_err(|error| Failure::invalid(format!("--input must be a JSON object: {error}")))
}

/// For a command that adds to the input or stores it, and so cannot leave the check to the registry.
pub(super) fn parse_input_object(input: &str) -> Result<Map<String, Value>> {
    match parse_input(input)? {
        Value::Object(members) => Ok(members),
        _ => Err(Failure::invalid("--input must be a JSON object")),
    }
}

pub(super) async fn call(context: &Context, arguments: CallArguments) -> Result<ExitCode> {
    let input = parse_input(&arguments.input)?;
    perform(
        context,
        &arguments.name,
        input,
        arguments.follow,
        None,
        None,
    )
    .await
}

pub(super) async fn run(
    context: &Context,
    family: &Commands,
    matches: &ArgMatches,
) -> Result<ExitCode> {
    let Chosen {
        action,
        input,
        follows,
        save_to,
    } = flags::chosen(family, matches)?;
    perform(
        context,
        &family.full_name(action),
        input.into(),
        follows,
        Some(action),
        save_to.as_deref(),
    )
    .await
}

async fn perform(
    context: &Context,
    name: &str,
    input: Value,
    follows: bool,
    declared: Option<&Action>,
    save_to: Option<&Path>,
) -> Result<ExitCode> {
    let outcome = if follows {
        match follow(&Client::find(context)?, context.output, name, input).await {
            Ending::Outcome(outcome) => outcome,
            Ending::Printed(code) => return Ok(code),
        }
    } else if declared.is_some_and(|action| runs_here(context, action)) {
        invoke_here(context, name, input).await
    } else {
        invoke(context, name, input, save_to).await
    };
    show(context.output, declared, outcome, save_to)?;
    Ok(ExitCode::SUCCESS)
}

/// With no view, a person sees the JSON.
pub(super) fn show(
    output: Output,
    action: Option<&Action>,
    outcome: Result<Value>,
    save_to: Option<&Path>,
) -> Result<()> {
    let views = action.map_or(&[][..], |action| &action.show[..]);
    let quiet = action.map_or(&[][..], |action| &action.quiet[..]);
    if output == Output::Human
        && let Err(failure) = &outcome
    {
        show_failure_tables(views, failure);
    }
    let mut result = outcome?;
    if let Some(names) = result[UNAVAILABLE_HOSTS].as_array() {
        let names = listed(names.iter().filter_map(Value::as_str));
        output.warn(&format!(
            "this lacks the sessions of hosts that are down or unreachable: {names}"
        ));
    }
    if action.is_some_and(|action| action.attaches) {
        attachments::save(output, &mut result, save_to)?;
    }
    let text = match output {
        Output::Json => String::new(),
        Output::Human if views.is_empty() => output::escape_c1(&format!("{result:#}")),
        Output::Human => view::render(views, &result, true),
        Output::Quiet => quiet
            .iter()
            .map(|path| view::text_at(&result, path))
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join("\n"),
    };
    output.result(result, &text, &text);
    Ok(())
}

/// A failed check still has its table. Plain details are printed with the error.
fn show_failure_tables(views: &[View], failure: &Failure) {
    let tables: Vec<View> = views
        .iter()
        .filter(|view| matches!(view, View::Table { .. }))
        .cloned()
        .collect();
    let details = Value::Object(*failure.details.clone());
    output::print(&printable(&view::render(&tables, &details, false)));
}

/// Whether it needs no server, and there is none.
fn runs_here(context: &Context, action: &Action) -> bool {
    let has_server =
        named_server(&context.global).is_some() || context.home.server_address().is_some();
    let has_models = context.home.models().exists() || std::env::var_os(MODELS_VARIABLE).is_some();
    action.shown.standalone
        && action.read_only
        && has_models
        && !has_server
        && context.visited.is_none()
}

async fn invoke_here(context: &Context, action: &str, input: Value) -> Result<Value> {
    let registry = LocalRegistry::open(&context.home.create()?).await?;
    let result = registry.invoke(action.to_owned(), input).await;
    registry.flush_audit().await?;
    serde_json::from_str(&result?).doing("read the result")
}

async fn invoke(
    context: &Context,
    action: &str,
    input: Value,
    save_to: Option<&Path>,
) -> Result<Value> {
    let client = Client::find(context)?;
    let key = format!("{:016x}", rand::random::<u64>());
    let call_route = format!("/api/calls/{key}");
    let mut request = client.action(action, input).header(CALL_KEY_HEADER, &key);
    if save_to.is_some() {
        request = request.header(ATTACHMENTS_HEADER, "all");
    }
    let mut answer = std::pin::pin!(client.send(request));

    tokio::select! {
        answer = &mut answer => return answer,
        () = show_progress(&client, &call_route, context.output) => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    let cancel =
        async { tokio::join!(answer, client.request(Method::DELETE, &call_route).send()).0 };
    tokio::time::timeout(CANCEL_TIMEOUT, cancel)
        .await
        .unwrap_or_else(|_| Err(Code::Cancelled.because("the call was cancelled")))
}

/// Until it is dropped, prints the call's notices, and on a terminal shows what it waits for.
async fn show_progress(client: &Client, call_route: &str, output: Output) {
    tokio::time::sleep(POLL_INTERVAL).await;
    let mut spinner = ProgressBar::hidden();
    if output == Output::Human && std::io::stderr().is_terminal() {
        spinner = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    let mut shown = Progress::default();
    loop {
        if let Ok(state) = client.get::<Progress>(call_route).await {
            for notice in state.notices_since(&shown) {
                spinner.suspend(|| output.remark(&one_line(notice)));
            }
            shown = state;
        }
        let message = if shown.progress.is_empty() {
            "Working"
        } else {
            &shown.progress
        };
        spinner.set_message(one_line(&shorten(message, 300)));
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
