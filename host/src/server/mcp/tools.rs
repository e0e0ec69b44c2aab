//! Actions as MCP tools: their names, descriptions and results.

use std::pin::pin;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::ErrorData;
use rmcp::model::{
    CallToolResult, ContentBlock, JsonObject, ResourceContents, Tool, ToolAnnotations,
};
use serde_json::Value;

use crate::base::failure::{Doing, Failure, Reason};
use crate::base::spans::Parent;
use crate::base::text::shorten;
use crate::registry::{Catalog, Registry, Request};
use crate::rules::checkouts;
use crate::rules::manifest::{Action, Manifest, attachments, schema};
use crate::rules::policy::Authority;

const NOT_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// An action's failure is a result. Only a tool that does not exist is an error of the protocol.
pub(super) type Outcome = Result<CallToolResult, ErrorData>;

#[derive(Clone)]
pub(super) struct Client {
    pub(super) authority: Authority,
    directory: Option<String>,
    /// rmcp runs the call in a task of its own.
    parent: Parent,
}

impl Client {
    /// A limited token's word on where it works earns it nothing.
    pub(super) async fn new(authority: Authority, directory: Option<String>) -> Self {
        let own_directory = match &directory {
            Some(directory) if authority.is_operator() => {
                checkouts::existing(directory.as_ref()).await
            }
            _ => None,
        };
        Self {
            authority: authority.over_mcp().working_in(own_directory),
            directory,
            parent: Parent::current(),
        }
    }
}

pub(super) struct ToolCall {
    tool: String,
    parent: Parent,
    pub(super) request: Request,
}

impl ToolCall {
    pub(super) fn new(client: Client, tool: String, arguments: Option<JsonObject>) -> Self {
        // No family's name holds an underscore.
        let action = tool.replacen('_', ".", 1);
        let input = arguments.map_or(Value::Null, Value::Object);
        let request = Request {
            takes_saved: true,
            ..Request::new(action, input, client.authority, client.directory)
        };
        Self {
            tool,
            parent: client.parent,
            request,
        }
    }

    /// # Cancel safety
    /// As [`Registry::invoke`].
    pub(super) async fn run(self, registry: Arc<Registry>) -> Ended {
        let attaches = registry.catalog.current().attaches(&self.request.action);
        let invoked = pin!(registry.invoke(self.request));
        match self.parent.around(invoked).await {
            Ok(json) if attaches => Ended::WithAttachments(json),
            Ok(json) => Ended::Plain(json),
            // An action that exists can fail because one that it calls does not.
            Err(failure)
                if failure.reason() == Some(Reason::UnknownAction)
                    && !has_tool(&registry.catalog.current(), &self.tool) =>
            {
                Ended::NoSuchTool(self.tool)
            }
            Err(failure) => Ended::Failed(failure),
        }
    }
}

/// How a call has ended. A result is the action's JSON.
pub(super) enum Ended {
    Plain(String),
    WithAttachments(String),
    Failed(Failure),
    NoSuchTool(String),
}

impl Ended {
    pub(super) fn into_outcome(self) -> Outcome {
        let read = |json: &str| serde_json::from_str(json).doing("read the result");
        let result = match self {
            Self::Plain(json) => read(&json).map(CallToolResult::structured),
            Self::WithAttachments(json) => read(&json).map(with_attachments),
            Self::Failed(failure) => Err(failure),
            Self::NoSuchTool(tool) => {
                let message = format!("unknown tool {:?}", shorten(&tool, 80));
                return Err(ErrorData::invalid_params(message, None));
            }
        };
        Ok(result.unwrap_or_else(|failure| CallToolResult::structured_error(failure.into_json())))
    }
}

fn has_tool(catalog: &Catalog, name: &str) -> bool {
    let mut actions = catalog.actions();
    actions.any(|(family, action)| tool_name(family.manifest(), action) == name)
}

fn tool_name(manifest: &Manifest, action: &Action) -> String {
    format!("{}_{}", manifest.name, action.name)
}

pub(super) fn describe(manifest: &Manifest, action: &Action) -> Tool {
    let name = tool_name(manifest, action);
    let description = if action.description() == action.title {
        action.title.clone()
    } else {
        format!("{}: {}", action.title, action.description())
    };
    Tool::new(
        name,
        description,
        schema::of_input(action.open_parameters()),
    )
    .with_title(&action.title)
    .with_annotations(ToolAnnotations::new().read_only(action.read_only))
}

/// An image becomes image content, and any other file an embedded resource.
fn with_attachments(mut value: Value) -> CallToolResult {
    let attachments = attachments::take(&mut value).unwrap_or_default();
    let mut result = CallToolResult::structured(value);
    result
        .content
        .extend(attachments.into_iter().map(|attachment| {
            if attachment.is_image() {
                return ContentBlock::image(attachment.data, attachment.media_type);
            }
            let name = utf8_percent_encode(&attachment.name, NOT_IN_URI);
            let resource = ResourceContents::blob(attachment.data, format!("attachment:{name}"));
            ContentBlock::resource(resource.with_mime_type(attachment.media_type))
        }));
    result
}
