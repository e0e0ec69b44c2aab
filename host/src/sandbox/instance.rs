//! One call's instance, from its creation to its result. No instance serves a second call.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::component::{ResourceTable, ResourceTableError};
use wasmtime::{PoolConcurrencyLimitError, Store, Trap, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::memory::{MemoryBudget, OutOfMemory};
use super::{Program, Sandbox, wasi};
use crate::base::failure::{Code, Failure, Result};
use crate::base::text::{one_line, shorten};
use crate::capabilities::{Call, Trace};
use crate::rules::policy::Limit;

/// A guest needs a few, for its output and its timers.
const MAX_HANDLES: usize = 1024;
const MAX_MESSAGE_BYTES: usize = 8 << 10;

pub(crate) struct State {
    pub(super) call: Call,
    memory: MemoryBudget,
    handles: ResourceTable,
    /// Made on first use, which most calls never reach.
    wasi: Option<WasiCtx>,
}

impl State {
    fn new(call: Call, memory_bytes: usize, handles: ResourceTable) -> Self {
        Self {
            call,
            memory: MemoryBudget { left: memory_bytes },
            handles,
            wasi: None,
        }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: self
                .wasi
                .get_or_insert_with(|| wasi::context(&self.call.trace)),
            table: &mut self.handles,
        }
    }
}

impl Sandbox {
    /// The manifest's JSON.
    pub(crate) async fn describe(&self, program: &Program, call: Call) -> Result<String> {
        let trace = call.trace.clone();
        let mut store = self.store(call);
        self.metered(&trace, async move {
            let instance = program.0.instantiate_async(&mut store).await?;
            instance.call_describe(&mut store).await
        })
        .await
    }

    /// The action's result, a JSON object. Dropping the future ends the guest at once.
    pub(crate) async fn invoke(
        &self,
        program: &Program,
        call: Call,
        input: String,
    ) -> Result<String> {
        let trace = call.trace.clone();
        let mut store = self.store(call);
        let action = &trace.action;
        let invoked = async move {
            let instance = program.0.instantiate_async(&mut store).await?;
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

    fn store(&self, call: Call) -> Store<State> {
        let limits = &call.trace.grantee.limits;
        let memory_bytes = limits.bytes(Limit::MemoryMib);
        let data_bytes = limits.bytes(Limit::DataMib);
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let mut store = Store::new(&self.engine, State::new(call, memory_bytes, handles));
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

    async fn metered<T>(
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

/// Names the limit or the fault that ended a guest.
fn explain(trace: &Trace, error: &wasmtime::Error) -> Failure {
    let grantee = &trace.grantee;
    if error.is::<OutOfMemory>() {
        return grantee.exceeded(Code::Failed, Limit::MemoryMib);
    }
    if error.is::<PoolConcurrencyLimitError>() {
        return Code::Busy.because("the server runs too many calls at once; try again");
    }
    // wasmtime has no error types for its limits on data and on a component's handles.
    let cause = error.root_cause().to_string();
    if cause.contains("too much data") {
        return grantee.exceeded(Code::TooLarge, Limit::DataMib);
    }
    let is_out_of_handles = matches!(error.downcast_ref(), Some(ResourceTableError::Full))
        || (cause.contains("handle") && cause.contains("limit"));
    let what = if is_out_of_handles {
        format!("hit its limit of {MAX_HANDLES} handles")
    } else if matches!(error.downcast_ref::<Trap>(), Some(Trap::StackOverflow)) {
        "hit its stack limit; it may recurse without end".to_owned()
    } else {
        match trace.notes.lock().last_error.as_str() {
            "" => format!("crashed: {}", one_line(&shorten(&cause, 300))),
            last_error => format!("crashed: {last_error}"),
        }
    };
    Failure::failed(format!("{} {what}", trace.action))
}
