//! `inference`: one answer of a model. Where there is a model file, the model must be declared there.

use super::catalog::not_offered;
use super::{Answer, Call};
use crate::base::contract::inference::Host;
use crate::base::contract::types::ModelRef;
use crate::rules::policy::Right;

impl Host for Call {
    async fn generate(&mut self, prompt: String, mut model: Option<ModelRef>) -> Answer<String> {
        self.require(Right::Generate)?;
        if let Some(file) = &self.services.models {
            let declared = match &model {
                Some(model) => Some(file.find(model).ok_or_else(|| not_offered(model))?),
                None => file.named(&file.defaults.task),
            };
            model = declared.map(|declared| declared.id());
        }
        if let Some(user) = self.authority.user() {
            self.services.relay.check_budget(user).await?;
        }
        let directory = self.directory().filter(|_| self.authority.user().is_none());
        let answer = self
            .runtime()
            .await?
            .generate(directory, prompt, model)
            .await?;
        self.check_size(answer.len())?;
        Ok(answer)
    }
}
