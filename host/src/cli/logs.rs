//! A component's log, as the running server has it, for `component logs` and `component dev`.

use std::time::Duration;

use serde_json::json;

use super::Context;
use super::client::Client;
use super::output::{self, Output};
use crate::admin::components::ShowComponent;
use crate::base::failure::Result;
use crate::base::text::one_line;
use crate::capabilities::LogLine;

const POLL_INTERVAL: Duration = Duration::from_millis(300);

/// Reads each line once.
#[derive(Default)]
pub(super) struct Reader {
    /// The time and number of the last line. A restarted server counts from one again.
    last: Option<(u64, u64)>,
}

impl Reader {
    pub(super) async fn new_lines(
        &mut self,
        context: &Context,
        family: &str,
    ) -> Result<Vec<LogLine>> {
        let route = format!("/api/components/{family}/log");
        let mut lines: Vec<LogLine> = Client::find(context)?.get(&route).await?;
        lines.retain(|line| Some((line.time, line.number)) > self.last);
        self.last = lines
            .last()
            .map(|line| (line.time, line.number))
            .or(self.last);
        Ok(lines)
    }
}

pub(super) fn text(line: &LogLine) -> String {
    one_line(&format!("{}: {}", line.action, line.message))
}

fn dated_text(lines: &[LogLine]) -> String {
    let dated = |line: &LogLine| format!("{} {}", output::time(line.time as i64, None), text(line));
    lines.iter().map(dated).collect::<Vec<_>>().join("\n")
}

pub(super) async fn run(context: &Context, name: String, follows: bool) -> Result<()> {
    let name = context
        .administer(ShowComponent { name })
        .await?
        .component
        .name;
    let mut reader = Reader::default();
    let mut lines = reader.new_lines(context, &name).await?;
    if !follows {
        let shown = dated_text(&lines);
        context
            .output
            .result(json!({"lines": lines}), &shown, &shown);
        return Ok(());
    }
    loop {
        if context.output == Output::Json {
            for line in &lines {
                output::print_json_line(&json!(line));
            }
        } else {
            output::print(&dated_text(&lines));
        }
        tokio::time::sleep(POLL_INTERVAL).await;
        // The server may be restarting.
        lines = reader.new_lines(context, &name).await.unwrap_or_default();
    }
}
