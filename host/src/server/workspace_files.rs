//! Streams a file into or out of a session's workspace. An upload is seen only once it is whole.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::App;
use super::auth::Bearer;
use super::hosts::passing;
use crate::base::contract::files::Existing;
use crate::base::failure::{Code, Doing, Failure, Result, blocking};
use crate::base::names::no_such;
use crate::base::text::{one_line, shorten};
use crate::rules::policy::paths::normalize;
use crate::rules::policy::{Authority, Basis};
use crate::services::audit::{Attribution, Entry};
use crate::services::files::Root;
use crate::services::gate::NamedScope;
use crate::services::hosts::{Hosts, Whereabouts};
use crate::services::store::Host;

pub(super) const ROUTE: &str = "/api/sessions/{id}/files/{*path}";
const CHUNK_BYTES: usize = 64 << 10;
/// An upload that sends nothing for this long is given up.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Serialize, JsonSchema)]
pub(super) struct Uploaded {
    path: String,
    size: u64,
}

/// One upload or download. It is in the audit however it ends.
struct Transfer {
    app: Arc<App>,
    authority: Authority,
    /// The action that a token must be allowed, if it is limited to some.
    action: &'static str,
    began: Instant,
    outcome: Option<Code>,
}

impl Transfer {
    fn begin(app: Arc<App>, authority: Authority, action: &'static str) -> Self {
        Self {
            app,
            authority,
            action,
            began: Instant::now(),
            outcome: Some(Code::Cancelled),
        }
    }

    /// The session's workspace, and the id of its user.
    async fn open(&mut self, id: &str) -> Result<(Root, String)> {
        self.authority = in_scope_of_session(&self.app, &self.authority, id).await?;
        if !self.authority.may_call(self.action) {
            return Err(Failure::denied(format!(
                "this token may not call {}",
                self.action
            )));
        }
        if self.authority.user().is_none() {
            return Err(no_such("user's session", id));
        }
        let services = &self.app.services;
        let settings = services.settings.current();
        let session = services
            .gate
            .open(&self.authority, &id.parse()?, &settings)
            .await?;
        let kept = session.users().ok_or_else(|| no_such("session", id))?;
        let root = services
            .workspaces
            .open(&kept.user.id, &kept.workspace)
            .await?;
        Ok((root, kept.user.id.clone()))
    }

    fn until_ended(&self) -> impl Future<Output = Failure> + use<> {
        let accounts = self.app.services.accounts.clone();
        let bases: Vec<Basis> = self.authority.bases().cloned().collect();
        async move { accounts.until_ended(&bases).await }
    }

    fn end<T>(mut self, result: Result<T>) -> Result<T> {
        self.outcome = result.as_ref().err().map(|failure| failure.code);
        result
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.app.services.audit.record(Entry {
            by: Attribution::of(&self.authority),
            action: self.action.to_owned(),
            outcome: self.outcome.map_or("ok", Code::as_str).to_owned(),
            duration_us: self.began.elapsed().as_micros() as i64,
            ..Entry::default()
        });
    }
}

/// The authority with which a call that names this session would run.
async fn in_scope_of_session(app: &App, authority: &Authority, id: &str) -> Result<Authority> {
    let settings = app.services.settings.current();
    let named = NamedScope {
        project: None,
        session: Some(id),
    };
    let gate = &app.services.gate;
    gate.settle_scope(authority.clone(), named, &settings).await
}

/// The host of the session's user, if that is another and it serves. Otherwise this one says why not.
async fn other_host<'a>(
    app: &'a App,
    authority: &Authority,
    id: &str,
    headers: &HeaderMap,
) -> Option<(&'a Arc<Hosts>, Arc<Host>)> {
    let hosts = passing::hosts_for(app, headers)?;
    let settled = in_scope_of_session(app, authority, id).await.ok()?;
    match hosts.of_user(&settled.user()?.id).await {
        Ok(Some(Whereabouts::On(host))) if host.is_serving() => Some((hosts, host)),
        _ => None,
    }
}

pub(super) async fn download(
    State(app): State<Arc<App>>,
    Bearer(authority): Bearer,
    Path((id, path)): Path<(String, String)>,
    request: Request,
) -> Result<Response> {
    if let Some((hosts, host)) = other_host(&app, &authority, &id, request.headers()).await {
        return passing::pass_on(hosts, host, authority, request).await;
    }
    let mut transfer = Transfer::begin(app, authority, "workspace.read");
    let opened = async {
        let (root, _) = transfer.open(&id).await?;
        let path = normalize(&path)?;
        let file = tokio::fs::File::from_std(blocking(move || root.open_file(&path)).await?);
        let size = file.metadata().await.doing("read the file")?.len();
        let chunks = ReaderStream::with_capacity(file.take(size), CHUNK_BYTES);
        // An agent wrote it, so no browser is to show it as a page of this server's.
        let headers = [
            (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
            (header::CONTENT_DISPOSITION, "attachment".to_owned()),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
            (header::CONTENT_LENGTH, size.to_string()),
        ];
        Ok((
            headers,
            Body::from_stream(chunks.take_until(transfer.until_ended())),
        )
            .into_response())
    };
    let opened = opened.await;
    transfer.end(opened)
}

pub(super) async fn upload(
    State(app): State<Arc<App>>,
    Bearer(authority): Bearer,
    Path((id, path)): Path<(String, String)>,
    request: Request,
) -> Result<Response> {
    if let Some((hosts, host)) = other_host(&app, &authority, &id, request.headers()).await {
        return passing::pass_on(hosts, host, authority, request).await;
    }
    let (Parts { headers, .. }, body) = request.into_parts();
    let mut transfer = Transfer::begin(app.clone(), authority, "workspace.write");
    let written = async {
        let (root, user_id) = transfer.open(&id).await?;
        let path = normalize(&path)?;
        let announced = headers
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        app.services
            .workspaces
            .check_room(&user_id, announced.unwrap_or(0))
            .await?;
        let received = tokio::select! {
            received = receive(&app, &user_id, root, path.clone(), body) => received,
            ended = transfer.until_ended() => Err(ended),
        };
        app.services.workspaces.measure_again(&user_id);
        Ok(Json(Uploaded {
            path,
            size: received?,
        })
        .into_response())
    };
    let written = written.await;
    transfer.end(written)
}

/// Returns the file's size.
async fn receive(app: &App, user_id: &str, root: Root, path: String, body: Body) -> Result<u64> {
    let shown = one_line(&shorten(&path, 200));
    let mut draft = blocking(move || root.begin_write(&path)).await?;
    let mut chunks = body.into_data_stream();
    let mut size = 0;
    let silent = |_| Code::Timeout.because(format!("nothing more of {shown} arrived for a minute"));
    while let Some(chunk) = tokio::time::timeout(SILENCE_TIMEOUT, chunks.next())
        .await
        .map_err(silent)?
    {
        let chunk = chunk.map_err(|_| Failure::invalid("the request's body broke off"))?;
        size += chunk.len() as u64;
        app.services
            .workspaces
            .take_room(user_id, chunk.len() as u64)
            .await?;
        draft = blocking(move || draft.append(&chunk).map(|()| draft)).await?;
    }
    blocking(move || draft.place(Existing::Replace)).await?;
    Ok(size)
}
