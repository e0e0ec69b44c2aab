//! WASI as a guest gets it: clocks, random bytes, output that goes to the log, and no sockets.
//! Its files and requests are served by `capabilities`, and so meet the policy of `files` and `http`.

mod descriptors;
mod filesystem;
mod http;
mod metered_stream;
mod open_files;
mod output;

use wasmtime::component::Linker;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use self::http::Outgoing;
use self::open_files::OpenFiles;
use self::output::Output;
use super::state::State;
use crate::base::contract::call::Level;
use crate::base::failure::{Code, Failure};
use crate::capabilities::{Call, Trace};

const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// The name that wasmtime-wasi links it under. Guests built for another 0.2 find it too.
const ENVIRONMENT: &str = "wasi:cli/environment@0.2.12";

/// Where a guest finds the scope's root, which is also its working directory.
const ROOT: &str = "/";

/// Each part is made on first use, which most calls never reach.
#[derive(Default)]
pub(super) struct Wasi {
    context: Option<WasiCtx>,
    http: Option<(WasiHttpCtx, Outgoing)>,
    open_files: OpenFiles,
}

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    filesystem::add_to_linker(linker)?;
    add_environment(linker)?;
    linker.allow_shadowing(false);
    Ok(())
}

/// Ours asks the store for the names of secrets, and only when a guest looks.
fn add_environment(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut interface = linker.instance(ENVIRONMENT)?;
    interface.func_wrap("get-arguments", |_, ()| Ok((Vec::<String>::new(),)))?;
    interface.func_wrap("initial-cwd", |_, ()| Ok((Some(ROOT),)))?;
    interface.func_wrap_async("get-environment", |mut store, ()| {
        Box::new(async move {
            let call = &store.data_mut().call;
            Ok((call.environment().await?,))
        })
    })
}

fn context(call: &Call) -> WasiCtx {
    let mut wasi = WasiCtx::builder();
    wasi.stdout(Output::new(&call.trace, Level::Info))
        .stderr(Output::new(&call.trace, Level::Warn))
        .max_random_size(MAX_RANDOM_BYTES);
    wasi.allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .build()
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: self.wasi.context.get_or_insert_with(|| context(&self.call)),
            table: &mut self.handles,
        }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let (ctx, hooks) = self.wasi.http.get_or_insert_with(|| {
            let outgoing = Outgoing::new(self.call.requester(), self.memory.clone());
            (WasiHttpCtx::new(), outgoing)
        });
        WasiHttpCtxView {
            ctx,
            hooks,
            table: &mut self.handles,
        }
    }
}

/// WASI gives the guest only an error number. If the call then fails, its caller gets the cause.
fn keep_for_caller(trace: &Trace, failure: &Failure) {
    if matches!(failure.code, Code::Denied | Code::TooLarge | Code::Busy) {
        trace.notes.lock().untold_refusal = Some(failure.to_string());
    }
}
