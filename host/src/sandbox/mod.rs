//! Compiles components with wasmtime, and runs each call in a fresh instance within its limits.

mod cache;
pub(crate) mod child;
pub(crate) mod compiler;
mod cpu;
mod engine;
mod faults;
mod instance;
mod link;
mod memory;
mod spare;
mod state;
pub(crate) mod stock;
#[cfg(test)]
mod tests;
mod wasi;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmtime::Engine;
use wasmtime::component::{Component, Linker};

use self::cache::Cache;
use self::child::Bounds;
use self::cpu::Ticker;
pub(crate) use self::engine::{Allocation, MAX_CALLS};
pub(crate) use self::link::Program;
use self::memory::Budget;
use self::spare::MAX_SPARES;
use self::state::State;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::process_memory;
use crate::base::text::{one_line, shorten};

pub(crate) struct Sandbox {
    /// It holds the engine that loads programs now. A program keeps the engine that loaded it.
    linker: ArcSwap<Linker<State>>,
    ticker: Ticker,
    cache: Cache,
    /// Compiling takes every core and much memory, so it is done one at a time.
    compiling: Mutex<()>,
    pub(crate) allocation: Allocation,
    compile: fn(&[u8], Allocation, Bounds) -> Result<Vec<u8>>,
    budget: Arc<Budget>,
    /// A permit for each instance that may be made ahead.
    spares: Arc<Semaphore>,
    /// The cache could not be written, so some machine code is only in memory.
    has_code_without_file: AtomicBool,
}

impl Sandbox {
    pub(crate) fn new(cache_folder: PathBuf) -> Result<Self> {
        let (engine, allocation) = engine::create().doing("start the WebAssembly engine")?;
        Self::with_engine(engine, allocation, cache_folder)
    }

    /// It shares the compiled code of a sandbox with that allocation, and reserves no pool.
    pub(crate) fn for_one_call(cache_folder: PathBuf, allocation: Allocation) -> Result<Self> {
        let engine =
            Engine::new(&engine::config(allocation)).doing("start the WebAssembly engine")?;
        Ok(Self {
            spares: Arc::new(Semaphore::new(0)),
            ..Self::with_engine(engine, allocation, cache_folder)?
        })
    }

    fn with_engine(engine: Engine, allocation: Allocation, cache_folder: PathBuf) -> Result<Self> {
        let ticker = Ticker::start().doing("start the CPU timer")?;
        ticker.add(&engine);
        let cache = Cache::new(cache_folder, &engine);
        Ok(Self {
            linker: ArcSwap::from_pointee(link::linker(&engine)?),
            ticker,
            cache,
            compiling: Mutex::default(),
            allocation,
            compile: compiler::compile,
            budget: Arc::default(),
            spares: Arc::new(Semaphore::new(MAX_SPARES as usize)),
            has_code_without_file: AtomicBool::new(false),
        })
    }

    /// A test's program is not the compiler, so this one compiles in its own process.
    #[cfg(test)]
    pub(crate) fn compiling_in_process(cache_folder: PathBuf) -> Result<Self> {
        Ok(Self {
            compile: |wasm, allocation, _| compiler::compile_here(wasm, allocation),
            ..Self::new(cache_folder)?
        })
    }

    pub(crate) fn is_pooled(&self) -> bool {
        self.allocation == Allocation::Pooled
    }

    /// Whether calls have left much memory in the pool, and a new one would compile nothing.
    pub(crate) fn is_pool_worth_renewing(&self) -> bool {
        engine::is_swollen(self.linker.load().engine())
            && !self.has_code_without_file.load(Ordering::SeqCst)
    }

    /// The old pool is freed with the last program that was loaded before. This blocks.
    pub(crate) fn renew_pool(&self) -> Result<()> {
        let engine = engine::pooled().doing("renew the pool of instances")?;
        self.ticker.add(&engine);
        self.linker.store(Arc::new(link::linker(&engine)?));
        Ok(())
    }

    /// Unmaps the machine code of a program that it has loaded, until that runs again.
    #[expect(unsafe_code, reason = "wasmtime has no call for it")]
    pub(crate) fn release_code(&self, program: &Program) {
        if self.has_code_without_file.load(Ordering::SeqCst) {
            return;
        }
        let image = program.instances().linked.component().image_range();
        // SAFETY: `program` keeps it mapped, from a file of the cache, and wasmtime writes nothing
        // to an image.
        unsafe { process_memory::unmap_file_pages(image.start.addr()..image.end.addr()) };
    }

    /// This blocks.
    pub(crate) fn has_compiled(&self, digest: &str) -> bool {
        self.cache.has(digest)
    }

    /// From the cache, else compiled. This blocks, for seconds in the second case.
    pub(crate) fn load(&self, digest: &str, wasm: &[u8], bounds: Bounds) -> Result<Program> {
        let linker = self.linker.load_full();
        let component = self.component(linker.engine(), digest, wasm, bounds)?;
        link::program(&linker, &component)
    }

    fn component(
        &self,
        engine: &Engine,
        digest: &str,
        wasm: &[u8],
        bounds: Bounds,
    ) -> Result<Component> {
        if let Some(cached) = self.cache.get(engine, digest) {
            return Ok(cached);
        }
        check_header(wasm)?;
        let _lock = self.compiling.lock();
        // Whoever had the lock may have compiled the same file.
        if let Some(cached) = self.cache.get(engine, digest) {
            return Ok(cached);
        }
        let code = (self.compile)(wasm, self.allocation, bounds)?;
        if let Err(failure) = self.cache.put(digest, &code) {
            tracing::warn!("the component will be compiled again at the next start: {failure}");
        }
        // From the file, only the pages that run take memory.
        if let Some(cached) = self.cache.get(engine, digest) {
            return Ok(cached);
        }
        self.has_code_without_file.store(true, Ordering::SeqCst);
        load_code(engine, &code)
    }
}

#[expect(
    unsafe_code,
    reason = "wasmtime cannot check machine code that it loads"
)]
fn load_code(engine: &Engine, code: &[u8]) -> Result<Component> {
    // SAFETY: these bytes come straight from the compiler, which is this same program.
    unsafe { Component::deserialize(engine, code) }
        .map_err(|error| refusal("it is no valid component", &error))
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

/// wasmtime quotes names from the file.
fn refusal(what: &str, error: &wasmtime::Error) -> Failure {
    Failure::invalid(format!(
        "{what}: {}",
        one_line(&shorten(&format!("{error:#}"), 500))
    ))
}
