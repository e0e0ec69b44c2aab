//! `connectors`: a call reaches only those of its scope, and the host says whose call it is.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Map, Value, json};

use super::{Answer, Call};
use crate::base::contract::connectors::{Connector, Host, Tool, Trust};
use crate::base::failure::{Code, Failure, Result};
use crate::rules::policy::Right;
use crate::services::connectors::Link;

const MAX_REQUEST_BYTES: usize = 1 << 20;

fn check_request_size(text: &str) -> Result<()> {
    if text.len() > MAX_REQUEST_BYTES {
        return Err(Code::TooLarge.because("a connector is sent at most 1 MiB"));
    }
    Ok(())
}

fn milliseconds(count: u32) -> Duration {
    Duration::from_millis(count.into())
}

impl Call {
    fn link(&self, name: &str) -> Result<Arc<Link>> {
        self.require(Right::Connectors)?;
        self.services.connectors.named(name, self.project())
    }

    /// What a connector is told in `_meta`. Nothing in it comes from the component.
    fn verified_caller(&self) -> Map<String, Value> {
        let user = self.authority.user();
        let user = user.map(|user| json!({"id": user.id, "name": user.name}));
        let project = self
            .project()
            .map(|path| self.settings.projects.at_or_former(path));
        let project =
            project.map(|project| json!({"id": project.opaque_id(), "label": project.label}));
        Map::from_iter([
            ("chamberlain/user".to_owned(), user.into()),
            ("chamberlain/project".to_owned(), project.into()),
        ])
    }

    fn for_guest(&self, answer: Value) -> Answer<String> {
        let json = answer.to_string();
        self.check_size(json.len())?;
        Ok(json)
    }
}

impl Host for Call {
    async fn list_connectors(&mut self) -> Answer<Vec<Connector>> {
        self.require(Right::Connectors)?;
        let links = self.services.connectors.in_project(self.project());
        let described = links.iter().map(async |link| Connector {
            name: link.name.clone(),
            status: link.status().await,
        });
        Ok(join_all(described).await)
    }

    async fn list_tools(&mut self, connector: String) -> Answer<Vec<Tool>> {
        Ok(self.link(&connector)?.tools().await?)
    }

    async fn get_tool(&mut self, connector: String, name: String) -> Answer<Tool> {
        Ok(self.link(&connector)?.tool(&name).await?)
    }

    async fn call_tool(
        &mut self,
        connector: String,
        name: String,
        digest: String,
        arguments: String,
        timeout_ms: u32,
    ) -> Answer<String> {
        let link = self.link(&connector)?;
        check_request_size(&arguments)?;
        let arguments = serde_json::from_str(&arguments)
            .map_err(|_| Failure::invalid("a tool's arguments are a JSON object"))?;
        let tool = link.tool(&name).await?;
        if tool.digest != digest {
            let changed =
                Code::Conflict.because(format!("the definition of {name} has just changed"));
            return Err(changed.with_fix("call it again").into());
        }
        if tool.trust != Trust::ReadOnly {
            self.begin_change()?;
        }
        let called = link.call_tool(
            name,
            arguments,
            self.verified_caller(),
            milliseconds(timeout_ms),
        );
        self.for_guest(called.await?)
    }

    async fn list_resources(
        &mut self,
        connector: String,
        cursor: Option<String>,
        timeout_ms: u32,
    ) -> Answer<String> {
        let link = self.link(&connector)?;
        check_request_size(cursor.as_deref().unwrap_or_default())?;
        let page = link.list_resources(cursor, self.verified_caller(), milliseconds(timeout_ms));
        self.for_guest(page.await?)
    }

    async fn read_resource(
        &mut self,
        connector: String,
        uri: String,
        timeout_ms: u32,
    ) -> Answer<String> {
        let link = self.link(&connector)?;
        check_request_size(&uri)?;
        let read = link.read_resource(uri, self.verified_caller(), milliseconds(timeout_ms));
        self.for_guest(read.await?)
    }
}
