//! Requests from this host to another. None outlasts the finding that its host is down.

use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use url::Url;

use super::{Hosts, VOUCHER_HEADER, Vouched};
use crate::base::failure::{Doing, Failure, Reason, Result, blocking};
use crate::base::secret;
use crate::services::http;
use crate::services::store::Host;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Below the server's own, so that no request goes out on a connection that is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);

/// A request that one host answers for another.
pub(crate) trait Question: Serialize + DeserializeOwned + Send + Sync + 'static {
    const PATH: &str;
    type Answer: Serialize + DeserializeOwned + Send;
}

/// Apart, since only the second loads the system's certificates.
#[derive(Default)]
pub(super) struct Clients {
    plain: OnceCell<Client>,
    secure: OnceCell<Client>,
}

impl Clients {
    async fn for_url(&self, url: &Url) -> Result<&Client> {
        let client = if url.scheme() == "http" {
            &self.plain
        } else {
            &self.secure
        };
        let build = || {
            let builder = http::client_for(url)
                .no_proxy()
                .connect_timeout(CONNECT_TIMEOUT)
                .pool_idle_timeout(IDLE_TIMEOUT);
            blocking(|| builder.build().doing("set up the client for other hosts"))
        };
        client.get_or_try_init(build).await
    }
}

/// For a request that the host has certainly not acted on.
pub(crate) fn away(host: &Host, how: &str) -> Failure {
    Failure::unavailable(format!("the host {} {how}", host.report.name))
        .with_fix("try again later; `chamberlain host list` shows its state")
        .with_reason(Reason::HostAway)
}

/// For a request about a session that only that host has.
pub(crate) fn check_serves_session(host: &Host) -> Result<()> {
    if !host.is_serving() {
        return Err(away(host, "is down, and has that session"));
    }
    Ok(())
}

/// For a request that the host may have acted on.
fn broke_off(host: &Host, how: &str) -> Failure {
    Failure::unavailable(format!(
        "the host {} has not finished its answer: {how}",
        host.report.name
    ))
}

impl Hosts {
    pub(crate) async fn ask<Q: Question>(&self, host: &Host, question: &Q) -> Result<Q::Answer> {
        let response = self.post(host, Q::PATH, question).await?;
        self.reading(host, response.json::<Result<Q::Answer>>())
            .await?
    }

    /// Returns once the host has accepted the message.
    pub(crate) async fn post(
        &self,
        host: &Host,
        path: &str,
        message: &impl Serialize,
    ) -> Result<Response> {
        let body = serde_json::to_vec(message).doing("encode a message to another host")?;
        let vouched = Vouched::Body(secret::digest(&body));
        let request = self.request(host, Method::POST, path, vouched).await?;
        let response = self.send(host, request.body(body)).await?;
        let status = response.status();
        if status == StatusCode::UNAUTHORIZED {
            let refusal = away(host, "is not the server at its URL");
            return Err(refusal.with_fix("correct its --advertise"));
        }
        if !status.is_success() {
            return Err(away(
                host,
                &format!("has refused this host's request with {status}"),
            ));
        }
        Ok(response)
    }

    pub(crate) async fn request(
        &self,
        host: &Host,
        method: Method,
        path: &str,
        vouched: Vouched,
    ) -> Result<RequestBuilder> {
        if !host.is_up {
            return Err(away(host, "is down"));
        }
        let url: Url = format!("{}{path}", host.report.url)
            .parse()
            .doing("read a host's URL")?;
        let client = self.clients.for_url(&url).await?;
        let voucher = self
            .vouchers
            .issue(&host.id, method.as_str(), url.path(), vouched)?;
        Ok(client.request(method, url).header(VOUCHER_HEADER, voucher))
    }

    pub(crate) async fn send(&self, host: &Host, request: RequestBuilder) -> Result<Response> {
        self.reading(host, request.send()).await
    }

    /// Waits for a part of the host's answer.
    pub(crate) async fn reading<T>(
        &self,
        host: &Host,
        part: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T> {
        let outcome = tokio::select! {
            biased;
            outcome = part => outcome,
            () = self.until_down(host) => return Err(broke_off(host, "it is down")),
        };
        outcome.map_err(|error| {
            if error.is_connect() {
                return away(host, &format!("cannot be reached: {}", http::cause(error)));
            }
            broke_off(host, &http::cause(error))
        })
    }
}
