//! Says why a guest ended without a result.

use wasmtime::component::ResourceTableError;
use wasmtime::{PoolConcurrencyLimitError, Trap, WasmBacktrace};

use super::memory::Shortage;
use super::state::MAX_HANDLES;
use crate::base::contract::call::Level;
use crate::base::failure::{Code, Failure};
use crate::base::text::{one_line, shorten};
use crate::capabilities::Trace;
use crate::rules::policy::Limit;

/// Names the limit or the fault that ended a guest.
pub(super) fn explain(trace: &Trace, error: &wasmtime::Error) -> Failure {
    let grantee = &trace.grantee;
    if let Some(shortage) = error.downcast_ref::<Shortage>() {
        return shortage.explain(grantee);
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
    log_backtrace(trace, error);
    Failure::failed(format!("{} {what}", trace.action))
}

/// The innermost frame comes first. A file without a name section has only numbers.
fn log_backtrace(trace: &Trace, error: &wasmtime::Error) {
    let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() else {
        return;
    };
    for frame in backtrace.frames() {
        let function = match frame.func_name() {
            Some(name) => format!("{:#}", rustc_demangle::demangle(&shorten(name, 500))),
            None => format!("function {}", frame.func_index()),
        };
        trace.log(Level::Info, &format!("  at {function}"));
    }
}
