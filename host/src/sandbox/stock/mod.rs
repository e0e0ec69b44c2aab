//! A stock component: one that knows nothing of Chamberlain. Each function that it exports is an
//! action, whose parameters and result are its WIT values as JSON.

mod docs;
mod manifest;
mod names;
mod types;
mod values;

use serde_json::{Map, Value, json};
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{ComponentExportIndex, InstancePre, Val};

use super::Sandbox;
use super::instance::MAX_MESSAGE_BYTES;
use super::spare::Instances;
use super::state::State;
use crate::base::failure::{Code, Failure, Result};
use crate::base::text::shorten;
use crate::capabilities::Call;
use crate::rules::policy::Limit;

pub(crate) struct Stock {
    pub(super) instances: Instances,
    functions: Vec<Function>,
}

struct Function {
    /// Without the family's prefix.
    action: String,
    /// The exported interface that has it, without its package and version.
    interface: Option<String>,
    name: String,
    kind: ComponentFunc,
    index: ComponentExportIndex,
}

impl Stock {
    pub(super) fn new(linked: InstancePre<State>) -> Self {
        let mut functions = exported_functions(&linked);
        names::name_actions(&mut functions);
        Self {
            instances: Instances::new(linked),
            functions,
        }
    }
}

fn exported_functions(linked: &InstancePre<State>) -> Vec<Function> {
    let component = linked.component();
    let mut functions = Vec::new();
    let mut add = |interface: Option<&str>, name: &str, item: ComponentItem| {
        let parent = interface.and_then(|interface| component.get_export_index(None, interface));
        let index = component.get_export_index(parent.as_ref(), name);
        if let (ComponentItem::ComponentFunc(kind), Some(index)) = (item, index) {
            functions.push(Function {
                action: String::new(),
                interface: interface.map(names::short_name),
                name: name.to_owned(),
                kind,
                index,
            });
        }
    };
    for (name, export) in component.component_type().exports(linked.engine()) {
        match export.ty {
            ComponentItem::ComponentInstance(interface) => {
                for (function, export) in interface.exports(linked.engine()) {
                    add(Some(name), function, export.ty);
                }
            }
            item => add(None, name, item),
        }
    }
    functions
}

impl Sandbox {
    pub(super) async fn invoke_stock(
        &self,
        stock: &Stock,
        call: Call,
        input: Map<String, Value>,
    ) -> Result<String> {
        let trace = call.trace.clone();
        let action = trace.action.split_once('.').map(|(_, action)| action);
        let mut functions = stock.functions.iter();
        let function = functions
            .find(|function| Some(function.action.as_str()) == action)
            .ok_or_else(|| Failure::not_found(format!("{} is not exported", trace.action)))?;
        let arguments = values::arguments(&function.kind, input)?;
        let invoked = async move {
            let (mut store, instance) = self.instantiate(&stock.instances, call).await?;
            let callee = instance.get_func(&mut store, function.index);
            let callee =
                callee.ok_or_else(|| wasmtime::format_err!("the export is no function"))?;
            let mut results = vec![Val::Bool(false); function.kind.results().len()];
            callee
                .call_async(&mut store, &arguments, &mut results)
                .await?;
            Ok(results.pop())
        };
        let result = outcome(self.metered(&trace, invoked).await?)?.to_string();
        if result.len() > trace.grantee.limits.bytes(Limit::DataMib) {
            return Err(trace.grantee.exceeded(Code::TooLarge, Limit::DataMib));
        }
        Ok(result)
    }
}

/// A `result` is the call's success or failure.
fn outcome(returned: Option<Val>) -> Result<Value> {
    let value = match returned {
        Some(Val::Result(Err(error))) => return Err(failure(error.map(|error| *error))),
        Some(Val::Result(Ok(value))) => value.map(|value| *value),
        plain => plain,
    };
    Ok(match value {
        Some(value) => json!({"result": values::to_json(value)}),
        None => json!({}),
    })
}

fn failure(error: Option<Val>) -> Failure {
    let message = match error.map(values::to_json) {
        None => "the function failed, and does not say why".to_owned(),
        Some(Value::String(text)) => text,
        Some(structure) => structure.to_string(),
    };
    Failure::failed(shorten(&message, MAX_MESSAGE_BYTES))
}
