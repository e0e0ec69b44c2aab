//! A connector at a URL. A connection has one credential, and follows no redirect.

use std::time::Duration;

use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde::de::IgnoredAny;
use url::Url;

use super::connection::{Connection, Problem};
use super::http_client::HttpClient;
use super::records::Seals;
use crate::base::failure::{Doing, Result, blocking};
use crate::base::secret::Secret;
use crate::rules::connector::Credential;
use crate::services::http::client_for;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn check(credential: &Credential, seals: &Seals) -> Result<()> {
    let sealed = match credential {
        Credential::None => vec![],
        Credential::Bearer(secret) => vec![secret],
        Credential::OAuth(oauth) => {
            let secret = oauth.sealed_client_secret.iter();
            secret.chain(&oauth.sealed_sign_in).collect()
        }
    };
    sealed
        .into_iter()
        .try_for_each(|sealed| seals.open::<IgnoredAny>(sealed).map(drop))
}

pub(super) async fn connect(url: &Url, bearer: Option<Secret>) -> Result<Connection, Problem> {
    let builder = client_for(url).connect_timeout(CONNECT_TIMEOUT);
    let client = blocking(|| builder.build().doing("make an HTTP client")).await?;
    let mut config =
        StreamableHttpClientTransportConfig::with_uri(url.as_str()).reinit_on_expired_session(true);
    if let Some(secret) = &bearer {
        config = config.auth_header(secret.expose());
    }
    // Some services take their key in the URL.
    let in_query = url.query_pairs().filter(|(name, _)| names_key(name));
    let in_query = in_query.map(|(_, value)| Secret::new(value));
    let secrets = in_query
        .chain(bearer)
        .chain([Secret::new(url.as_str())])
        .collect();
    let transport = StreamableHttpClientTransport::with_client(HttpClient(client), config);
    Connection::open(transport, secrets).await
}

fn names_key(parameter: &str) -> bool {
    let parameter = parameter.to_lowercase();
    let words = ["auth", "key", "pass", "secret", "sig", "token"];
    words.iter().any(|word| parameter.contains(word))
}
