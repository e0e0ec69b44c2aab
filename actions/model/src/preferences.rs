//! `models.list`: what the settings prefer.

use chamberlain_sdk::{ModelRef, NoInput, Result, settings};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Preferences {
    default_model: Option<String>,
    default_variant: Option<String>,
    default_agent: Option<String>,
    favorite_models: Vec<ModelId>,
    recent_models: Vec<ModelId>,
}

#[derive(Serialize)]
struct ModelId {
    #[serde(rename = "providerID")]
    provider: String,
    #[serde(rename = "modelID")]
    model: String,
}

pub(crate) fn list(_: NoInput) -> Result<Preferences> {
    let stored = settings::get_preferences()?;
    Ok(Preferences {
        default_model: stored.default_model,
        default_variant: stored.default_variant,
        default_agent: stored.default_agent,
        favorite_models: model_ids(stored.favorite_models),
        recent_models: model_ids(stored.recent_models),
    })
}

fn model_ids(models: Vec<ModelRef>) -> Vec<ModelId> {
    models
        .into_iter()
        .map(|id| ModelId {
            provider: id.provider,
            model: id.model,
        })
        .collect()
}
