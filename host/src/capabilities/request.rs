//! What the registry is asked, by its callers above and by calls that are under way.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use super::{CallId, EventSink, Published, Tracker};
use crate::base::failure::Result;
use crate::base::names::SessionId;
use crate::rules::manifest::Action;
use crate::rules::policy::Authority;
use crate::services::gate::OpenSession;
use crate::services::store::{Change, WritePermit};

/// One call of an action, as every caller hands it to the registry.
pub(crate) struct Request {
    pub(crate) action: String,
    pub(crate) input: Value,
    pub(crate) authority: Authority,
    pub(crate) context_directory: Option<String>,
    /// It recurs by itself, so the audit keeps it only if it fails.
    pub(crate) routine: bool,
    /// The caller wants the data even of attachments that are saved in the project.
    pub(crate) takes_saved: bool,
    pub(crate) tracker: Option<Arc<Tracker>>,
    pub(crate) events: EventSink,
    pub(crate) permit: Arc<WritePermit>,
    /// The id that another host has given the call, which then runs here whatever it needs.
    pub(crate) forwarded_as: Option<CallId>,
}

pub(crate) struct NamedSession<'a> {
    pub(crate) id: &'a str,
    /// The manifest says that it is one of OpenCode's sessions.
    pub(crate) is_declared: bool,
}

impl Request {
    pub(crate) fn new(
        action: String,
        input: Value,
        authority: Authority,
        context_directory: Option<String>,
    ) -> Self {
        Self {
            action,
            input,
            authority,
            context_directory,
            routine: false,
            takes_saved: false,
            tracker: None,
            events: EventSink::default(),
            permit: WritePermit::new(None),
            forwarded_as: None,
        }
    }

    /// A member of the input, before that is checked.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        Some(self.input.get(name)?.as_str()?.trim()).filter(|text| !text.is_empty())
    }

    pub(crate) fn named_session(&self, action: &Action) -> Option<NamedSession<'_>> {
        // One that deletes a session cannot have the host open it, and so only has that name.
        let mut parameters = action.parameters.iter();
        let naming = parameters
            .find(|parameter| parameter.names_session || parameter.name == "sessionId")?;
        Some(NamedSession {
            id: self.text(&naming.name)?,
            is_declared: naming.names_session,
        })
    }
}

/// The calls back up, into the registry.
pub(crate) trait Invoker: Send + Sync {
    fn invoke_nested(self: Arc<Self>, request: Request) -> BoxFuture<'static, Result<String>>;

    /// Fires the triggers that want to hear of a prompt from the agent in that session.
    fn announce_prompt(
        self: Arc<Self>,
        prompted: OpenSession,
        agent: SessionId,
    ) -> BoxFuture<'static, ()>;

    /// The changes that bring an event to each family that may hear of it.
    fn address(self: Arc<Self>, event: &Published) -> BoxFuture<'_, Result<Vec<Change>>>;
}
