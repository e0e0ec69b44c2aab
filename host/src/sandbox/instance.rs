//! One call's instance, from its creation to its result. No instance serves a second call.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::faults::explain;
use super::link::LinkedFamily;
use super::{Program, Sandbox};
use crate::base::failure::{Code, Failure, Result};
use crate::base::text::shorten;
use crate::capabilities::{Call, Trace};
use crate::rules::policy::Limit;

pub(super) const MAX_MESSAGE_BYTES: usize = 8 << 10;

impl Sandbox {
    /// The manifest's JSON.
    pub(crate) async fn describe(&self, family: &LinkedFamily, call: Call) -> Result<String> {
        let trace = call.trace.clone();
        self.metered(&trace, async move {
            let (mut store, instance) = self.instantiate(&family.instances, call).await?;
            let exports = family.exports.load(&mut store, &instance)?;
            exports.call_describe(&mut store).await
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
        family: &LinkedFamily,
        call: Call,
        input: Map<String, Value>,
    ) -> Result<String> {
        let input = Value::Object(input).to_string();
        let trace = call.trace.clone();
        let action = &trace.action;
        let invoked = async move {
            let (mut store, instance) = self.instantiate(&family.instances, call).await?;
            let exports = family.exports.load(&mut store, &instance)?;
            exports.call_invoke(&mut store, action, &input).await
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

    pub(super) async fn metered<T>(
        &self,
        trace: &Arc<Trace>,
        call: impl Future<Output = wasmtime::Result<T>>,
    ) -> Result<T> {
        let budget = Duration::from_secs(trace.grantee.limits.get(Limit::CpuSeconds).into());
        let ended = self
            .ticker
            .meter(budget, pin!(call))
            .await
            .ok_or_else(|| trace.grantee.exceeded(Code::Failed, Limit::CpuSeconds))?;
        ended.map_err(|error| explain(trace, &error))
    }
}

fn is_json_object(text: &str) -> bool {
    text.trim_start().starts_with('{')
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}
