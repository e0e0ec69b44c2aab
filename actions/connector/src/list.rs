//! `connector.list`: each connector's status, and a page of the tools that it lists now.

use chamberlain_sdk::connectors::{self, Connector, Status, Tool, Trust};
use chamberlain_sdk::{Failure, Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// One more list may begin until then, and still end within the call's minute.
const OVERVIEW_MS: u64 = 15_000;
const TOOLS_IN_OVERVIEW: usize = 50;
/// These have their schemas, and go into an agent's context.
const TOOLS_IN_DETAIL: usize = 20;
const OVERVIEW_DESCRIPTION_BYTES: usize = 120;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    #[schemars(extend("help" = "Only this connector, with its tools' schemas"))]
    connector: Option<String>,
    #[schemars(extend("help" = "Only this tool of it"))]
    tool: Option<String>,
    #[schemars(extend("help" = "Go on from the nextCursor of an earlier page"))]
    cursor: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Listing {
    connectors: Vec<Listed>,
}

#[derive(Serialize, Default)]
#[serde(rename_all = "kebab-case")]
enum State {
    Connected,
    #[default]
    Connecting,
    NeedsSignIn,
    Failed,
}

#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    status: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    tool_count: usize,
    tools: Vec<ListedTool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListedTool {
    connector: String,
    name: String,
    description: String,
    read_only: bool,
    /// What an agent's call of it does.
    agents: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_schema: Option<Box<RawValue>>,
}

pub(crate) fn list(input: Input) -> Result<Listing> {
    let mut connectors = connectors::list_connectors()?;
    let Some(name) = &input.connector else {
        if input.tool.is_some() || input.cursor.is_some() {
            return Err(Failure::invalid("tool and cursor need connector"));
        }
        return Ok(overviews(connectors));
    };

    connectors.retain(|connector| connector.name == *name);
    if let [connector] = &connectors[..]
        && connector.status != Status::Connected
    {
        return Ok(overviews(connectors));
    }
    let mut tools = connectors::list_tools(name)?;
    if let Some(tool) = &input.tool {
        tools = vec![connectors::get_tool(name, tool)?];
    }
    let start = input.cursor.as_deref().unwrap_or("0").parse();
    let start =
        start.map_err(|_| Failure::invalid("cursor must be the nextCursor of an earlier page"))?;
    let connectors = vec![page(name, tools, start, true)];
    Ok(Listing { connectors })
}

/// One that fails or hangs hides no other.
fn overviews(connectors: Vec<Connector>) -> Listing {
    let deadline = call::now() + OVERVIEW_MS;
    let listed = connectors
        .into_iter()
        .map(|connector| overview(connector, deadline));
    Listing {
        connectors: listed.collect(),
    }
}

fn overview(Connector { name, status }: Connector, deadline: u64) -> Listed {
    let (status, problem) = match status {
        Status::Connected if call::now() > deadline => (
            State::Connected,
            Some("others were slow, so name it to get its tools".to_owned()),
        ),
        Status::Connected => match connectors::list_tools(&name) {
            Ok(tools) => return page(&name, tools, 0, false),
            Err(failure) => (State::Failed, Some(failure.message)),
        },
        Status::Connecting => (State::Connecting, None),
        Status::NeedsSignIn => {
            let fix = format!("the operator can run `chamberlain connector login {name}`");
            (State::NeedsSignIn, Some(fix))
        }
        Status::Failed(problem) => (State::Failed, Some(problem)),
    };
    Listed {
        name,
        status,
        problem,
        ..Listed::default()
    }
}

fn page(connector: &str, tools: Vec<Tool>, start: usize, in_detail: bool) -> Listed {
    let size = if in_detail {
        TOOLS_IN_DETAIL
    } else {
        TOOLS_IN_OVERVIEW
    };
    let end = start.saturating_add(size);
    let tool_count = tools.len();
    let tools = tools.into_iter().skip(start).take(size);
    Listed {
        name: connector.to_owned(),
        status: State::Connected,
        problem: None,
        tool_count,
        tools: tools
            .map(|tool| shown(connector, tool, in_detail))
            .collect(),
        next_cursor: (end < tool_count).then(|| end.to_string()),
    }
}

fn shown(connector: &str, tool: Tool, in_detail: bool) -> ListedTool {
    let mut description = tool.description.trim();
    if !in_detail {
        description = description.lines().next().unwrap_or_default();
        description = &description[..description.floor_char_boundary(OVERVIEW_DESCRIPTION_BYTES)];
    }
    ListedTool {
        connector: connector.to_owned(),
        description: description.to_owned(),
        name: tool.name,
        read_only: tool.trust == Trust::ReadOnly,
        agents: match tool.trust {
            Trust::ReadOnly => "unasked",
            Trust::Changed => "ask: changed since approval",
            Trust::None => "ask",
        },
        input_schema: RawValue::from_string(tool.input_schema)
            .ok()
            .filter(|_| in_detail),
    }
}
