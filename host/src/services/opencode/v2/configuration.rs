//! Reads a directory's defaults and command templates. 2.x gives only the sources of its
//! configuration, so they are merged here.

use std::collections::HashMap;
use std::path::Path;

use reqwest::Method;
use serde::Deserialize;

use super::V2;
use crate::base::contract::types::{ModelRef, Selection};
use crate::base::failure::Result;

/// One source of configuration. They come unmerged, the weakest first.
#[derive(Deserialize)]
struct Source {
    #[serde(rename = "type")]
    kind: String,
    path: Option<String>,
    #[serde(default)]
    info: Config,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Config {
    model: Option<ConfiguredModel>,
    default_agent: Option<String>,
    commands: HashMap<String, Command>,
}

#[derive(Deserialize)]
struct Command {
    template: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ConfiguredModel {
    Parts {
        #[serde(rename = "providerID")]
        provider: String,
        model: String,
    },
    Text(String),
}

impl ConfiguredModel {
    fn into_ref(self) -> Option<ModelRef> {
        match self {
            Self::Parts { provider, model } => Some(ModelRef { provider, model }),
            Self::Text(text) => text.split_once('/').map(|(provider, model)| ModelRef {
                provider: provider.into(),
                model: model.into(),
            }),
        }
    }
}

impl V2 {
    async fn sources(&self, directory: Option<&str>) -> Result<Vec<Source>> {
        self.transport
            .read(self.request_in(Method::GET, "/api/config", directory))
            .await
    }

    /// No route gives a template, so they are read where OpenCode reads them.
    pub(super) async fn configured_templates(
        &self,
        directory: Option<&str>,
        command: &str,
    ) -> Result<Vec<String>> {
        let mut templates = Vec::new();
        for source in self.sources(directory).await? {
            if let Some(configured) = source.info.commands.get(command) {
                templates.extend(configured.template.clone());
            }
            if source.kind != "directory" {
                continue;
            }
            for folder in ["command", "commands"] {
                let file = Path::new(source.path.as_deref().unwrap_or_default())
                    .join(folder)
                    .join(format!("{command}.md"));
                templates.extend(tokio::fs::read_to_string(file).await.ok());
            }
        }
        Ok(templates)
    }

    pub(super) async fn configured_defaults(&self, directory: Option<&str>) -> Result<Selection> {
        let mut defaults = Selection {
            model: None,
            variant: None,
            agent: None,
        };
        for source in self.sources(directory).await? {
            defaults.agent = source.info.default_agent.or(defaults.agent);
            defaults.model = source
                .info
                .model
                .and_then(ConfiguredModel::into_ref)
                .or(defaults.model);
        }
        Ok(defaults)
    }
}
