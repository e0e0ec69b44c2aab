//! Finds a page's frames. Chromium runs one from another site in a process of its own, which takes
//! a DevTools session of its own.

use chromiumoxide::cdp::browser_protocol::target::{self, SessionId};
use serde_json::Value;

use super::Page;
use crate::base::failure::{Failure, Result};

/// Past it, those that were found before must be found again.
const MAX_KNOWN_FRAMES: usize = 200;

#[derive(Clone)]
pub(super) struct Frame {
    pub(super) id: String,
    pub(super) session: SessionId,
    has_own_session: bool,
}

impl Page {
    pub(super) fn top_frame(&self) -> Frame {
        Frame {
            id: self.main_frame.clone(),
            session: self.session.clone(),
            has_own_session: false,
        }
    }

    /// Without an id, the page's own.
    pub(super) fn frame(&self, id: Option<&str>) -> Result<Frame> {
        let Some(id) = id else {
            return Ok(self.top_frame());
        };
        let known = self.frames.lock().get(id).cloned();
        known.ok_or_else(|| Failure::not_found("the page has no such frame; find it again"))
    }

    /// The id of the frame in the element that the function returns.
    pub(crate) async fn find_frame(
        &self,
        parent: Option<&str>,
        function: &str,
        argument: Value,
    ) -> Result<String> {
        let parent = self.frame(parent)?;
        let node = self.describe_node(&parent, function, argument).await?;
        let id = node["frameId"]
            .as_str()
            .ok_or_else(|| Failure::not_found("that element holds no frame"))?;

        let attach = target::AttachToTargetParams {
            target_id: id.to_owned().into(),
            flatten: Some(true),
        };
        let own_session = self.context.devtools.call(None, attach).await.ok();
        self.remember(Frame {
            id: id.to_owned(),
            has_own_session: own_session.is_some(),
            session: own_session.map_or(parent.session, |attached| attached.session_id),
        });
        Ok(id.to_owned())
    }

    fn remember(&self, frame: Frame) {
        let mut frames = self.frames.lock();
        let is_full = frames.len() >= MAX_KNOWN_FRAMES;
        for (_, old) in frames.extract_if(|id, _| is_full || *id == frame.id) {
            if old.has_own_session {
                self.context.devtools.tell(
                    None,
                    target::DetachFromTargetParams::builder()
                        .session_id(old.session)
                        .build(),
                );
            }
        }
        frames.insert(frame.id.clone(), frame);
    }
}
