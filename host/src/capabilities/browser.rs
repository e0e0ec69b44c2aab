//! `browser`: one page for each family and calling session.

use std::sync::Arc;

use super::{Answer, Call, parse_json};
use crate::base::contract::browser::{Area, Host, Modifiers, PageError, Viewport};
use crate::base::failure::Result;
use crate::rules::policy::Right;
use crate::services::audit::Attribution;
use crate::services::browser::Page;

impl Call {
    /// A caller that is no agent has a page for each directory.
    fn page_owner(&self) -> Result<String> {
        self.require(Right::Browser)?;
        let caller = match self.authority.mandate().origin() {
            Some(session) => session.to_owned(),
            None => {
                let Attribution { who, actor_id, .. } = &self.trace.by;
                format!("{who} {actor_id} {}", self.directory().unwrap_or_default())
            }
        };
        Ok(format!("{} {caller}", self.grantee().name()))
    }

    async fn page(&self) -> Result<Arc<Page>> {
        self.services.browser.page(&self.page_owner()?).await
    }

    async fn page_to_change(&self) -> Result<Arc<Page>> {
        self.require_writable()?;
        self.page().await
    }
}

impl Host for Call {
    async fn navigate(&mut self, url: String, viewport: Option<Viewport>) -> Answer<()> {
        self.require_writable()?;
        let owner = self.page_owner()?;
        Ok(self.services.browser.open(&owner, &url, viewport).await?)
    }

    async fn traverse(&mut self, steps: i32) -> Answer<bool> {
        Ok(self.page_to_change().await?.traverse(steps).await?)
    }

    async fn set_viewport(&mut self, viewport: Viewport) -> Answer<()> {
        Ok(self.page_to_change().await?.set_viewport(viewport).await?)
    }

    async fn evaluate(&mut self, function: String, argument: String) -> Answer<String> {
        let page = self.page_to_change().await?;
        let argument = parse_json("the argument", &argument)?;
        let result = page.evaluate(&function, argument).await?.to_string();
        self.check_size(result.len())?;
        Ok(result)
    }

    async fn evaluate_with_controls(
        &mut self,
        function: String,
        argument: String,
    ) -> Answer<String> {
        let argument = parse_json("the argument", &argument)?;
        let page = self.page_to_change().await?;
        let result = page
            .evaluate_with_controls(&function, argument)
            .await?
            .to_string();
        self.check_size(result.len())?;
        Ok(result)
    }

    async fn click(&mut self, x: f64, y: f64) -> Answer<()> {
        Ok(self.page_to_change().await?.click(x, y).await?)
    }

    async fn type_text(&mut self, text: String) -> Answer<()> {
        Ok(self.page_to_change().await?.type_text(&text).await?)
    }

    async fn press(&mut self, key: String, modifiers: Modifiers) -> Answer<()> {
        Ok(self.page_to_change().await?.press(&key, modifiers).await?)
    }

    async fn screenshot(&mut self, area: Option<Area>) -> Answer<Vec<u8>> {
        let image = self.page().await?.screenshot(area).await?;
        self.check_size(image.len())?;
        Ok(image)
    }

    async fn errors(&mut self) -> Answer<Vec<PageError>> {
        Ok(self.page().await?.errors())
    }

    async fn close(&mut self) -> Answer<bool> {
        self.require_writable()?;
        Ok(self.services.browser.close(&self.page_owner()?).await)
    }
}
