//! What commands print. Everything that a person sees passes through here, with terminal codes
//! escaped.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use comfy_table::{ContentArrangement, Table, presets};
use serde_json::{Map, Value, json};

use super::Global;
use crate::base::failure::{Code, Failure};
use crate::base::text::{one_line, printable};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    Human,
    Quiet,
    Json,
}

impl Output {
    pub(super) fn new(global: &Global) -> Self {
        match global {
            Global { json: true, .. } => Self::Json,
            Global { quiet: true, .. } => Self::Quiet,
            _ => Self::Human,
        }
    }

    /// Prints one of a result's three forms.
    pub(super) fn result(self, result: Value, human: &str, quiet: &str) {
        match self {
            Self::Human => print(&printable(human)),
            // A script gets an answer as it is.
            Self::Quiet if !std::io::stdout().is_terminal() => print(quiet),
            Self::Quiet => print(&printable(quiet)),
            Self::Json => print_json(&success_json(result)),
        }
    }

    /// For a command whose only result is that it is done.
    pub(super) fn done(self, message: &str) {
        self.result(json!({"message": message}), message, "");
    }

    /// On stderr, where it disturbs no script.
    pub(super) fn remark(self, message: &str) {
        _ = writeln!(std::io::stderr(), "{}", printable(message));
    }

    pub(super) fn warn(self, message: &str) {
        self.remark(&format!("warning: {message}"));
    }

    pub(super) fn warn_of_each(self, messages: &[String]) {
        for message in messages {
            self.warn(message);
        }
    }

    pub(super) fn fail(self, failure: &Failure) -> ExitCode {
        if self == Self::Json {
            print_json(&failure_json(failure));
        } else {
            self.remark_failure(failure);
        }
        exit_code(failure)
    }

    fn remark_failure(self, failure: &Failure) {
        self.remark(&format!("error: {failure}"));
        for (name, value) in failure.details.iter() {
            if value.is_array() || value.is_object() {
                continue;
            }
            // The call's id helps only where the log has more to say.
            if name == "callId" && failure.code.status() < 500 {
                continue;
            }
            // A reason is for programs, and the message has said it.
            if name == "reason" && failure.reason().is_some() {
                continue;
            }
            let text = value.as_str().map_or(value.to_string(), str::to_owned);
            self.remark(&one_line(&format!("  {name}: {text}")));
        }
    }
}

pub(super) fn exit_code(failure: &Failure) -> ExitCode {
    ExitCode::from(match failure.code {
        Code::InvalidInput | Code::NotFound => 2,
        Code::Cancelled => 130,
        _ => 1,
    })
}

/// The result's members after `"status": "ok"`. Its own `status` becomes `resultStatus`.
fn success_json(result: Value) -> Value {
    let mut object = Map::new();
    object.insert("status".to_owned(), "ok".into());
    if let Value::Object(members) = result {
        for (name, value) in members {
            let name = if name == "status" {
                "resultStatus".to_owned()
            } else {
                name
            };
            object.insert(name, value);
        }
    }
    Value::Object(object)
}

fn failure_json(failure: &Failure) -> Value {
    let mut error = Map::new();
    error.insert("message".to_owned(), failure.to_string().into());
    error.insert("code".to_owned(), failure.code.as_str().into());
    for (name, value) in failure.details.iter() {
        if name != "message" && name != "code" {
            error.insert(name.clone(), value.clone());
        }
    }
    json!({"status": "error", "error": error})
}

/// A closed pipe, as after `| head`, is no error.
pub(super) fn print(text: &str) {
    if !text.is_empty() {
        let text = text.strip_suffix('\n').unwrap_or(text);
        _ = writeln!(std::io::stdout(), "{text}");
    }
}

fn print_json(value: &Value) {
    print(&escape_c1(&format!("{value:#}")));
}

/// For a command that follows something, and prints one object a line.
pub(super) fn print_json_line(value: &Value) {
    print(&escape_c1(&value.to_string()));
}

/// serde_json escapes only the ASCII controls, and a terminal obeys the C1 ones too.
pub(super) fn escape_c1(json: &str) -> String {
    json.chars()
        .map(|c| {
            if ('\u{7f}'..='\u{9f}').contains(&c) {
                format!("\\u{:04x}", c as u32)
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// Plain columns. Nothing is wrapped or cut, so that an id can be copied.
pub(super) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Disabled);
    if !header.is_empty() {
        table.set_header(header.iter().map(|label| one_line(label)));
    }
    table.add_rows(
        rows.into_iter()
            .map(|row| row.iter().map(|cell| one_line(cell)).collect::<Vec<_>>()),
    );
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// The table, or the note `if_empty` in place of one with no rows.
pub(super) fn table_or(
    if_empty: &str,
    header: &[&str],
    rows: impl ExactSizeIterator<Item = Vec<String>>,
) -> String {
    if rows.len() == 0 {
        return if_empty.to_owned();
    }
    table(header, rows)
}

/// Epoch milliseconds, in the named zone or else the reader's.
pub(super) fn time(milliseconds: i64, zone: Option<&str>) -> String {
    use jiff::tz::TimeZone;
    let named = zone.and_then(|zone| {
        jiff::fmt::temporal::DateTimeParser::new()
            .parse_time_zone(zone)
            .ok()
    });
    let Ok(timestamp) = jiff::Timestamp::from_millisecond(milliseconds) else {
        return milliseconds.to_string();
    };
    let zoned = timestamp.to_zoned_datetime(named.unwrap_or_else(TimeZone::system));
    zoned.strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}
