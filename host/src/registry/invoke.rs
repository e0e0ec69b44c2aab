//! One call: find the action, check the caller and the input, resolve the scope, run, record.
//! No guest code runs before those checks have passed.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture};
use serde_json::{Map, Value};
use tracing::Instrument;

use super::recording::AuditGuard;
use super::scope::Resolver;
use super::slots::{NoSlot, Slot};
use super::{Family, HELP, Registry, Request};
use crate::base::contract::call::Level;
use crate::base::failure::{Code, Doing, Failure, Result, blocking};
use crate::base::metrics;
use crate::base::names::{ActionName, SessionId};
use crate::base::spans::Parent;
use crate::base::text::{one_line, shorten};
use crate::capabilities::{Admitted, Call, CallId, Invoker, Published, Trace, Tracker};
use crate::rules::manifest::{Action, PROJECT_ID, ScopeRule, attachments};
use crate::rules::policy::{Authority, Basis, Limit};
use crate::rules::settings::Settings;
use crate::sandbox::MAX_CALLS;
use crate::services::audit::{Attribution, Entry};
use crate::services::gate::{NamedScope, OpenSession};
use crate::services::store::Change;

/// In the result of a call that has listed sessions while a host was down: those hosts' names.
pub(crate) const UNAVAILABLE_HOSTS: &str = "unavailableHosts";

impl Registry {
    /// Returns the action's result, a JSON object. Every failure carries the call's id.
    ///
    /// # Cancel safety
    /// Dropping the future ends the call. What it has done by then stays done.
    pub(crate) async fn invoke(self: &Arc<Self>, request: Request) -> Result<String> {
        let id = request.forwarded_as.unwrap_or_else(CallId::random);
        let mut record = AuditGuard::begin(&self.services.audit, id, &request);
        let Entry { action, by, .. } = &record.entry;
        let span = tracing::debug_span!("call", %id, ?action, who = by.who);
        let parent = record.span.as_parent();

        let result = {
            // Pinned here, since each wrapper would copy its kilobytes.
            let answer = pin!(self.answer(request, &mut record));
            parent.around(answer.instrument(span)).await
        };

        record.outcome = result.as_ref().err().map(|failure| failure.code);
        result.map_err(|mut failure| {
            failure
                .details
                .insert("callId".to_owned(), id.to_string().into());
            failure
        })
    }

    async fn answer(
        self: &Arc<Self>,
        mut request: Request,
        record: &mut AuditGuard<'_>,
    ) -> Result<String> {
        let catalog = self.catalog.current();
        if request.action == HELP {
            record.is_found = true;
            self.services.accounts.check(request.authority.bases())?;
            let settings = self.services.settings.current();
            return catalog.help(request.input, &request.authority, &settings);
        }
        let (name, family, action) = catalog.find(&request.action, &request.authority)?;
        record.is_found = true;
        record.entry.digest.clone_from(&family.grantee.digest);
        if request.authority.is_scope_open() || self.services.accounts.has_users() {
            // Boxed, so that calls on a server without users do not carry its size.
            request.authority = Box::pin(self.settle_scope(action, &request)).await?;
            record.entry.by = Attribution::of(&request.authority);
        }
        if let Some(hosts) = &self.services.hosts
            && request.forwarded_as.is_none()
            && let Some(result) =
                Box::pin(self.forward(hosts, family, action, &request, record)).await?
        {
            return Ok(result);
        }
        let tracker = request.tracker.clone();
        let trace = self.trace_of(record.id, name, family, &request.authority, tracker);
        self.run(&trace, family, action, request).await
    }

    pub(super) fn trace_of(
        &self,
        id: CallId,
        action: ActionName,
        family: &Family,
        authority: &Authority,
        tracker: Option<Arc<Tracker>>,
    ) -> Arc<Trace> {
        Arc::new(Trace {
            id,
            action,
            by: Attribution::of(authority),
            grantee: family.grantee.clone(),
            journal: self.services.journal.clone(),
            tracker,
            is_trial: self.services.is_scratch,
            notes: Default::default(),
        })
    }

    async fn settle_scope(&self, action: &Action, request: &Request) -> Result<Authority> {
        let named = NamedScope {
            project: request
                .text(PROJECT_ID)
                .filter(|_| action.scope != ScopeRule::None),
            session: request.named_session(action).map(|named| named.id),
        };
        let settings = self.services.settings.current();
        self.services
            .gate
            .settle_scope(request.authority.clone(), named, &settings)
            .await
    }

    async fn run(
        self: &Arc<Self>,
        trace: &Arc<Trace>,
        family: &Family,
        action: &Action,
        request: Request,
    ) -> Result<String> {
        let settings = self.services.settings.current();
        let bases: Vec<Basis> = request.authority.bases().cloned().collect();
        trace.audited(self.services.accounts.check(&bases))?;
        trace.audited(family.check_caller(action, &request.authority, &settings))?;
        let _slots = self.take_slots(family, &request.authority)?;

        let permit = request.permit.clone();
        let seconds = family.wall_seconds(action);
        let cancelled = OptionFuture::from(
            trace
                .tracker
                .as_ref()
                .map(|tracker| tracker.cancel.cancelled()),
        );
        // In this order, so that a call that never waits sets no timer.
        let result = tokio::select! {
            biased;
            result = self.execute(trace, family, action, request, settings) => result,
            () = async { tokio::time::sleep(Duration::from_secs(seconds.into())).await } => {
                metrics::component_limit_hit(family.grantee.name(), Limit::WallSeconds);
                Err(Limit::WallSeconds.exceeded(Code::Timeout, family.grantee.name(), seconds))
            }
            Some(()) = cancelled => Err(Code::Cancelled.because("the call was cancelled")),
            ended = self.services.accounts.until_ended(&bases) => Err(ended),
            () = self.stopping.cancelled() => Err(stopping()),
        };
        if result.is_err() {
            // A write that still waits for the store must not commit behind the answer.
            permit.withdraw().await;
        }
        result.map_err(|failure| with_notes(trace, failure))
    }

    async fn execute(
        self: &Arc<Self>,
        trace: &Arc<Trace>,
        family: &Family,
        action: &Action,
        request: Request,
        settings: Arc<Settings>,
    ) -> Result<String> {
        let Request {
            input,
            authority,
            context_directory,
            permit,
            events,
            takes_saved,
            ..
        } = request;
        if events.last_event_id().is_some() && !action.read_only {
            return Err(Failure::invalid(format!(
                "{} changes things, so it is not run again for a Last-Event-ID",
                trace.action
            ))
            .with_fix("resume with an action that only reads"));
        }
        let mut input = action.check_input(input, authority.has_operators_rights())?;
        let resolver = Resolver {
            trace,
            gate: &self.services.gate,
            authority: &authority,
            settings: &settings,
        };
        let scope = resolver
            .resolve(action, &mut input, context_directory)
            .await?;
        family.check_configured()?;
        let program = family.program().await?;

        let authority = if action.read_only {
            authority.read_only()
        } else {
            authority
        };
        let admitted = Admitted {
            trace: trace.clone(),
            authority,
            permit,
            events,
            scope,
            settings,
        };
        let call = Call::new(admitted, self.services.clone(), Some(self.clone()));
        let result = self.sandbox.invoke(&program, call, input).await?;
        let result = with_unavailable_hosts(trace, result)?;
        if !action.attaches {
            return Ok(result);
        }
        blocking(move || with_checked_attachments(&result, takes_saved)).await
    }

    /// One of the family's, and one of the server's.
    fn take_slots<'a>(
        &'a self,
        family: &'a Family,
        authority: &Authority,
    ) -> Result<[Slot<'a>; 2]> {
        // A nested call is part of one that is being drained.
        if authority.depth() == 0 && self.draining.is_cancelled() {
            return Err(stopping());
        }
        let grantee = &family.grantee;
        let of_family = family
            .slots
            .take(grantee.limits.get(Limit::Calls), authority)
            .map_err(|refusal| match refusal {
                NoSlot::AllTaken => grantee.exceeded(Code::Busy, Limit::Calls),
                NoSlot::ShareUsedUp => share_used_up(grantee.name()),
            })?;
        Ok([of_family, self.take_server_slot(authority)?])
    }

    pub(super) fn take_server_slot(&self, authority: &Authority) -> Result<Slot<'_>> {
        self.slots
            .take(MAX_CALLS, authority)
            .map_err(|refusal| match refusal {
                NoSlot::AllTaken => {
                    metrics::server_limit_hit("calls");
                    Code::Busy.because(format!(
                        "the server runs its limit of {MAX_CALLS} calls at once; try again"
                    ))
                }
                NoSlot::ShareUsedUp => share_used_up("the server"),
            })
    }
}

fn share_used_up(of: &str) -> Failure {
    metrics::server_limit_hit("share-of-calls");
    Code::Busy
        .because(format!(
            "this caller runs its share of the calls that {of} takes at once"
        ))
        .with_fix("try again when some have ended")
}

/// So that no caller takes a part of a list for the whole, whatever the family knows of hosts.
fn with_unavailable_hosts(trace: &Trace, result: String) -> Result<String> {
    let names = std::mem::take(&mut trace.notes.lock().unavailable_hosts);
    if names.is_empty() {
        return Ok(result);
    }
    let mut members: Map<String, Value> = serde_json::from_str(&result).doing("read the result")?;
    members.insert(UNAVAILABLE_HOSTS.to_owned(), names.into_iter().collect());
    Ok(Value::from(members).to_string())
}

/// Every adapter can then rely on them.
fn with_checked_attachments(result: &str, takes_saved: bool) -> Result<String> {
    let mut result: Value = serde_json::from_str(result).doing("read the result")?;
    attachments::take(&mut result.clone())?;
    if !takes_saved {
        attachments::drop_saved(&mut result)?;
    }
    Ok(result.to_string())
}

pub(super) fn stopping() -> Failure {
    Failure::unavailable("the server is stopping")
}

/// Logs a failure that the operator should see, and adds what the call has noted for it.
fn with_notes(trace: &Trace, mut failure: Failure) -> Failure {
    if let Some(refusal) = trace.notes.lock().untold_refusal.take() {
        failure.cause = format!(
            "{} (the host had refused it something: {refusal})",
            failure.cause
        );
    }
    if matches!(failure.code, Code::Failed | Code::TooLarge) {
        let message = one_line(&shorten(&failure.to_string(), 1000));
        trace.write(Level::Warn, format!("{}: {message}", failure.code.as_str()));
    }
    let notes = trace.notes.lock();
    let failure = failure.with_details(&notes.failure_details);
    match notes.passing_reason {
        Some(reason) if failure.reason().is_none() => failure.with_reason(reason),
        _ => failure,
    }
}

impl Invoker for Registry {
    fn invoke_nested(self: Arc<Self>, request: Request) -> BoxFuture<'static, Result<String>> {
        // Read here, since the caller runs the future in a task of its own.
        let parent = Parent::current();
        parent
            .around(async move { self.invoke(request).await })
            .boxed()
    }

    fn announce_prompt(
        self: Arc<Self>,
        prompted: OpenSession,
        agent: SessionId,
    ) -> BoxFuture<'static, ()> {
        async move { self.triggers().agent_prompted(prompted, &agent).await }.boxed()
    }

    fn address(self: Arc<Self>, event: &Published) -> BoxFuture<'_, Result<Vec<Change>>> {
        async move { self.triggers().address(event).await }.boxed()
    }
}
