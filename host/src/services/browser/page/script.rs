//! Runs a component's function in a world apart from the page's own scripts. A function that may
//! have begun is never run again, since it may have changed something.
//!
//! The commands here are loose JSON: the typed answers refuse values that each new Chromium adds.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::Ordering;

use futures::future::join_all;
use serde_json::{Value, json};

use super::{COMMAND_TIMEOUT, Frame, Page};
use crate::base::failure::{Code, Failure, Reason, Result};
use crate::base::names::random_id;
use crate::base::text::shorten;

/// Naming an element takes milliseconds. The whole accessibility tree of a long page takes seconds.
const MAX_CONTROLS: usize = 500;
const MAX_CLOSED_ROOTS: usize = 1000;

/// A function to run. The WIT package describes the two calls of one that wants controls.
pub(crate) struct Script<'a> {
    /// Without it, the page's own.
    pub(crate) frame: Option<&'a str>,
    pub(crate) function: &'a str,
    pub(crate) argument: Value,
    pub(crate) with_controls: bool,
}

/// The isolated world of one document, and the group that holds a call's handles.
struct World {
    frame: Frame,
    context: Value,
    group: String,
}

impl Page {
    pub(crate) async fn evaluate(&self, script: Script<'_>) -> Result<Value> {
        let frame = self.frame(script.frame)?;
        self.in_one_document(async {
            if !script.with_controls {
                return self
                    .evaluate_now(&frame, script.function, script.argument)
                    .await;
            }
            let world = self.world(&frame).await?;
            let result = self
                .call_with_controls(&world, script.function, script.argument)
                .await;
            self.release(&world).await;
            result
        })
        .await
    }

    pub(super) async fn evaluate_now(
        &self,
        frame: &Frame,
        function: &str,
        argument: Value,
    ) -> Result<Value> {
        let world = self.world(frame).await?;
        let arguments = vec![json!({"value": argument})];
        let mut result = self
            .call_function(&world, function, arguments, true)
            .await?;
        Ok(result["value"].take())
    }

    /// What the browser says of the element that the function returns. Null if that is none.
    pub(super) async fn describe_node(
        &self,
        frame: &Frame,
        function: &str,
        argument: Value,
    ) -> Result<Value> {
        let world = self.world(frame).await?;
        let arguments = vec![json!({"value": argument})];
        let element = self
            .call_function(&world, function, arguments, false)
            .await?;
        let described = self
            .command(frame, "DOM.describeNode", handle(&element))
            .await;
        self.release(&world).await;
        Ok(described.unwrap_or_default()["node"].take())
    }

    async fn release(&self, world: &World) {
        let group = json!({"objectGroup": world.group});
        _ = self
            .command(&world.frame, "Runtime.releaseObjectGroup", group)
            .await;
    }

    /// Waits for the page to load first, and says so if it then leaves that document.
    async fn in_one_document(&self, work: impl Future<Output = Result<Value>>) -> Result<Value> {
        self.settle().await?;
        let document = self.observed.documents.load(Ordering::Relaxed);
        let result = work.await;
        if !result
            .as_ref()
            .is_err_and(|failure| failure.code == Code::Failed)
        {
            return result;
        }
        self.settle().await?;
        if self.observed.documents.load(Ordering::Relaxed) == document {
            return result;
        }
        let cause = "the page went to another document while the script ran";
        Err(Failure::failed(cause).with_reason(Reason::PageChanged))
    }

    async fn call_with_controls(
        &self,
        world: &World,
        function: &str,
        argument: Value,
    ) -> Result<Value> {
        let argument = json!({"value": argument});
        let mut arguments = vec![argument.clone(), json!({"value": null})];
        arguments.extend(self.closed_root_members(world).await?);
        let chosen = self
            .call_function(world, function, arguments, false)
            .await?;
        let elements = self.elements_of(world, &chosen).await?;
        let controls = join_all(
            elements
                .iter()
                .map(|element| self.role_and_name(world, element)),
        )
        .await;

        let mut arguments = vec![argument, json!({"value": controls})];
        arguments.extend(elements);
        let mut result = self.call_function(world, function, arguments, true).await?;
        Ok(result["value"].take())
    }

    /// A handle to one node in each closed shadow root, which no script could find by itself.
    async fn closed_root_members(&self, world: &World) -> Result<Vec<Value>> {
        let snapshot = self
            .command(
                &world.frame,
                "DOMSnapshot.captureSnapshot",
                json!({"computedStyles": []}),
            )
            .await?;
        let mut handles = Vec::new();
        for node in closed_root_nodes(&snapshot, &world.frame.id) {
            let resolve = json!({
                "backendNodeId": node,
                "executionContextId": world.context,
                "objectGroup": world.group,
            });
            // The node may have gone since.
            if let Ok(resolved) = self.command(&world.frame, "DOM.resolveNode", resolve).await {
                handles.push(handle(&resolved["object"]));
            }
        }
        Ok(handles)
    }

    /// Handles to the elements in an array.
    async fn elements_of(&self, world: &World, array: &Value) -> Result<Vec<Value>> {
        if array["objectId"].is_null() {
            return Ok(Vec::new());
        }
        let ask = json!({"objectId": array["objectId"], "ownProperties": true});
        let properties = self
            .command(&world.frame, "Runtime.getProperties", ask)
            .await?;
        let values = items(&properties["result"]).map(|property| &property["value"]);
        let elements = values.filter(|value| value["subtype"] == "node");
        Ok(elements.take(MAX_CONTROLS).map(handle).collect())
    }

    async fn role_and_name(&self, world: &World, element: &Value) -> Value {
        let ask = json!({"objectId": element["objectId"], "fetchRelatives": false});
        let tree = self
            .command(&world.frame, "Accessibility.getPartialAXTree", ask)
            .await
            .unwrap_or_default();
        let node = &tree["nodes"][0];
        let role = node["role"]["value"].as_str().unwrap_or_default();
        let name = node["name"]["value"].as_str().unwrap_or_default();
        json!({"role": role, "name": name})
    }

    async fn world(&self, frame: &Frame) -> Result<World> {
        let create = json!({"frameId": frame.id, "worldName": "chamberlain"});
        let mut created = self
            .command(frame, "Page.createIsolatedWorld", create)
            .await?;
        Ok(World {
            frame: frame.clone(),
            context: created["executionContextId"].take(),
            group: random_id(),
        })
    }

    /// The remote object that the function returns.
    async fn call_function(
        &self,
        world: &World,
        function: &str,
        arguments: Vec<Value>,
        by_value: bool,
    ) -> Result<Value> {
        let call = json!({
            "functionDeclaration": function,
            "executionContextId": world.context,
            "objectGroup": world.group,
            "arguments": arguments,
            "returnByValue": by_value,
            "awaitPromise": true,
        });
        let mut called = self
            .command(&world.frame, "Runtime.callFunctionOn", call)
            .await?;
        let Some(thrown) = called.get("exceptionDetails") else {
            return Ok(called["result"].take());
        };
        let said = thrown["exception"]["description"]
            .as_str()
            .or(thrown["text"].as_str());
        let first_line = said.and_then(|said| said.lines().next());
        Err(Failure::invalid(shorten(
            first_line.unwrap_or_default(),
            500,
        )))
    }

    async fn command(
        &self,
        frame: &Frame,
        method: &'static str,
        parameters: Value,
    ) -> Result<Value> {
        let devtools = &self.context.devtools;
        let answer = devtools.send_json(Some(&frame.session), method.into(), parameters);
        self.await_answer(COMMAND_TIMEOUT, answer).await
    }
}

fn handle(object: &Value) -> Value {
    json!({"objectId": object["objectId"]})
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The backend id of one node for each parent of nodes in a closed shadow root.
fn closed_root_nodes(snapshot: &Value, frame: &str) -> Vec<u64> {
    let frame = json!(items(&snapshot["strings"]).position(|text| text == frame));
    let document = items(&snapshot["documents"]).find(|document| document["frameId"] == frame);
    let nodes = &document.unwrap_or(&Value::Null)["nodes"];
    let closed = items(&snapshot["strings"]).position(|text| text == "closed");
    let in_shadow = &nodes["shadowRootType"];
    let pseudo_elements: HashSet<&Value> = items(&nodes["pseudoType"]["index"]).collect();
    let mut by_parent = BTreeMap::new();
    for (index, kind) in items(&in_shadow["index"]).zip(items(&in_shadow["value"])) {
        if closed.is_some_and(|closed| kind == closed)
            && !pseudo_elements.contains(index)
            && let Some(index) = index.as_u64()
        {
            let parent = nodes["parentIndex"][index as usize].as_i64();
            by_parent
                .entry(parent)
                .or_insert(&nodes["backendNodeId"][index as usize]);
        }
    }
    by_parent
        .into_values()
        .filter_map(Value::as_u64)
        .take(MAX_CLOSED_ROOTS)
        .collect()
}
