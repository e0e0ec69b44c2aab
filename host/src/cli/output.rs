//! What commands print. Everything that a person sees passes through here, with terminal codes escaped.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use comfy_table::{ContentArrangement, Table, presets};
use serde_json::{Map, Value, json};

use super::Global;
use crate::failure::{Code, Failure};
use crate::text::{one_line, printable};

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
            Self::Json => {
                let members = if let Value::Object(members) = result {
                    members
                } else {
                    Map::new()
                };
                let own = members.into_iter().map(|(name, value)| {
                    (
                        if name == "status" {
                            "resultStatus".to_owned()
                        } else {
                            name
                        },
                        value,
                    )
                });
                print_json(
                    &[("status".to_owned(), "ok".into())]
                        .into_iter()
                        .chain(own)
                        .collect(),
                );
            }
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

    pub(super) fn fail(self, failure: &Failure) -> ExitCode {
        if self == Self::Json {
            let mut error = Map::from_iter([
                ("message".to_owned(), failure.message.as_str().into()),
                ("code".to_owned(), failure.code.as_str().into()),
            ]);
            error.extend(
                failure
                    .details
                    .iter()
                    .filter(|(name, _)| !["message", "code"].contains(&name.as_str()))
                    .map(|(name, value)| (name.clone(), value.clone())),
            );
            print_json(&json!({"status": "error", "error": error}));
        } else {
            self.remark(&format!("error: {}", failure.message));
            // The call's id helps only where the log has more to say.
            let is_shown = |name: &str, value: &Value| {
                !value.is_array()
                    && !value.is_object()
                    && (name != "callId" || failure.code.status() >= 500)
            };
            for (name, value) in failure
                .details
                .iter()
                .filter(|(name, value)| is_shown(name, value))
            {
                self.remark(&one_line(&format!(
                    "  {name}: {}",
                    value.as_str().map_or(value.to_string(), str::to_owned)
                )));
            }
        }
        ExitCode::from(match failure.code {
            Code::InvalidInput | Code::NotFound => 2,
            Code::Cancelled => 130,
            _ => 1,
        })
    }
}

/// A closed pipe, as after `| head`, is no error.
pub(super) fn print(text: &str) {
    if !text.is_empty() {
        _ = writeln!(
            std::io::stdout(),
            "{}",
            text.strip_suffix('\n').unwrap_or(text)
        );
    }
}

/// serde_json escapes only the ASCII controls, and a terminal obeys the C1 ones too.
pub(super) fn print_json(value: &Value) {
    print(&escape_c1(&format!("{value:#}")));
}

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
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// Epoch milliseconds, in the named zone or else the reader's.
pub(super) fn time(milliseconds: i64, zone: Option<&str>) -> String {
    use jiff::tz::TimeZone;
    let named = zone.and_then(|zone| {
        jiff::fmt::temporal::DateTimeParser::new()
            .parse_time_zone(zone)
            .ok()
    });
    let shown = jiff::Timestamp::from_millisecond(milliseconds)
        .map(|time| time.to_zoned_datetime(named.unwrap_or_else(TimeZone::system)));
    shown.map_or_else(
        |_| milliseconds.to_string(),
        |time| time.strftime("%Y-%m-%d %H:%M:%S %Z").to_string(),
    )
}
