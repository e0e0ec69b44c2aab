//! The fake `catalog`.

use crate::catalog::{Agent, Inventory, Model};
use crate::fake::with;
use crate::{ModelRef, Result, Selection};

pub fn models() -> Result<Vec<Model>> {
    Ok(with(|host| host.models.clone()))
}

pub fn declared_models() -> Result<Vec<ModelRef>> {
    Ok(with(|host| host.declared_models.clone()))
}

pub fn model_for(_: crate::catalog::Role) -> Result<Option<ModelRef>> {
    Ok(with(|host| host.role_model.clone()))
}

pub fn agents() -> Result<Vec<Agent>> {
    Ok(with(|host| host.agents.clone()))
}

pub fn commands() -> Result<Vec<String>> {
    Ok(with(|host| host.commands.clone()))
}

pub fn defaults() -> Result<Selection> {
    Ok(with(|host| host.defaults.clone()))
}

pub fn probe(model: &ModelRef) -> Result<Inventory> {
    Ok(with(|host| {
        host.inventories
            .iter()
            .find(|(id, _)| id == model)
            .map_or(Inventory::Listed, |found| found.1)
    }))
}
