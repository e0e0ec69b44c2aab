//! Passes a runtime's model calls on to the providers, so that no runtime holds a key. It checks the
//! model and the user's budget first, and records what each call has used.

mod meter;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, Response, header};
use bytes::Bytes;
use futures::StreamExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use self::meter::Meter;
use crate::base::clock;
use crate::base::failure::{Code, Doing, Failure, Result, blocking};
use crate::base::metrics;
use crate::base::text::shorten;
use crate::rules::models::{Declared, ModelFile, Protocol};
use crate::rules::policy::UserRef;
use crate::rules::settings::SettingsFile;
use crate::services::store::Store;
use crate::services::{http, opencode};

/// A full context window, with some images.
pub(crate) const MAX_REQUEST_BYTES: usize = 32 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A model may think this long before it says anything.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(600);
/// No other header passes, in either direction.
const REQUEST_HEADERS: [&str; 2] = ["anthropic-version", "anthropic-beta"];
const RESPONSE_HEADERS: [&str; 2] = ["content-type", "retry-after"];

pub(crate) struct Relay {
    models: Option<Arc<ModelFile>>,
    settings: Arc<SettingsFile>,
    store: Arc<dyn Store>,
    /// By provider, so that connections are kept.
    clients: Mutex<HashMap<String, reqwest::Client>>,
}

pub(crate) struct ModelCall {
    pub(crate) provider: String,
    /// Below the provider's URL.
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Relay {
    pub(crate) fn new(
        models: Option<Arc<ModelFile>>,
        settings: Arc<SettingsFile>,
        store: Arc<dyn Store>,
    ) -> Self {
        Self {
            models,
            settings,
            store,
            clients: Mutex::default(),
        }
    }

    /// # Errors
    /// `busy` once the user has used the day's tokens or cost.
    pub(crate) async fn check_budget(&self, user: &UserRef) -> Result<()> {
        let settings = self.settings.current();
        let limits = &settings.users;
        if limits.tokens_per_day.is_none() && limits.cost_per_day.is_none() {
            return Ok(());
        }
        let today = self
            .store
            .relayed(&user.id, &clock::day_of(clock::now()))
            .await?;
        let tokens: u64 = today.iter().map(|used| used.input + used.output).sum();
        let cost: f64 = today.iter().map(|used| used.cost).sum();
        if let Some(most) = limits.tokens_per_day
            && tokens >= most
        {
            return Err(over_budget(
                user,
                &format!("{most} tokens"),
                "users.tokensPerDay",
            ));
        }
        if let Some(most) = limits.cost_per_day
            && cost >= most
        {
            return Err(over_budget(
                user,
                &format!("cost of {most}"),
                "users.costPerDay",
            ));
        }
        Ok(())
    }

    /// The provider's answer as it comes. No failure holds its address or its key.
    pub(crate) async fn pass_on(&self, user: &UserRef, call: ModelCall) -> Result<Response<Body>> {
        let declared = self.model_of(&call)?;
        self.check_budget(user).await?;

        let provider = declared.provider;
        let key = provider.api_key.read()?;
        let url = format!("{}/{}", provider.api_url.as_str(), call.path);
        let request = self.client_of(declared).await?.post(url);
        let mut request = match provider.protocol {
            Protocol::OpenAi => request.bearer_auth(key.expose()),
            Protocol::Anthropic => request.header("x-api-key", key.expose()),
        };
        request = request
            .headers(only(&call.headers, &REQUEST_HEADERS))
            .header(header::CONTENT_TYPE, "application/json");

        // It exists from here on, so a runtime that hangs up early is charged all the same.
        let mut meter = Meter::new(self.store.clone(), user, declared, call.body.len());
        let Ok(answer) = request.body(call.body).send().await else {
            meter.cancel();
            return Err(Failure::unavailable(format!(
                "the provider {} cannot be reached",
                call.provider
            )));
        };
        let status = answer.status();
        let headers = only(answer.headers(), &RESPONSE_HEADERS);
        let body = if status.is_success() {
            Body::from_stream(answer.bytes_stream().map(move |chunk| {
                chunk
                    .inspect(|chunk| meter.read(chunk))
                    .map_err(reqwest::Error::without_url)
            }))
        } else {
            meter.cancel();
            let host = provider.api_url.0.authority();
            scrubbed_error(answer, &[key.expose(), host]).await.into()
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        *response.headers_mut() = headers;
        Ok(response)
    }

    fn model_of(&self, call: &ModelCall) -> Result<Declared<'_>> {
        /// A body that names two is refused, since the provider might read the other.
        #[derive(Deserialize)]
        struct Named {
            model: String,
        }

        let Named { model } = serde_json::from_slice(&call.body)
            .map_err(|_| Failure::invalid("the request names no one model"))?;
        let mut enabled = self.models.iter().flat_map(|file| file.enabled());
        let declared = enabled
            .find(|declared| {
                declared.provider_id == call.provider && declared.model.model_id == model
            })
            .ok_or_else(|| {
                Failure::denied(format!("the model {} is not enabled", shorten(&model, 80)))
            })?;
        let path = match declared.provider.protocol {
            Protocol::OpenAi => "chat/completions",
            Protocol::Anthropic => "messages",
        };
        if call.path != path {
            return Err(Failure::denied("the relay passes on model calls alone"));
        }
        Ok(declared)
    }

    async fn client_of(&self, declared: Declared<'_>) -> Result<reqwest::Client> {
        if let Some(client) = self.clients.lock().get(declared.provider_id) {
            return Ok(client.clone());
        }
        let builder = http::client_for(&declared.provider.api_url.0)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(SILENCE_TIMEOUT);
        let client = blocking(|| builder.build().doing("set up TLS")).await?;
        self.clients
            .lock()
            .insert(declared.provider_id.to_owned(), client.clone());
        Ok(client)
    }
}

/// Also counts the refusal.
fn over_budget(user: &UserRef, what: &str, setting: &'static str) -> Failure {
    metrics::server_limit_hit(setting);
    Code::Busy
        .because(format!("{} has used the day's {what}", user.name))
        .with_fix(format!(
            "try again tomorrow, or have the operator raise {setting}"
        ))
}

fn only(headers: &HeaderMap, names: &[&str]) -> HeaderMap {
    let kept = headers
        .iter()
        .filter(|(name, _)| names.contains(&name.as_str()));
    kept.map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// An error in the shape of both protocols.
pub(crate) fn error_body(message: &str) -> String {
    json!({"type": "error", "error": {"type": "api_error", "message": message}}).to_string()
}

/// Providers quote keys and addresses in their errors.
async fn scrubbed_error(answer: reqwest::Response, secrets: &[&str]) -> String {
    let status = answer.status();
    let body = http::body_up_to(answer, MAX_ERROR_BYTES)
        .await
        .ok()
        .flatten();
    let said: Value = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
    let message = said["error"]["message"]
        .as_str()
        .or(said["message"].as_str());
    error_body(&opencode::scrub(
        message.unwrap_or(&format!("the provider answered {status}")),
        secrets,
    ))
}
