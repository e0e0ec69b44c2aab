//! `models.search`: what OpenCode offers.

use chamberlain_sdk::{Result, catalog};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DEFAULT_LIMIT: u32 = 10;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    /// Words that must all match
    query: Option<String>,
    /// Default 10
    #[schemars(range(min = 1, max = 10_000))]
    #[schemars(extend("help" = "How many to show. Default 10"))]
    limit: Option<u32>,
}

#[derive(Serialize)]
pub(crate) struct Found {
    models: Vec<Model>,
    /// How many match, before the limit.
    total: usize,
}

#[derive(Serialize)]
struct Model {
    model: String,
    name: String,
    variants: Vec<String>,
}

pub(crate) fn search(input: Input) -> Result<Found> {
    let query = input.query.unwrap_or_default().to_lowercase();
    let offered = catalog::models()?.into_iter();
    let mut models: Vec<Model> = offered
        .map(|model| Model {
            model: model.id.to_string(),
            name: model.name,
            variants: model.variants,
        })
        .collect();
    models.retain(|model| {
        let text = format!("{} {}", model.model, model.name).to_lowercase();
        query.split_whitespace().all(|word| text.contains(word))
    });
    let total = models.len();
    models.truncate(input.limit.unwrap_or(DEFAULT_LIMIT) as usize);
    Ok(Found { models, total })
}
