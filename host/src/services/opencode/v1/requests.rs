//! The permission requests and questions that block a directory's busy sessions.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::{V1, wire};
use crate::base::contract::sessions::Retry;
use crate::base::failure::{Code, Result, if_found};
use crate::services::opencode::client::PendingRequest;

/// Permission requests as their events told of them. 1.x fails to list any of a directory's
/// requests while one, such as a `grep` with no path, has a value that is undefined.
#[derive(Default)]
pub(super) struct Asked(Mutex<Vec<wire::Pending>>);

impl Asked {
    /// `json` is the whole event.
    pub(super) fn follow(&self, event: &wire::Payload, json: &[u8]) {
        let about = &event.properties;
        match event.kind.as_str() {
            "permission.asked" => {
                let asked = serde_json::from_slice::<wire::Envelope<wire::Pending>>(json);
                self.0
                    .lock()
                    .extend(asked.map(|asked| asked.payload.properties));
            }
            "permission.replied" => self
                .0
                .lock()
                .retain(|asked| Some(&asked.id) != about.request.as_ref()),
            "session.idle" => self.0.lock().retain(|asked| asked.session != about.session),
            _ => {}
        }
    }
}

impl V1 {
    pub(super) async fn requests(
        &self,
        directory: &str,
        busy: &HashMap<String, Option<Retry>>,
    ) -> Result<Vec<PendingRequest>> {
        let list = |path| self.read::<Vec<wire::Pending>>(path, Some(directory));
        let (permissions, questions) = tokio::join!(list("/permission"), list("/question"));
        let permissions = match permissions {
            Err(failure) if failure.code == Code::InvalidInput => self.asked.0.lock().clone(),
            listed => listed?,
        };
        let mut requests = Vec::new();
        for pending in permissions.into_iter().chain(questions?) {
            if busy.contains_key(&pending.session) && !self.is_stale(&pending, directory).await? {
                requests.push(pending.into());
            }
        }
        Ok(requests)
    }

    /// A request stays listed after its turn was aborted. The step that asked is complete then.
    async fn is_stale(&self, pending: &wire::Pending, directory: &str) -> Result<bool> {
        let Some(tool) = &pending.tool else {
            return Ok(false);
        };
        let path = format!("/session/{}/message/{}", pending.session, tool.message);
        let step = if_found(self.read::<wire::Message>(&path, Some(directory)).await)?;
        Ok(step.is_none_or(|step| step.info.time.completed.is_some()))
    }
}
