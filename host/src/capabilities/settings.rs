//! `settings`: projects and model preferences.

use super::{Answer, Call};
use crate::contract::settings::{Host, Preferences};
use crate::contract::types::{ModelRef, Project};
use crate::policy::{Grant, Right};
use crate::settings::ModelId;

impl Host for Call {
    async fn projects(&mut self) -> Answer<Vec<Project>> {
        self.require_somewhere(Right::Settings)?;
        let limit = self.principal.projects.and(
            &self
                .grantee()
                .access
                .limit_of(|grant| *grant == Grant::Right(Right::Settings)),
        );
        Ok(self
            .settings
            .projects
            .iter()
            .filter(|project| limit.admits(Some(&project.path)))
            .map(Project::from)
            .collect())
    }

    async fn get_preferences(&mut self) -> Answer<Preferences> {
        self.require_somewhere(Right::Settings)?;
        let text = |value: &Option<String>| {
            value
                .as_deref()
                .map(str::trim)
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        let models = |ids: &[ModelId]| {
            ids.iter()
                .map(|id| ModelRef {
                    provider: id.provider.clone(),
                    model: id.model.clone(),
                })
                .collect()
        };
        Ok(Preferences {
            default_model: text(&self.settings.default_model),
            default_variant: text(&self.settings.default_variant),
            default_agent: text(&self.settings.default_agent),
            favorite_models: models(&self.settings.favorite_models),
            recent_models: models(&self.settings.recent_models),
        })
    }
}
