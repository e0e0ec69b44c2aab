//! `models.json`: the providers and models that the operator declares. Where it exists, there are
//! no others. No error here quotes an address or a key.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use url::Url;

use crate::base::contract::types::ModelRef;
use crate::base::failure::{Failure, Result};
use crate::base::secret::FromEnvironment;
use crate::base::text::{listed, shorten};
use crate::rules::home::{Home, MODELS_VARIABLE};
use crate::rules::settings;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelFile {
    pub(crate) providers: BTreeMap<String, Provider>,
    pub(crate) defaults: Defaults,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Provider {
    pub(crate) api_url: ApiUrl,
    pub(crate) api_key: FromEnvironment,
    #[serde(default)]
    pub(crate) protocol: Protocol,
    models: BTreeMap<String, Model>,
}

/// With no slash at its end.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ApiUrl(pub(crate) Url);

#[derive(Deserialize, Default, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Protocol {
    #[default]
    OpenAi,
    Anthropic,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Model {
    /// The name that the provider knows it by.
    pub(crate) model_id: String,
    pub(crate) limits: Option<Limits>,
    #[serde(default)]
    pub(crate) prices: Prices,
    #[serde(default)]
    disabled: bool,
    /// Whether a caller can choose it. One that they cannot may still be a default.
    #[serde(default = "yes")]
    pub(crate) selectable: bool,
}

fn yes() -> bool {
    true
}

/// In tokens.
#[derive(Deserialize, Clone, Copy)]
#[serde(deny_unknown_fields)]
pub(crate) struct Limits {
    pub(crate) context: u64,
    pub(crate) output: u64,
}

/// For a million tokens. Those of the cache cost as much as input, unless they are given.
#[derive(Deserialize, Default, Clone, Copy)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Prices {
    pub(crate) input: f64,
    pub(crate) output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

impl Prices {
    pub(crate) fn cache_read(&self) -> f64 {
        self.cache_read.unwrap_or(self.input)
    }

    pub(crate) fn cache_write(&self) -> f64 {
        self.cache_write.unwrap_or(self.input)
    }
}

/// Each is `provider/name`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Defaults {
    pub(crate) chat: String,
    pub(crate) task: String,
    pub(crate) learning_gate: String,
}

/// A model that is not disabled.
#[derive(Clone, Copy)]
pub(crate) struct Declared<'a> {
    pub(crate) provider_id: &'a str,
    pub(crate) provider: &'a Provider,
    pub(crate) name: &'a str,
    pub(crate) model: &'a Model,
}

impl Declared<'_> {
    pub(crate) fn id(&self) -> ModelRef {
        ModelRef {
            provider: self.provider_id.to_owned(),
            model: self.name.to_owned(),
        }
    }

    pub(crate) fn full_name(&self) -> String {
        format!("{}/{}", self.provider_id, self.name)
    }
}

impl TryFrom<String> for ApiUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_plain = |url: &Url| {
            ["http", "https"].contains(&url.scheme())
                && url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
        };
        let url = Url::parse(text.trim().trim_end_matches('/'))
            .ok()
            .filter(is_plain);
        url.map(Self)
            .ok_or("api_url must be an http or https URL, with no login and no query")
    }
}

impl ApiUrl {
    pub(crate) fn as_str(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }
}

impl ModelFile {
    /// None if the home has no such file. This blocks.
    pub(crate) fn load(home: &Home) -> Result<Option<Self>> {
        let path = home.models();
        if path.exists() {
            return Self::from_text(&settings::read_text(&path)?, &path).map(Some);
        }
        if path.starts_with(home.path()) {
            return Ok(None);
        }
        let cause = format!(
            "{MODELS_VARIABLE} names {}, which does not exist",
            path.display()
        );
        Err(Failure::invalid(cause).with_fix("correct or unset it"))
    }

    fn from_text(text: &str, path: &Path) -> Result<Self> {
        let file: Option<Self> = settings::parse(text, path)?;
        let checked = file
            .ok_or_else(|| "it is empty; give providers and defaults, or delete it".to_owned())
            .and_then(|file| file.check().map(|()| file));
        checked.map_err(|problem| Failure::invalid(format!("{}: {problem}", path.display())))
    }

    fn check(&self) -> Result<(), String> {
        let is_id_character = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        for id in self.providers.keys() {
            if id.is_empty() || !id.chars().all(is_id_character) {
                return Err(format!(
                    "the provider id {:?} must be letters, digits, dashes and underscores",
                    shorten(id, 40)
                ));
            }
        }
        for declared in self.enabled() {
            let prices = declared.model.prices;
            let all = [
                prices.input,
                prices.output,
                prices.cache_read(),
                prices.cache_write(),
            ];
            if declared.model.model_id.trim().is_empty() || all.iter().any(|price| *price < 0.0) {
                let name = declared.full_name();
                return Err(format!("{name} needs a model_id, and no price below 0"));
            }
        }
        let Defaults {
            chat,
            task,
            learning_gate,
        } = &self.defaults;
        for (role, name) in [
            ("chat", chat),
            ("task", task),
            ("learning_gate", learning_gate),
        ] {
            let Some(declared) = self.named(name) else {
                return Err(format!(
                    "defaults.{role} names {:?}, and the enabled models are {}",
                    shorten(name, 80),
                    listed(self.enabled().map(|declared| declared.full_name()))
                ));
            };
            if role == "chat" && !declared.model.selectable {
                return Err(format!(
                    "defaults.chat names {name}, which must be selectable"
                ));
            }
        }
        Ok(())
    }

    /// Fails if the key of a provider that is in use is not in the environment.
    pub(crate) fn check_keys(&self) -> Result<()> {
        self.enabled()
            .try_for_each(|declared| declared.provider.api_key.read().map(drop))
    }

    pub(crate) fn enabled(&self) -> impl Iterator<Item = Declared<'_>> {
        self.providers.iter().flat_map(|(provider_id, provider)| {
            let models = provider.models.iter().filter(|(_, model)| !model.disabled);
            models.map(move |(name, model)| Declared {
                provider_id,
                provider,
                name,
                model,
            })
        })
    }

    pub(crate) fn find(&self, id: &ModelRef) -> Option<Declared<'_>> {
        self.enabled()
            .find(|declared| declared.provider_id == id.provider && declared.name == id.model)
    }

    /// By `provider/name`.
    pub(crate) fn named(&self, name: &str) -> Option<Declared<'_>> {
        self.enabled().find(|declared| declared.full_name() == name)
    }

    pub(crate) fn is_selectable(&self, id: &ModelRef) -> bool {
        self.find(id)
            .is_some_and(|declared| declared.model.selectable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOUND: &str = r#"{
        "providers": {"team": {"api_url": "https://models.example/v1/", "api_key": "{env:KEY}",
            "models": {"chat": {"model_id": "a"}, "old": {"model_id": "b", "disabled": true},
                "helper": {"model_id": "c", "selectable": false}}}},
        "defaults": {"chat": "team/chat", "task": "team/helper", "learning_gate": "team/helper"}
    }"#;

    #[test]
    fn a_disabled_model_does_not_exist() {
        let file = ModelFile::from_text(&format!("\u{feff}{SOUND}"), Path::new("f")).unwrap();
        let names = Vec::from_iter(file.enabled().map(|declared| declared.full_name()));
        assert_eq!(names, ["team/chat", "team/helper"]);
        assert_eq!(
            file.providers["team"].api_url.as_str(),
            "https://models.example/v1"
        );
    }

    #[test]
    fn a_fault_is_named_without_the_key_or_the_address() {
        let faults = [
            ("{env:KEY}", "sk-hidden", "{env:NAME}"),
            ("https://models", "https://me:sk-hidden@models", "api_url"),
            (
                r#""task": "team/helper""#,
                r#""task": "team/old""#,
                "defaults.task",
            ),
            (
                r#""chat": "team/chat""#,
                r#""chat": "team/helper""#,
                "selectable",
            ),
            (r#", "learning_gate": "team/helper""#, "", "learning_gate"),
            ("disabled", "disable", "disable"),
        ];
        for (sound, faulty, naming) in faults {
            let text = SOUND.replace(sound, faulty);
            let message = ModelFile::from_text(&text, Path::new("f"))
                .err()
                .unwrap()
                .to_string();
            assert!(message.contains(naming), "{message}");
            assert!(
                !message.contains("sk-hidden") && !message.contains("example"),
                "{message}"
            );
        }
    }
}
