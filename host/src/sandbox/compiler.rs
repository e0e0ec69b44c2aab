//! Compiles a component in a process of its own. Compiling takes several times the memory of an
//! idle server, and only the end of a process gives all of that back.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::process::{ExitCode, Stdio};

use wasmtime::Engine;

use super::engine::{self, Allocation};
use crate::base::failure::{Doing, Failure, Result};
use crate::base::text::{one_line, shorten};
use crate::services::guard;

/// The first argument that makes the program the compiler.
pub(crate) const COMMAND: &str = "__compile";
const ON_DEMAND: &str = "--on-demand";

/// Machine code for an engine with that allocation. This blocks, for up to minutes.
pub(super) fn compile(wasm: &[u8], allocation: Allocation) -> Result<Vec<u8>> {
    let mut command = guard::own_command(COMMAND).doing("find this program")?;
    if allocation == Allocation::OnDemand {
        command.arg(ON_DEMAND);
    }
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().doing("start the compiler")?;
    if let Some(mut stdin) = child.stdin.take() {
        // It reads all before it writes. If it has died, its status says so below.
        _ = stdin.write_all(wasm);
    }
    let output = child.wait_with_output().doing("wait for the compiler")?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    if output.status.code() != Some(1) {
        return Err(Failure::failed(format!(
            "the compiler ended with {}",
            output.status
        )));
    }
    // wasmtime quotes names from the file.
    let complaint = one_line(&shorten(
        String::from_utf8_lossy(&output.stderr).trim(),
        500,
    ));
    Err(Failure::invalid(format!(
        "it is no valid component: {complaint}"
    )))
}

/// The child's side: a component on stdin, and its machine code on stdout.
pub(crate) fn run(arguments: &[OsString]) -> ExitCode {
    let allocation = if arguments == [ON_DEMAND] {
        Allocation::OnDemand
    } else {
        Allocation::Pooled
    };
    match compile_stdin(allocation) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn compile_stdin(allocation: Allocation) -> wasmtime::Result<()> {
    let mut wasm = Vec::new();
    std::io::stdin().read_to_end(&mut wasm)?;
    let code = compile_here(&wasm, allocation)?;
    let mut stdout = std::io::stdout();
    stdout.write_all(&code)?;
    Ok(stdout.flush()?)
}

pub(super) fn compile_here(wasm: &[u8], allocation: Allocation) -> wasmtime::Result<Vec<u8>> {
    Engine::new(&engine::config(allocation))?.precompile_component(wasm)
}
