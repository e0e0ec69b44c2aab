//! `settings`: projects and model preferences.

use super::{Answer, Call};
use crate::base::contract::settings::{Host, Preferences};
use crate::base::contract::types::{ModelRef, Project};
use crate::rules::policy::{Place, ProjectLimit, Right};
use crate::rules::settings::{LoopFiles, ModelId};

impl Call {
    /// The personal scope and the user's projects. Their agents and tasks see only their own.
    fn users_scopes(&self, granted: &ProjectLimit) -> Vec<Project> {
        let theirs = self
            .services
            .accounts
            .projects_of(&self.authority, &self.settings);
        let limit = self.authority.projects().intersect(granted);
        let scopes = std::iter::once(None).chain(theirs.into_iter().map(Some));
        scopes
            .filter(|scope| {
                let path = scope.map(|project| project.path.as_path());
                limit.admits(path)
                    && (self.authority.is_direct() || path == self.authority.mandate().project())
            })
            .map(Place::scope_as_project)
            .collect()
    }
}

impl Host for Call {
    async fn projects(&mut self) -> Answer<Vec<Project>> {
        self.require_somewhere(Right::Settings)?;
        let granted = self.grantee().limit_of(Right::Settings);
        if self.authority.user().is_some() {
            return Ok(self.users_scopes(&granted));
        }
        let limit = self.authority.projects().intersect(&granted);
        Ok(self
            .settings
            .projects
            .iter()
            .filter(|project| limit.admits(Some(&project.path)))
            .map(Project::from)
            .collect())
    }

    async fn is_project(&mut self, id: String) -> Answer<bool> {
        self.require_somewhere(Right::Settings)?;
        if self.authority.user().is_some() {
            return Ok(self
                .users_scopes(&ProjectLimit::All)
                .iter()
                .any(|scope| scope.id == id));
        }
        Ok(self
            .settings
            .projects
            .iter()
            .any(|project| project.id == id))
    }

    async fn confirms_loop_files(&mut self) -> Answer<bool> {
        self.require_somewhere(Right::Settings)?;
        Ok(self.settings.loop_files == LoopFiles::Confirm)
    }

    async fn get_preferences(&mut self) -> Answer<Preferences> {
        self.require_somewhere(Right::Settings)?;
        if self.authority.user().is_some() {
            return Ok(Preferences {
                default_model: self
                    .services
                    .models
                    .as_ref()
                    .map(|file| file.defaults.chat.clone()),
                default_variant: None,
                default_agent: None,
                favorite_models: Vec::new(),
                recent_models: Vec::new(),
            });
        }
        Ok(Preferences {
            default_model: non_blank(self.settings.default_model.as_deref()),
            default_variant: non_blank(self.settings.default_variant.as_deref()),
            default_agent: non_blank(self.settings.default_agent.as_deref()),
            favorite_models: model_refs(&self.settings.favorite_models),
            recent_models: model_refs(&self.settings.recent_models),
        })
    }
}

fn non_blank(value: Option<&str>) -> Option<String> {
    value
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
}

fn model_refs(ids: &[ModelId]) -> Vec<ModelRef> {
    ids.iter()
        .map(|id| ModelRef {
            provider: id.provider.clone(),
            model: id.model.clone(),
        })
        .collect()
}
