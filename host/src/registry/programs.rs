//! Where a family's program comes from. An installed file is loaded only if it still has its digest.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Record, built_in};
use crate::base::failure::{Doing, Failure, Result, blocking};
use crate::base::names::FamilyName;
use crate::base::secret;
use crate::rules::home::Home;
use crate::sandbox::child::Bounds;
use crate::sandbox::{Program, Sandbox};

#[derive(Clone)]
pub(super) struct Programs {
    pub(super) sandbox: Arc<Sandbox>,
    /// It holds the files of installed components.
    pub(super) data: Home,
}

/// One family's.
#[derive(Clone)]
pub(super) struct Source {
    sandbox: Arc<Sandbox>,
    name: FamilyName,
    digest: String,
    path: PathBuf,
    embedded: Option<&'static [u8]>,
}

impl Source {
    pub(super) fn of(record: &Record, programs: &Programs) -> Self {
        let name = record.manifest.name.clone();
        let built_in = built_in::named(&name).filter(|_| record.is_built_in());
        Self {
            sandbox: programs.sandbox.clone(),
            name,
            digest: record.digest.clone(),
            path: programs.data.component(&record.digest),
            embedded: built_in.map(|(built_in, _)| built_in.wasm),
        }
    }

    pub(super) async fn load(self) -> Result<Program> {
        let name = self.name.clone();
        blocking(move || self.read()).await.map_err(|failure| {
            Failure::unavailable(format!(
                "the component {name} is damaged: {failure}; \
                 install it again with `chamberlain component add`"
            ))
        })
    }

    /// This blocks.
    pub(super) fn compile(&self) -> Result<()> {
        if self.sandbox.has_compiled(&self.digest) {
            return Ok(());
        }
        self.read().map(drop)
    }

    fn read(&self) -> Result<Program> {
        if let Some(wasm) = self.embedded {
            return self.sandbox.load(&self.digest, wasm, Bounds::GENEROUS);
        }
        let wasm = std::fs::read(&self.path).doing("read its file")?;
        if secret::digest(&wasm) != self.digest {
            return Err(Failure::failed(
                "its file has changed since it was installed",
            ));
        }
        self.sandbox.load(&self.digest, &wasm, Bounds::GENEROUS)
    }
}
