//! One call's instance, from its creation to its result. No instance serves a second call.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store, UpdateDeadline};

use super::faults::explain;
use super::memory::Share;
use super::wasi::Wasi;
use super::{Program, Sandbox};
use crate::base::contract::FamilyPre;
use crate::base::failure::{Code, Failure, Result};
use crate::base::text::shorten;
use crate::capabilities::{Call, Trace};
use crate::rules::policy::Limit;

/// A guest needs a few, for its output, its timers, and each open file and request.
pub(super) const MAX_HANDLES: usize = 1024;
pub(super) const MAX_MESSAGE_BYTES: usize = 8 << 10;

pub(crate) struct State {
    pub(super) call: Call,
    pub(super) memory: Share,
    pub(super) handles: ResourceTable,
    pub(super) wasi: Wasi,
}

impl Sandbox {
    /// The manifest's JSON.
    pub(crate) async fn describe(&self, family: &FamilyPre<State>, call: Call) -> Result<String> {
        let trace = call.trace.clone();
        let mut store = self.store(family.engine(), call);
        self.metered(&trace, async move {
            let instance = family.instantiate_async(&mut store).await?;
            instance.call_describe(&mut store).await
        })
        .await
    }

    /// The action's result, a JSON object. Dropping the future ends the guest at once.
    pub(crate) async fn invoke(
        &self,
        program: &Program,
        call: Call,
        input: Map<String, Value>,
    ) -> Result<String> {
        match program {
            Program::Family(family) => self.invoke_family(family, call, input).await,
            Program::Stock(stock) => self.invoke_stock(stock, call, input).await,
        }
    }

    async fn invoke_family(
        &self,
        family: &FamilyPre<State>,
        call: Call,
        input: Map<String, Value>,
    ) -> Result<String> {
        let input = Value::Object(input).to_string();
        let trace = call.trace.clone();
        let mut store = self.store(family.engine(), call);
        let action = &trace.action;
        let invoked = async move {
            let instance = family.instantiate_async(&mut store).await?;
            instance.call_invoke(&mut store, action, &input).await
        };
        let result = self
            .metered(&trace, invoked)
            .await?
            .map_err(|mut failure| {
                failure.message = shorten(&failure.message, MAX_MESSAGE_BYTES).into_owned();
                Failure::from(failure)
            })?;
        if !is_json_object(&result) {
            return Err(Failure::failed(format!(
                "{action} returned something that is not a JSON object"
            )));
        }
        Ok(result)
    }

    pub(super) fn store(&self, engine: &Engine, call: Call) -> Store<State> {
        let limits = &call.trace.grantee.limits;
        let memory_bytes = limits.bytes(Limit::MemoryMib);
        let data_bytes = limits.bytes(Limit::DataMib);
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let state = State {
            memory: Share::new(&self.budget, call.settings(), memory_bytes),
            call,
            handles,
            wasi: Wasi::default(),
        };
        let mut store = Store::new(engine, state);
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(data_bytes);
        store.set_max_component_handles(MAX_HANDLES);
        store.set_epoch_deadline(1);
        // tokio's own yield lets it look for new requests first. A plain wake-up would not.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(
                1,
                Box::pin(tokio::task::yield_now()),
            ))
        });
        store
    }

    pub(super) async fn metered<T>(
        &self,
        trace: &Arc<Trace>,
        call: impl Future<Output = wasmtime::Result<T>>,
    ) -> Result<T> {
        let budget = Duration::from_secs(trace.grantee.limits.get(Limit::CpuSeconds).into());
        let ended = self
            .ticker
            .meter(budget, call)
            .await
            .ok_or_else(|| trace.grantee.exceeded(Code::Failed, Limit::CpuSeconds))?;
        ended.map_err(|error| explain(trace, &error))
    }
}

fn is_json_object(text: &str) -> bool {
    text.trim_start().starts_with('{')
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}
