//! The models of `models.json`, in OpenCode's terms.

use serde_json::{Map, Value, json};

use super::OfferedModel;
use super::probe::{self, Endpoint};
use crate::base::contract::catalog::Model;
use crate::base::failure::Result;
use crate::base::secret::Secret;
use crate::rules::models::{Declared, ModelFile, Protocol};

/// How a runtime reaches the providers.
pub(crate) enum Reaching<'a> {
    /// With their keys, which it finds in its environment.
    Directly,
    /// Each below that URL, by its id.
    Relay { url: &'a str, token: &'a Secret },
}

fn package_of(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::OpenAi => "@ai-sdk/openai-compatible",
        Protocol::Anthropic => "@ai-sdk/anthropic",
    }
}

/// The members of OpenCode's configuration that make the file its only source of models.
pub(crate) fn configuration_of(file: &ModelFile, reaching: &Reaching<'_>) -> Map<String, Value> {
    let mut providers = Map::new();
    for declared in file.enabled() {
        let provider = providers
            .entry(declared.provider_id)
            .or_insert_with(|| provider_of(declared, reaching));
        provider["models"][declared.name] = model_of(declared);
    }
    let ids: Vec<&String> = providers.keys().collect();
    Map::from_iter([
        ("enabled_providers".to_owned(), json!(ids)),
        ("model".to_owned(), json!(file.defaults.chat)),
        ("small_model".to_owned(), json!(file.defaults.task)),
        ("provider".to_owned(), providers.into()),
    ])
}

fn provider_of(
    Declared {
        provider_id,
        provider,
        ..
    }: Declared<'_>,
    reaching: &Reaching<'_>,
) -> Value {
    let options = match reaching {
        Reaching::Directly => json!({
            "baseURL": provider.api_url.as_str(),
            "apiKey": format!("{{env:{}}}", provider.api_key.variable),
        }),
        Reaching::Relay { url, token } => {
            json!({"baseURL": format!("{url}/{provider_id}"), "apiKey": token.expose()})
        }
    };
    json!({"npm": package_of(provider.protocol), "options": options, "models": {}})
}

fn model_of(Declared { name, model, .. }: Declared<'_>) -> Value {
    let prices = model.prices;
    let mut described = json!({
        "id": model.model_id,
        "name": name,
        "tool_call": true,
        "cost": {
            "input": prices.input,
            "output": prices.output,
            "cache_read": prices.cache_read(),
            "cache_write": prices.cache_write(),
        },
    });
    if let Some(limits) = model.limits {
        described["limit"] = json!({"context": limits.context, "output": limits.output});
    }
    described
}

impl OfferedModel {
    /// For a probe, which needs no OpenCode.
    pub(crate) fn of_declared(declared: Declared<'_>) -> Result<Self> {
        let provider = probe::Provider {
            package: package_of(declared.provider.protocol).to_owned(),
            base_url: Some(declared.provider.api_url.as_str().to_owned()),
            key: Some(declared.provider.api_key.read()?.expose().to_owned()),
            headers: Default::default(),
        };
        Ok(Self {
            model: Model {
                id: declared.id(),
                name: declared.name.to_owned(),
                variants: Vec::new(),
            },
            endpoint: Endpoint {
                upstream: declared.model.model_id.clone(),
                provider,
            },
        })
    }
}
