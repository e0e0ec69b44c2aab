//! Compiles components with wasmtime, and runs each call in a fresh instance within its limits.

mod cache;
pub(crate) mod compiler;
mod cpu;
mod engine;
mod instance;
mod memory;
#[cfg(test)]
mod tests;
mod wasi;

use std::path::PathBuf;

use parking_lot::Mutex;
use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, Linker};

use self::cache::Cache;
use self::cpu::Ticker;
use self::engine::Allocation;
pub(crate) use self::engine::MAX_CALLS;
use self::instance::State;
use crate::base::contract::{self, FamilyPre};
use crate::base::failure::{Doing, Failure, Result};
use crate::base::text::{one_line, shorten};

/// A component that is compiled and linked.
#[derive(Clone)]
pub(crate) struct Program(FamilyPre<State>);

pub(crate) struct Sandbox {
    engine: Engine,
    linker: Linker<State>,
    ticker: Ticker,
    cache: Cache,
    /// Compiling takes every core and much memory, so it is done one at a time.
    compiling: Mutex<()>,
    allocation: Allocation,
    compile: fn(&[u8], Allocation) -> Result<Vec<u8>>,
}

impl Sandbox {
    pub(crate) fn new(cache_folder: PathBuf) -> Result<Self> {
        let (engine, allocation) = engine::create().doing("start the WebAssembly engine")?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker).doing("link WASI")?;
        contract::Family::add_to_linker::<_, HasSelf<_>>(&mut linker, |state: &mut State| {
            &mut state.call
        })
        .doing("link the capabilities")?;
        let ticker = Ticker::start(&engine).doing("start the CPU timer")?;
        let cache = Cache::new(cache_folder, &engine);
        Ok(Self {
            engine,
            linker,
            ticker,
            cache,
            compiling: Mutex::default(),
            allocation,
            compile: compiler::compile,
        })
    }

    /// A test's program is not the compiler, so this one compiles in its own process.
    #[cfg(test)]
    pub(crate) fn compiling_in_process(cache_folder: PathBuf) -> Result<Self> {
        Ok(Self {
            compile: |wasm, allocation| compiler::compile_here(wasm, allocation).doing("compile"),
            ..Self::new(cache_folder)?
        })
    }

    pub(crate) fn is_pooled(&self) -> bool {
        self.allocation == Allocation::Pooled
    }

    /// From the cache, else compiled. This blocks, for seconds in the second case.
    pub(crate) fn load(&self, digest: &str, wasm: &[u8]) -> Result<Program> {
        if let Some(cached) = self.cache.get(&self.engine, digest) {
            return self.link(&cached);
        }
        check_header(wasm)?;
        let _lock = self.compiling.lock();
        let code = (self.compile)(wasm, self.allocation)?;
        if let Err(failure) = self.cache.put(digest, &code) {
            tracing::warn!("the component will be compiled again at the next start: {failure}");
        }
        // From the file, only the pages that run take memory.
        match self.cache.get(&self.engine, digest) {
            Some(cached) => self.link(&cached),
            None => self.link(&self.load_code(&code)?),
        }
    }

    #[expect(
        unsafe_code,
        reason = "wasmtime cannot check machine code that it loads"
    )]
    fn load_code(&self, code: &[u8]) -> Result<Component> {
        // SAFETY: these bytes come straight from the compiler, which is this same program.
        unsafe { Component::deserialize(&self.engine, code) }
            .map_err(|error| refusal("it is no valid component", &error))
    }

    fn link(&self, component: &Component) -> Result<Program> {
        let kind = component.component_type();
        let versions = kind
            .imports(&self.engine)
            .filter(|(name, _)| name.starts_with(contract::PACKAGE))
            .filter_map(|(name, _)| name.split_once('@'));
        if let Some(version) = versions
            .map(|(_, version)| version)
            .find(|version| major(version) != major(contract::VERSION))
        {
            let package = contract::PACKAGE;
            let own = contract::VERSION;
            return Err(Failure::invalid(format!(
                "it is built for the WIT package {package}@{version}, \
                 and this Chamberlain has {own}; rebuild it"
            )));
        }
        let linked = self.linker.instantiate_pre(component).map_err(|error| {
            refusal(
                "it has an import that this Chamberlain does not offer",
                &error,
            )
        })?;
        FamilyPre::new(linked).map(Program).map_err(|error| {
            refusal(
                "it does not export describe and invoke as the WIT package has them",
                &error,
            )
        })
    }
}

fn check_header(wasm: &[u8]) -> Result<()> {
    if !wasm.starts_with(b"\0asm") {
        return Err(Failure::invalid(
            "it is not WebAssembly; \
             `chamberlain component build` prints the path of the file to use",
        ));
    }
    if wasm.starts_with(b"\0asm\x01\0\0\0") {
        return Err(Failure::invalid(
            "it is a plain WebAssembly module, not a component; \
             build it with `chamberlain component build`",
        ));
    }
    Ok(())
}

fn major(version: &str) -> Option<&str> {
    version.split('.').next()
}

/// wasmtime quotes names from the file.
fn refusal(what: &str, error: &wasmtime::Error) -> Failure {
    Failure::invalid(format!(
        "{what}: {}",
        one_line(&shorten(&format!("{error:#}"), 500))
    ))
}
