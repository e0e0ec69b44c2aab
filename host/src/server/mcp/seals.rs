//! Ties each MCP session to the user who began it. Its id reaches them with a seal that holds for
//! them alone, so another's id, or one of the operator's, names no session. Among several hosts
//! it also says which of them has the session.

use axum::http::{HeaderMap, HeaderValue};
use ring::hmac;

use super::SESSION_HEADER;
use crate::base::failure::{Failure, Result};
use crate::rules::policy::UserRef;
use crate::services::store::HostNumber;

const ON_HOST: char = '@';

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

fn split_host(headers: &HeaderMap) -> Option<(&str, &str)> {
    headers
        .get(SESSION_HEADER)?
        .to_str()
        .ok()?
        .rsplit_once(ON_HOST)
}

pub(super) fn host_of_session(headers: &HeaderMap) -> Option<HostNumber> {
    split_host(headers)?.1.parse().ok().map(HostNumber)
}

pub(super) fn remove_host(headers: &mut HeaderMap) {
    if let Some(Ok(id)) = split_host(headers).map(|(id, _)| id.parse()) {
        headers.insert(SESSION_HEADER, id);
    }
}

pub(super) fn add_host(headers: &mut HeaderMap, HostNumber(number): HostNumber) {
    let id = headers.get(SESSION_HEADER).and_then(|id| id.to_str().ok());
    if let Some(Ok(marked)) = id.map(|id| format!("{id}{ON_HOST}{number}").parse()) {
        headers.insert(SESSION_HEADER, marked);
    }
}
