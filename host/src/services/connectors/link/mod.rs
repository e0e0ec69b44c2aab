//! One connector as callers see it. A request waits a little for a connection, and is sent a second
//! time only if the server has refused its credential, and so has done nothing.

mod supervisor;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, JsonObject, PaginatedRequestParams, ReadResourceRequestParams,
};
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, Problem};
use super::records::Records;
use super::tools::Listed;
use crate::base::contract::connectors::{Status, Tool};
use crate::base::failure::{Code, Failure, Result};
use crate::base::text::shorten;
use crate::rules::connector::Connector;

/// Enough for a program to start, or for a token to be renewed.
const CONNECTING_WAIT: Duration = Duration::from_secs(10);
/// It includes that wait.
const LIST_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Link {
    pub(crate) name: String,
    record: watch::Sender<Connector>,
    records: Records,
    state: watch::Sender<State>,
    ending: CancellationToken,
}

#[derive(Clone)]
enum State {
    Connecting,
    Connected(Arc<Connection>),
    NeedsSignIn,
    Failed(Failure),
}

impl State {
    fn is_settled(&self) -> bool {
        match self {
            Self::Connecting => false,
            Self::Connected(connection) => !connection.spent.is_cancelled(),
            Self::NeedsSignIn | Self::Failed(_) => true,
        }
    }
}

impl Link {
    pub(super) fn new(connector: Connector, records: Records, ending: CancellationToken) -> Self {
        Self {
            name: connector.name.clone(),
            record: watch::Sender::new(connector),
            records,
            state: watch::Sender::new(State::Connecting),
            ending,
        }
    }

    /// False if that record needs another link.
    pub(super) fn update(&self, connector: &Connector) -> bool {
        if !self.record.borrow().connects_as(connector) {
            return false;
        }
        if *self.record.borrow() != *connector {
            self.record.send_replace(connector.clone());
        }
        true
    }

    pub(super) fn end(&self) {
        self.ending.cancel();
    }

    pub(super) fn serves(&self, project: Option<&Path>) -> bool {
        self.record.borrow().projects.admits(project)
    }

    fn connector(&self) -> Connector {
        self.record.borrow().clone()
    }

    async fn settled(&self) -> State {
        let mut states = self.state.subscribe();
        let settled = tokio::time::timeout(CONNECTING_WAIT, states.wait_for(State::is_settled));
        match settled.await {
            Ok(Ok(state)) => state.clone(),
            _ => State::Connecting,
        }
    }

    pub(crate) async fn status(&self) -> Status {
        match self.settled().await {
            State::Connecting => Status::Connecting,
            State::Connected(_) => Status::Connected,
            State::NeedsSignIn => Status::NeedsSignIn,
            State::Failed(failure) => Status::Failed(failure.to_string()),
        }
    }

    async fn connection(&self) -> Result<Arc<Connection>, Problem> {
        match self.settled().await {
            State::Connected(connection) => Ok(connection),
            State::Connecting => Err(Failure::unavailable("it is still connecting").into()),
            State::NeedsSignIn => Err(Problem::NeedsSignIn),
            State::Failed(failure) => Err(Failure::unavailable(failure.to_string()).into()),
        }
    }

    /// Dropping it cancels the request on the server.
    async fn request<T, F>(
        &self,
        timeout: Duration,
        send: impl Fn(Arc<Connection>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, Problem>>,
    {
        let attempt = || async {
            let connection = self.connection().await?;
            let outcome = send(connection.clone()).await;
            if matches!(&outcome, Err(Problem::Other(failure)) if failure.code == Code::Failed) {
                connection.end_if_forgotten().await;
            }
            outcome
        };
        let attempts = async {
            match attempt().await {
                Err(Problem::Unauthorized) => attempt().await,
                outcome => outcome,
            }
        };
        let late = || {
            Code::Timeout.because(format!(
                "it has not answered within {} s",
                timeout.as_secs()
            ))
        };
        let outcome = match tokio::time::timeout(timeout, attempts).await {
            Ok(outcome) => outcome.map_err(Failure::from),
            Err(_) => Err(late()),
        };
        outcome.map_err(|failure| self.record.borrow().named_in(failure))
    }

    /// A tool that is named as read-only is pinned as it is first listed.
    async fn pin(&self, tools: &[Tool]) -> Result<()> {
        let awaits_pin = |tool: &Tool| self.record.borrow().awaits_pin(&tool.name);
        if !tools.iter().any(awaits_pin) {
            return Ok(());
        }
        let pin_all = |connector: &mut Connector| {
            for tool in tools {
                if let Some(pin @ None) = connector.read_only.get_mut(&tool.name) {
                    *pin = Some(tool.digest.clone());
                }
            }
            Ok(())
        };
        self.update(&self.records.change(&self.connector(), pin_all).await?);
        Ok(())
    }

    fn with_trust(&self, tool: &Tool) -> Tool {
        Tool {
            trust: self.record.borrow().trust_in(&tool.name, &tool.digest),
            ..tool.clone()
        }
    }

    async fn listed(&self) -> Result<Listed> {
        let list = |connection: Arc<Connection>| async move { connection.list_tools().await };
        self.request(LIST_TIMEOUT, list).await
    }

    pub(crate) async fn tools(&self) -> Result<Vec<Tool>> {
        let tools = self.listed().await?;
        self.pin(&tools).await?;
        Ok(tools.iter().map(|tool| self.with_trust(tool)).collect())
    }

    pub(crate) async fn tool(&self, name: &str) -> Result<Tool> {
        let find = |tools: Listed| tools.iter().find(|tool| tool.name == name).cloned();
        let recent = match &*self.state.borrow() {
            State::Connected(connection) => connection.tools.recent(),
            _ => None,
        };
        let found = match recent.and_then(find) {
            Some(tool) => Some(tool),
            None => find(self.listed().await?),
        };
        let Some(tool) = found else {
            let cause = format!(
                "the connector {} has no tool {}",
                self.name,
                shorten(name, 80)
            );
            return Err(Failure::not_found(cause).with_fix("connector.list shows its tools"));
        };
        self.pin(std::slice::from_ref(&tool)).await?;
        Ok(self.with_trust(&tool))
    }

    pub(crate) async fn call_tool(
        &self,
        name: String,
        arguments: JsonObject,
        meta: JsonObject,
        timeout: Duration,
    ) -> Result<Value> {
        let mut request = CallToolRequestParams::new(name).with_arguments(arguments);
        request.meta = Some(meta.into());
        let request = &request;
        self.request(timeout, |connection| async move {
            connection.answer(connection.peer().call_tool(request.clone()).await)
        })
        .await
    }

    pub(crate) async fn list_resources(
        &self,
        cursor: Option<String>,
        meta: JsonObject,
        timeout: Duration,
    ) -> Result<Value> {
        let mut request = PaginatedRequestParams::default().with_cursor(cursor);
        request.meta = Some(meta.into());
        let request = &request;
        self.request(timeout, |connection| async move {
            connection.answer(
                connection
                    .peer()
                    .list_resources(Some(request.clone()))
                    .await,
            )
        })
        .await
    }

    pub(crate) async fn read_resource(
        &self,
        uri: String,
        meta: JsonObject,
        timeout: Duration,
    ) -> Result<Value> {
        let mut request = ReadResourceRequestParams::new(uri);
        request.meta = Some(meta.into());
        let request = &request;
        self.request(timeout, |connection| async move {
            connection.answer(connection.peer().read_resource(request.clone()).await)
        })
        .await
    }
}
