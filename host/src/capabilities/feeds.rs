//! `feeds`: a session's turn as it happens.

use std::time::{Duration, Instant};

use super::forwarding::{Function, on_its_host};
use super::{Answer, Call};
use crate::base::contract::feeds::{Host, Page};
use crate::rules::policy::Right;

impl Host for Call {
    async fn read(&mut self, id: String, after: Option<String>, timeout_ms: u32) -> Answer<Page> {
        on_its_host!(self, id, Function::ReadFeed(after, timeout_ms));
        let session = self.session(&id, Right::Read).await?;
        let timeout = Duration::from_millis(timeout_ms.into());
        let page = self
            .runtime()
            .await?
            .read_feed(&session, after.as_deref(), timeout)
            .await?;
        if page.is_last {
            self.fresh_since = Instant::now();
        }
        Ok(page)
    }
}
