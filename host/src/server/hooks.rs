//! `POST /hooks/NAME`: verifies a request, stores it, and answers at once. The registry makes its
//! call later. Nothing of a request is parsed or kept before it is verified.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::App;
use super::auth::caller_address;
use super::reply::{read_body_up_to, without_bom};
use crate::admin::MAX_BODY_BYTES;
use crate::base::failure::{Code, Failure, Result};
use crate::base::secret::Secret;
use crate::base::text::{repair_surrogates, shorten};
use crate::base::{clock, metrics};
use crate::rules::hook::signature::{self, Identity, header};
use crate::rules::hook::{Hook, Payload};
use crate::services::sealer::Purpose;
use crate::services::store::NewDelivery;

pub(super) const ROUTE: &str = "/hooks/{name}";

/// Of a header that is stored.
const MAX_LABEL_BYTES: usize = 200;
/// For each hook. Its calls may be slower than its rate, and each body is kept until its call.
const MAX_QUEUED: u32 = 500;

#[derive(Serialize, JsonSchema)]
pub(super) struct Accepted {
    /// Its id in `chamberlain hook deliveries`.
    delivery: i64,
    status: Status,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Queued,
    /// It does not meet the hook's conditions.
    Ignored,
    /// It has arrived before, and is not run again.
    Repeat,
}

pub(super) async fn receive(
    State(app): State<Arc<App>>,
    Path(name): Path<String>,
    parts: Parts,
    body: Body,
) -> Result<Response> {
    let hook = app.services.accounts.hook(&name).ok_or_else(no_such_hook)?;
    let body = read_body_up_to(body, MAX_BODY_BYTES).await?;
    let purpose = Purpose::Hook(&hook.identity.id);
    let secret: Secret = app
        .services
        .sealer
        .open(purpose, &hook.sealed_secret)
        .ok_or_else(|| {
            Failure::failed("the hook's secret is damaged").with_fix("add the hook again")
        })?;
    let identity = match signature::verify(&secret, &parts.headers, &body, clock::now() / 1000) {
        Ok(identity) => identity,
        Err(cause) => {
            metrics::hook_delivery("refused");
            let address = caller_address(&app, &parts);
            app.services
                .audit
                .record_refusal(address, parts.uri.path(), cause);
            return Ok((StatusCode::UNAUTHORIZED, Failure::denied(cause)).into_response());
        }
    };
    let payload = payload_of(&parts.headers, body)?;
    let accepted = app.accept(&hook, identity, payload).await?;
    Ok((StatusCode::ACCEPTED, Json(accepted)).into_response())
}

impl App {
    async fn accept(&self, hook: &Hook, identity: Identity, payload: Payload) -> Result<Accepted> {
        if identity
            .id
            .as_ref()
            .is_some_and(|id| id.len() > MAX_LABEL_BYTES)
        {
            return Err(Failure::invalid(format!(
                "a delivery's id has at most {MAX_LABEL_BYTES} bytes"
            )));
        }
        // First, so that whoever sends one request over and over uses up nothing.
        if let Some(repeat) = self.find_repeat(hook, &identity).await? {
            return Ok(repeat);
        }
        let why_ignored = hook.why_ignored(&payload);
        let is_wanted = why_ignored.is_none();
        if is_wanted {
            self.check_queue(hook).await?;
            self.count_delivery(hook)?;
        }
        let new = NewDelivery {
            hook_id: hook.identity.id.clone(),
            identity: identity.clone(),
            event: payload.event,
            body: payload.body.to_string(),
            why_ignored,
        };
        let Some(delivery) = self.services.store.add_delivery(new).await? else {
            // Its twin has come first, or the hook is gone.
            return self
                .find_repeat(hook, &identity)
                .await?
                .ok_or_else(no_such_hook);
        };
        let status = if is_wanted {
            self.services.alarm.tell_of_delivery();
            Status::Queued
        } else {
            metrics::hook_delivery("ignored");
            Status::Ignored
        };
        Ok(Accepted { delivery, status })
    }

    async fn find_repeat(&self, hook: &Hook, identity: &Identity) -> Result<Option<Accepted>> {
        let store = &self.services.store;
        let Some(delivery) = store.find_delivery(&hook.identity.id, identity).await? else {
            return Ok(None);
        };
        metrics::hook_delivery("repeat");
        let status = Status::Repeat;
        Ok(Some(Accepted { delivery, status }))
    }

    async fn check_queue(&self, hook: &Hook) -> Result<()> {
        let store = &self.services.store;
        if store.count_queued_deliveries(&hook.identity.id).await? >= MAX_QUEUED {
            metrics::hook_delivery("limited");
            let cause = format!("{MAX_QUEUED} deliveries of this hook wait already");
            return Err(Code::Busy.because(cause).with_fix("send it again later"));
        }
        Ok(())
    }

    fn count_delivery(&self, hook: &Hook) -> Result<()> {
        let id = &hook.identity.id;
        if let Some(delay) = self.hook_rates.delay(id, hook.per_minute) {
            metrics::hook_delivery("limited");
            let cause = format!("this hook takes {} deliveries a minute", hook.per_minute);
            return Err(Code::Busy
                .because(cause)
                .with_fix("send it again later")
                .with_retry_after(delay));
        }
        self.hook_rates.count(id.clone(), hook.per_minute);
        Ok(())
    }
}

fn no_such_hook() -> Failure {
    Failure::not_found("there is no such hook").with_fix("`chamberlain hook list` shows them")
}

fn payload_of(headers: &HeaderMap, body: Vec<u8>) -> Result<Payload> {
    /// How GitHub sends JSON unless it is told otherwise.
    #[derive(Deserialize)]
    struct Form {
        payload: String,
    }
    let mut json = body;
    if json.starts_with(b"payload=")
        && let Ok(form) = serde_urlencoded::from_bytes::<Form>(&json)
    {
        json = form.payload.into_bytes();
    }
    repair_surrogates(&mut json);
    let body: Value = serde_json::from_slice(without_bom(&json)).map_err(|error| {
        Failure::invalid(format!(
            "the body must be JSON: {}",
            shorten(&error.to_string(), 200)
        ))
    })?;
    let event = header(headers, "x-github-event").or(header(headers, "x-gitlab-event"));
    let event = event.map(|event| shorten(event, MAX_LABEL_BYTES).into_owned());
    Ok(Payload { event, body })
}
