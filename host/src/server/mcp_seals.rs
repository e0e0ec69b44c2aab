//! Ties each MCP session to the user who began it. Its id reaches them with a seal that holds for
//! them alone, so another's id, or one of the operator's, names no session.

use axum::http::{HeaderMap, HeaderValue};
use ring::hmac;

use crate::base::failure::{Failure, Result};
use crate::rules::policy::UserRef;

const SESSION_HEADER: &str = "mcp-session-id";

#[derive(Clone)]
pub(super) struct SessionSeals(hmac::Key);

impl SessionSeals {
    /// The key lasts as long as the sessions do.
    pub(super) fn new() -> Self {
        Self(hmac::Key::new(
            hmac::HMAC_SHA256,
            &rand::random::<[u8; 32]>(),
        ))
    }

    /// For a response.
    pub(super) fn seal(&self, user: &UserRef, headers: &mut HeaderMap) {
        let Some(id) = headers.remove(SESSION_HEADER) else {
            return;
        };
        let id = id.to_str().unwrap_or_default();
        let seal = hex::encode(hmac::sign(&self.0, sealed_text(user, id).as_bytes()));
        if let Ok(sealed) = HeaderValue::try_from(format!("{id}.{seal}")) {
            headers.insert(SESSION_HEADER, sealed);
        }
    }

    /// For a request.
    pub(super) fn open(&self, user: &UserRef, headers: &mut HeaderMap) -> Result<()> {
        let Some(sealed) = headers.remove(SESSION_HEADER) else {
            return Ok(());
        };
        let id = self
            .id_in(user, &sealed)
            .ok_or_else(|| Failure::not_found("there is no such MCP session"))?;
        headers.insert(SESSION_HEADER, id);
        Ok(())
    }

    fn id_in(&self, user: &UserRef, sealed: &HeaderValue) -> Option<HeaderValue> {
        let (id, seal) = sealed.to_str().ok()?.rsplit_once('.')?;
        hmac::verify(
            &self.0,
            sealed_text(user, id).as_bytes(),
            &hex::decode(seal).ok()?,
        )
        .ok()?;
        id.parse().ok()
    }
}

fn sealed_text(user: &UserRef, id: &str) -> String {
    format!("{} {id}", user.id)
}
