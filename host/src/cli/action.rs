//! Runs an action on the server, and shows its result.

use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::ArgMatches;
use indicatif::ProgressBar;
use reqwest::Method;
use serde_json::Value;

use super::client::Client;
use super::output::{self, Output};
use super::{Context, flags, view};
use crate::failure::{Code, Failure, Result};
use crate::manifest::{Action, Commands};
use crate::server::{CALL_KEY_HEADER, Progress};
use crate::text::{one_line, printable};

const SPINNER_EVERY: Duration = Duration::from_millis(400);
/// After Ctrl-C, how long to wait to hear what the call left behind.
const LAST_WORD: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(super) struct CallArguments {
    /// The action's full name, as FAMILY.ACTION
    name: String,
    /// A JSON object; - reads it from stdin
    #[arg(long, default_value = "{}")]
    input: String,
}

pub(super) fn parse_input(input: &str) -> Result<Value> {
    let json = if input == "-" {
        flags::read_text(Path::new(input))?
    } else {
        input.to_owned()
    };
    serde_json::from_str(&json)
        .map_err(|error| Failure::invalid(format!("--input must be a JSON object: {error}")))
}

pub(super) async fn call(context: &Context, arguments: CallArguments) -> Result<ExitCode> {
    show(
        context.output,
        None,
        invoke(context, &arguments.name, parse_input(&arguments.input)?).await,
    )?;
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn run(
    context: &Context,
    family: &Commands,
    matches: &ArgMatches,
) -> Result<ExitCode> {
    let (action, input) = flags::chosen(family, matches)?;
    show(
        context.output,
        Some(action),
        invoke(context, &family.full_name(action), input.into()).await,
    )?;
    Ok(ExitCode::SUCCESS)
}

/// With no view, a person sees the JSON.
pub(super) fn show(output: Output, action: Option<&Action>, outcome: Result<Value>) -> Result<()> {
    let (views, quiet) = action.map_or((&[][..], &[][..]), |action| (&action.show, &action.quiet));
    let result = outcome.inspect_err(|failure| {
        // A failed check still has its table. Plain details are printed with the error.
        let tables: Vec<_> = views
            .iter()
            .filter(|view| matches!(view, crate::manifest::View::Table { .. }))
            .cloned()
            .collect();
        if output == Output::Human {
            output::print(&printable(&view::render(
                &tables,
                &Value::Object(*failure.details.clone()),
                false,
            )));
        }
    })?;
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

async fn invoke(context: &Context, action: &str, input: Value) -> Result<Value> {
    let (client, key) = (
        Client::find(context)?,
        format!("{:016x}", rand::random::<u64>()),
    );
    let own_route = format!("/api/calls/{key}");
    let mut answer =
        std::pin::pin!(client.send(client.action(action, input).header(CALL_KEY_HEADER, &key)));
    tokio::select! {
        answer = &mut answer => return answer,
        () = spin(&client, &own_route), if context.output == Output::Human && std::io::stderr().is_terminal() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    let cancel =
        async { tokio::join!(answer, client.request(Method::DELETE, &own_route).send()).0 };
    tokio::time::timeout(LAST_WORD, cancel)
        .await
        .unwrap_or_else(|_| Err(Code::Cancelled.because("the call was cancelled")))
}

/// Shows what the call waits for, until it is dropped.
async fn spin(client: &Client, own_route: &str) {
    tokio::time::sleep(SPINNER_EVERY).await;
    let spinner = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    loop {
        let progress = client
            .get::<Progress>(own_route)
            .await
            .map(|told| told.progress)
            .unwrap_or_default();
        spinner.set_message(if progress.is_empty() {
            "Working".to_owned()
        } else {
            one_line(&progress)
        });
        tokio::time::sleep(SPINNER_EVERY).await;
    }
}
