//! The side of the host that took the call from its caller.

use std::time::Duration;

use reqwest::Response;

use super::{CancelCall, Destination, ForwardedCall, Frame};
use crate::base::failure::{Code, Doing, Failure, Reason, Result};
use crate::capabilities::CallId;
use crate::registry::invoke::stopping;
use crate::registry::recording::AuditGuard;
use crate::registry::{Family, Registry, Request};
use crate::rules::manifest::Action;
use crate::rules::policy::Basis;
use crate::services::hosts::{Hosts, check_serves_session};
use crate::services::store::Host;

/// The other host ends the call at its limit. This is for a caller who reads nothing.
const GRACE: Duration = Duration::from_secs(5);

impl Registry {
    /// None if the call is to run here.
    pub(in crate::registry) async fn forward(
        &self,
        hosts: &Hosts,
        family: &Family,
        action: &Action,
        request: &Request,
        record: &mut AuditGuard<'_>,
    ) -> Result<Option<String>> {
        let Some(Destination { host, is_needed }) =
            self.destination(hosts, family, action, request).await?
        else {
            return Ok(None);
        };
        let _slot = self.take_server_slot(&request.authority)?;
        let bases: Vec<Basis> = request.authority.bases().cloned().collect();
        let limit = Duration::from_secs(family.wall_seconds(action).into()) + GRACE;
        let outcome = tokio::select! {
            biased;
            () = self.stopping.cancelled() => return Err(stopping()),
            outcome = exchange(hosts, &host, request, record) => outcome,
            () = tokio::time::sleep(limit) => Err(Code::Timeout.because("the call has outlasted its limit")),
            ended = self.services.accounts.until_ended(&bases) => Err(ended),
        };
        match outcome {
            Ok(answer) => answer.map(Some),
            Err(failure) if failure.reason() == Some(Reason::HostAway) && !is_needed => Ok(None),
            Err(failure) => {
                request
                    .permit
                    .mark_used_if(failure.reason() != Some(Reason::HostAway));
                record.is_recorded_elsewhere = false;
                Err(failure)
            }
        }
    }
}

/// The inner result is the call's own.
async fn exchange(
    hosts: &Hosts,
    host: &Host,
    request: &Request,
    record: &mut AuditGuard<'_>,
) -> Result<Result<String>> {
    check_serves_session(host)?;
    let call = ForwardedCall {
        id: record.id,
        sender: hosts.id.clone(),
        action: request.action.clone(),
        input: request.input.clone(),
        authority: request.authority.clone(),
        context_directory: request.context_directory.clone(),
        routine: request.routine,
        takes_saved: request.takes_saved,
        is_tracked: request.tracker.is_some(),
        is_streamed: request.events.is_read(),
        last_event_id: request.events.last_event_id().map(str::to_owned),
        lease: request.permit.lease(),
    };
    let response = hosts.post(host, ForwardedCall::PATH, &call).await?;
    record.is_recorded_elsewhere = true;
    tokio::select! {
        outcome = relay(hosts, host, response, request) => outcome,
        never = pass_cancellation_on(hosts, host, record.id, request) => match never {},
    }
}

async fn relay(
    hosts: &Hosts,
    host: &Host,
    mut response: Response,
    request: &Request,
) -> Result<Result<String>> {
    let mut line = Vec::new();
    while let Some(chunk) = hosts.reading(host, response.chunk()).await? {
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(part);
            if !line.ends_with(b"\n") {
                continue;
            }
            match serde_json::from_slice(&std::mem::take(&mut line))
                .doing("read another host's answer")?
            {
                Frame::Events(batch) => request.events.send(batch).await,
                Frame::Progress(progress) => {
                    if let Some(tracker) = &request.tracker {
                        tracker.progress.send_replace(progress);
                    }
                }
                Frame::Ended {
                    outcome,
                    has_begun_change,
                } => {
                    request.permit.mark_used_if(has_begun_change);
                    // A connection is used again only if it was read to its end.
                    _ = hosts.reading(host, response.chunk()).await;
                    return Ok(outcome);
                }
            }
        }
    }
    Err(Failure::unavailable(
        "another host has ended the call without an answer",
    ))
}

async fn pass_cancellation_on(
    hosts: &Hosts,
    host: &Host,
    id: CallId,
    request: &Request,
) -> std::convert::Infallible {
    if let Some(tracker) = &request.tracker {
        tracker.cancel.cancelled().await;
        _ = hosts.ask(host, &CancelCall(id)).await;
    }
    std::future::pending().await
}
