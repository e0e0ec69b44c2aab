//! Compiles a component in a process of its own. Compiling takes several times the memory of an
//! idle server, and only the end of a process gives all of that back.

use std::ffi::OsString;
use std::process::ExitCode;

use wasmtime::Engine;

use super::child::{self, Bounds};
use super::engine::{self, Allocation};
use super::refusal;
use crate::base::failure::{Code, Failure, Result};

/// The first argument that makes the program the compiler.
pub(crate) const COMMAND: &str = "__compile";

/// Machine code for an engine with that allocation. This blocks, for up to minutes.
pub(super) fn compile(wasm: &[u8], allocation: Allocation, bounds: Bounds) -> Result<Vec<u8>> {
    child::run(COMMAND, &[allocation.argument()], wasm, bounds).map_err(|failure| {
        let setting = match failure.code {
            Code::Timeout => "components.compileSeconds",
            Code::TooLarge => "components.compileMemoryMib",
            _ => return failure,
        };
        Failure::invalid(format!("its compilation was ended: {failure}"))
            .with_fix(format!("the setting {setting} can allow more"))
    })
}

/// The child's side: a component on stdin, and its machine code on stdout.
pub(crate) fn run(arguments: &[OsString]) -> ExitCode {
    child::serve(arguments, |arguments, wasm| {
        compile_here(&wasm, Allocation::named_in(arguments))
    })
}

pub(super) fn compile_here(wasm: &[u8], allocation: Allocation) -> Result<Vec<u8>> {
    Engine::new(&engine::config(allocation))
        .and_then(|engine| engine.precompile_component(wasm))
        .map_err(|error| refusal("it is no valid component", &error))
}
