//! `--follow`: prints an action's events as they come. It knows no action: the `delta` of a `text`
//! goes to stdout, and that of any other event, or its `message`, to stderr.

use std::io::Write;
use std::process::ExitCode;

use eventsource_stream::Eventsource;
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use reqwest::header::ACCEPT;
use serde_json::{Value, json};

use super::ask::Ask;
use super::client::{Client, failure_from_body};
use super::output::{self, Output};
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::text::{one_line, printable};
use crate::capabilities::{ERROR_EVENT, RESULT_EVENT};
use crate::server::EVENT_STREAM;

const TEXT_EVENT: &str = "text";

pub(super) enum Ending {
    /// It is still to be shown.
    Outcome(Result<Value>),
    /// It was printed as the last event.
    Printed(ExitCode),
}

pub(super) async fn follow(client: &Client, output: Output, action: &str, input: Value) -> Ending {
    let (asks, mut unasked) = unbounded::<Ask>();
    let family = action.split('.').next().unwrap_or_default();
    let ask_in_turn = async {
        while let Some(ask) = unasked.next().await {
            ask.put_to_person(client, family).await;
        }
        std::future::pending().await
    };

    let mut printer = Printer {
        output,
        asks,
        open_line: None,
    };
    let ending = tokio::select! {
        ending = printer.print_all(client, action, input) => ending,
        never = ask_in_turn => never,
        _ = tokio::signal::ctrl_c() => Err(Code::Cancelled.because("the call was cancelled")),
    };
    printer.end_line();
    match ending {
        Ok(ending) => ending,
        Err(failure) if output == Output::Json => {
            print_event(
                "",
                ERROR_EVENT,
                &json!({"error": failure.to_string(), "code": failure.code.as_str()}),
            );
            Ending::Printed(output::exit_code(&failure))
        }
        Err(failure) => Ending::Outcome(Err(failure)),
    }
}

fn print_event(id: &str, name: &str, data: &Value) {
    let id = Some(id).filter(|id| !id.is_empty());
    output::print_json_line(&json!({"id": id, "event": name, "data": data}));
}

struct Printer {
    output: Output,
    asks: UnboundedSender<Ask>,
    /// The name of the event whose deltas have left a line unfinished.
    open_line: Option<String>,
}

impl Printer {
    async fn print_all(&mut self, client: &Client, action: &str, input: Value) -> Result<Ending> {
        let request = client.action(action, input).header(ACCEPT, EVENT_STREAM);
        let mut events = client.respond(request).await?.bytes_stream().eventsource();
        while let Some(Ok(event)) = events.next().await {
            let data: Value = serde_json::from_str(&event.data).doing("read an event")?;
            if self.output == Output::Json {
                print_event(&event.id, &event.event, &data);
            }
            let outcome = match (event.event.as_str(), data) {
                (RESULT_EVENT, result) => Ok(result),
                (ERROR_EVENT, Value::Object(members)) => Err(failure_from_body(members)),
                (name, data) => {
                    self.show(name, &data);
                    continue;
                }
            };
            return Ok(match (self.output, outcome) {
                (Output::Json, Ok(_)) => Ending::Printed(ExitCode::SUCCESS),
                (Output::Json, Err(failure)) => Ending::Printed(output::exit_code(&failure)),
                (_, outcome) => Ending::Outcome(outcome),
            });
        }
        Err(Failure::unavailable(
            "the stream broke off before its result; the work may go on",
        ))
    }

    fn show(&mut self, name: &str, data: &Value) {
        if self.output == Output::Json || self.output == Output::Quiet && name != TEXT_EVENT {
            return;
        }
        if let Some(delta) = data["delta"].as_str() {
            if self.open_line.as_deref() != Some(name) {
                self.end_line();
            }
            write_now(name, &printable(delta));
            self.open_line = (!delta.ends_with('\n')).then(|| name.to_owned());
        } else {
            self.end_line();
        }
        if let Some(message) = data["message"].as_str() {
            self.end_line();
            self.output.remark(&format!("· {}", one_line(message)));
        }
        for line in data["detail"].as_str().unwrap_or_default().lines() {
            self.output.remark(&format!("    {line}"));
        }
        if let Some(ask) = Ask::of(data) {
            _ = self.asks.unbounded_send(ask);
        }
    }

    fn end_line(&mut self) {
        if let Some(name) = self.open_line.take() {
            write_now(&name, "\n");
        }
    }
}

fn write_now(event: &str, text: &str) {
    if event == TEXT_EVENT {
        _ = write!(std::io::stdout(), "{text}");
        _ = std::io::stdout().flush();
    } else {
        _ = write!(std::io::stderr(), "{text}");
    }
}
