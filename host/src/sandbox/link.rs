//! Links a compiled component, and finds out whether it is a family or a stock component.

use std::sync::Arc;

use wasmtime::Engine;
use wasmtime::component::types::{self, ComponentItem};
use wasmtime::component::{Component, HasSelf, Linker, Type};

use super::spare::Instances;
use super::state::State;
use super::stock::Stock;
use super::{refusal, wasi};
use crate::base::contract::{self, FamilyIndices};
use crate::base::failure::{Doing, Failure, Result};

/// A component that is compiled and linked.
#[derive(Clone)]
pub(crate) enum Program {
    /// It describes itself, and takes JSON.
    Family(Arc<LinkedFamily>),
    Stock(Arc<Stock>),
}

pub(crate) struct LinkedFamily {
    pub(super) instances: Instances,
    pub(super) exports: FamilyIndices,
}

impl Program {
    /// Frees the instance that was made ahead for its next call.
    pub(crate) fn drop_spare(&self) {
        self.instances().drop_spare();
    }

    pub(super) fn instances(&self) -> &Instances {
        match self {
            Self::Family(family) => &family.instances,
            Self::Stock(stock) => &stock.instances,
        }
    }
}

/// WASI and the capabilities.
pub(super) fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasi::add_to_linker(&mut linker).doing("link WASI")?;
    contract::Family::add_to_linker::<_, HasSelf<_>>(&mut linker, |state: &mut State| {
        &mut *state.call
    })
    .doing("link the capabilities")?;
    Ok(linker)
}

pub(super) fn program(linker: &Linker<State>, component: &Component) -> Result<Program> {
    let kind = component.component_type();
    check_contract_version(linker.engine(), &kind)?;
    let linked = linker.instantiate_pre(component).map_err(|error| {
        refusal(
            "it has an import that this Chamberlain does not offer",
            &error,
        )
    })?;
    if !is_family(linker.engine(), &kind) {
        return Ok(Program::Stock(Arc::new(Stock::new(linked))));
    }
    let exports = FamilyIndices::new(&linked).map_err(|error| {
        refusal(
            "it does not export describe and invoke as the WIT package has them",
            &error,
        )
    })?;
    let instances = Instances::new(linked);
    Ok(Program::Family(Arc::new(LinkedFamily {
        instances,
        exports,
    })))
}

fn is_family(engine: &Engine, kind: &types::Component) -> bool {
    let parameters_of = |name: &str| match kind.get_export(engine, name)?.ty {
        ComponentItem::ComponentFunc(function) => {
            Some(function.params().map(|(_, kind)| kind).collect::<Vec<_>>())
        }
        _ => None,
    };
    parameters_of("describe") == Some(Vec::new())
        && parameters_of("invoke") == Some(vec![Type::String, Type::String])
}

fn check_contract_version(engine: &Engine, kind: &types::Component) -> Result<()> {
    let mut versions = kind
        .imports(engine)
        .filter(|(name, _)| name.starts_with(contract::PACKAGE))
        .filter_map(|(name, _)| Some(name.split_once('@')?.1));
    let Some(version) = versions.find(|version| major(version) != major(contract::VERSION)) else {
        return Ok(());
    };
    let package = contract::PACKAGE;
    let own = contract::VERSION;
    Err(Failure::invalid(format!(
        "it is built for the WIT package {package}@{version}, \
             and this Chamberlain has {own}; rebuild it"
    )))
}

fn major(version: &str) -> Option<&str> {
    version.split('.').next()
}
