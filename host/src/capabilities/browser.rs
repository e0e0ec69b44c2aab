//! `browser`: one page for each family and calling session.

use std::sync::Arc;

use super::{Answer, Call, parse_json};
use crate::base::contract::browser::{Area, Host, Modifiers, PageError, Viewport};
use crate::base::failure::Result;
use crate::rules::policy::Right;
use crate::services::audit::Attribution;
use crate::services::browser::{Browser, Page, PageOwner, Script};

impl Call {
    /// A caller that is no agent has a page for each directory.
    fn page_owner(&self) -> Result<PageOwner> {
        self.require(Right::Browser)?;
        let caller = match self.authority.mandate().origin() {
            Some(session) => session.to_owned(),
            None => {
                let Attribution { who, actor_id, .. } = &self.trace.by;
                format!("{who} {actor_id} {}", self.directory().unwrap_or_default())
            }
        };
        Ok(PageOwner {
            user_id: self.user_id().map(str::to_owned),
            family: self.grantee().name().to_string(),
            caller,
        })
    }

    fn browser(&self) -> &Browser {
        self.services.browsers.of(self.authority.user())
    }

    async fn page(&self) -> Result<Arc<Page>> {
        self.browser().page(&self.page_owner()?).await
    }

    async fn page_to_change(&self) -> Result<Arc<Page>> {
        self.begin_change()?;
        self.page().await
    }

    async fn run_script(
        &self,
        frame: Option<&str>,
        function: &str,
        argument: &str,
        with_controls: bool,
    ) -> Result<String> {
        let page = self.page_to_change().await?;
        let argument = parse_json("the argument", argument)?;
        let result = page
            .evaluate(Script {
                frame,
                function,
                argument,
                with_controls,
            })
            .await?
            .to_string();
        self.check_size(result.len())?;
        Ok(result)
    }
}

impl Host for Call {
    async fn navigate(&mut self, url: String, viewport: Option<Viewport>) -> Answer<()> {
        self.begin_change()?;
        let owner = self.page_owner()?;
        Ok(self.browser().open(&owner, &url, viewport).await?)
    }

    async fn traverse(&mut self, steps: i32) -> Answer<bool> {
        Ok(self.page_to_change().await?.traverse(steps).await?)
    }

    async fn set_viewport(&mut self, viewport: Viewport) -> Answer<()> {
        Ok(self.page_to_change().await?.set_viewport(viewport).await?)
    }

    async fn evaluate(&mut self, function: String, argument: String) -> Answer<String> {
        Ok(self.run_script(None, &function, &argument, false).await?)
    }

    async fn evaluate_with_controls(
        &mut self,
        function: String,
        argument: String,
    ) -> Answer<String> {
        Ok(self.run_script(None, &function, &argument, true).await?)
    }

    async fn evaluate_in_frame(
        &mut self,
        frame: String,
        function: String,
        argument: String,
        with_controls: bool,
    ) -> Answer<String> {
        Ok(self
            .run_script(Some(&frame), &function, &argument, with_controls)
            .await?)
    }

    async fn find_frame(
        &mut self,
        parent: Option<String>,
        function: String,
        argument: String,
    ) -> Answer<String> {
        let page = self.page_to_change().await?;
        let argument = parse_json("the argument", &argument)?;
        Ok(page
            .find_frame(parent.as_deref(), &function, argument)
            .await?)
    }

    async fn hover(&mut self, x: f64, y: f64) -> Answer<()> {
        Ok(self.page_to_change().await?.hover(x, y).await?)
    }

    async fn accept_dialogs(&mut self, text: Option<String>) -> Answer<()> {
        let page = self.page_to_change().await?;
        // First, since dropping it takes back any answer.
        self.accepting_dialogs = None;
        self.accepting_dialogs = text.map(|text| page.accept_dialogs(text));
        Ok(())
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
        self.begin_change()?;
        Ok(self.browser().close(&self.page_owner()?).await)
    }
}
