//! Downloads a component from a web server.

use std::time::Duration;

use futures::TryStreamExt;
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Response, StatusCode};
use url::Url;

use super::{BUNDLE_SUFFIX, MAX_FILE_BYTES, MAX_SIGNATURE_BYTES, Progress, bundle, collect};
use crate::base::failure::{Doing, Failure, Result, blocking};
use crate::rules::signature::Signature;
use crate::services::http::{cause, client_for, is_loopback};

pub(super) const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;

pub(super) fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}

pub(super) async fn download(url: &Url, progress: &Progress) -> Result<Vec<u8>> {
    let response = get(url).await?;
    if !response.status().is_success() {
        let status = response.status();
        return Err(Failure::invalid(format!("its server answered {status}")));
    }
    read(response, MAX_FILE_BYTES, Some(progress)).await
}

pub(super) async fn bundle_beside(file: &Url) -> Result<Vec<Signature>> {
    let mut url = file.clone();
    url.set_path(&format!("{}{BUNDLE_SUFFIX}", file.path()));
    let response = get(&url).await?;
    match response.status() {
        StatusCode::OK => Ok(vec![bundle(
            &read(response, MAX_SIGNATURE_BYTES, None).await?,
        )]),
        // Object stores answer 403 for what is not there.
        StatusCode::NOT_FOUND | StatusCode::FORBIDDEN => Ok(Vec::new()),
        status => Err(Failure::unavailable(format!(
            "its server answered {status}"
        ))),
    }
}

async fn get(url: &Url) -> Result<Response> {
    let began_secure = url.scheme() == "https";
    let follow = move |attempt: Attempt<'_>| {
        let is_weaker = began_secure && attempt.url().scheme() != "https";
        if attempt.previous().len() > MAX_REDIRECTS || is_weaker || !is_secure(attempt.url()) {
            return attempt.error("it redirects too often, or to plain http");
        }
        attempt.follow()
    };
    let builder = client_for(url)
        .redirect(Policy::custom(follow))
        .connect_timeout(SILENCE_TIMEOUT)
        .read_timeout(SILENCE_TIMEOUT);
    let client = blocking(|| builder.build().doing("set up TLS")).await?;
    client.get(url.clone()).send().await.map_err(|error| {
        let host = url.host_str().unwrap_or_default();
        Failure::unavailable(format!("could not fetch it from {host}: {}", cause(error)))
    })
}

async fn read(
    response: Response,
    max_bytes: usize,
    progress: Option<&Progress>,
) -> Result<Vec<u8>> {
    let announced = response.content_length();
    collect(
        response.bytes_stream().map_err(cause),
        announced,
        max_bytes,
        progress,
    )
    .await
}
