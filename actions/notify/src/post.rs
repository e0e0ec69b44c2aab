//! One attempt to bring a notice to its receiver.

use chamberlain_sdk::http::{self, Request, Response};
use chamberlain_sdk::{Result, call, spaces};

use crate::channel::Channel;
use crate::format::Notice;

/// Why an attempt did not succeed. It quotes nothing of the answer, which may echo the URL's path.
pub(crate) struct FailedAttempt {
    pub(crate) error: String,
    /// The same request would be refused again.
    pub(crate) is_final: bool,
    pub(crate) retry_after_ms: u64,
}

/// A redirect is a refusal, since following it could drop the body.
pub(crate) fn post(channel: &Channel, notice: &Notice) -> Result<(), FailedAttempt> {
    // A missing grant or a host that is down may be put right.
    let response = request(channel, notice)
        .and_then(|request| http::fetch_once(&request))
        .map_err(|failure| FailedAttempt {
            error: failure.message,
            is_final: false,
            retry_after_ms: 0,
        })?;
    let status = response.status;
    if (200..300).contains(&status) {
        return Ok(());
    }
    Err(FailedAttempt {
        error: format!("{} answered with the status {status}", channel.shown.origin),
        is_final: status < 500 && ![408, 425, 429].contains(&status),
        retry_after_ms: retry_after_ms(&response).unwrap_or_default(),
    })
}

fn request(channel: &Channel, notice: &Notice) -> Result<Request> {
    let mut message = channel.shown.format.message(notice)?;
    if let Some(sealed) = &channel.sealed_secret {
        message.sign(&notice.id, call::now() / 1000, &spaces::unseal(sealed)?)?;
    }
    let headers = message.headers.into_iter();
    Ok(Request {
        method: "POST".to_owned(),
        url: spaces::unseal(&channel.sealed_url)?,
        headers: headers
            .map(|(name, value)| (name.to_owned(), value))
            .collect(),
        body: message.body.into_bytes(),
        secrets: Vec::new(),
    })
}

fn retry_after_ms(response: &Response) -> Option<u64> {
    let (_, value) = response
        .headers
        .iter()
        .find(|(name, _)| name == "retry-after")?;
    let seconds: u64 = value.trim().parse().ok()?;
    Some(seconds.saturating_mul(1000))
}
