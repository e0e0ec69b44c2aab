//! One call: find the action, check the caller and the input, resolve the scope, run, record.
//! No guest code runs before those checks have passed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture};
use serde_json::Value;
use tracing::Instrument;

use super::{Catalog, Family, Registry};
use crate::audit::{Audit, Entry};
use crate::capabilities::{Call, CallId, Invoker, Trace, Tracker};
use crate::contract::call::{Caller, Level};
use crate::contract::sessions::Session;
use crate::failure::{Code, Failure, Reason, Result};
use crate::manifest::{Action, Audience};
use crate::names::{ActionName, SessionId};
use crate::policy::{Limit, Principal};
use crate::sandbox::MAX_CALLS;
use crate::settings::Settings;
use crate::text::{listed, one_line, shorten};

pub(crate) struct Request {
    pub(crate) action: String,
    pub(crate) input: Value,
    pub(crate) principal: Principal,
    pub(crate) context_directory: Option<String>,
    /// It came through the agent tool or MCP, which the tools' switches govern.
    pub(crate) through_tool: bool,
    /// It recurs by itself, so the audit keeps it only if it fails.
    pub(crate) routine: bool,
    pub(crate) tracker: Option<Arc<Tracker>>,
}

impl Request {
    pub(crate) fn new(
        action: String,
        input: Value,
        principal: Principal,
        context_directory: Option<String>,
    ) -> Self {
        Self {
            action,
            input,
            principal,
            context_directory,
            through_tool: false,
            routine: false,
            tracker: None,
        }
    }
}

impl Registry {
    /// Returns the action's result, a JSON object. Every failure carries the call's id.
    ///
    /// # Cancel safety
    /// Dropping the future ends the call. What it has done by then stays done.
    pub(crate) async fn invoke(self: &Arc<Self>, request: Request) -> Result<String> {
        let id = CallId::random();
        let catalog = self.catalog();
        let mut record = AuditGuard::begin(&self.services.audit, id, &request);
        let span = tracing::debug_span!("call", %id, action = ?record.entry.action, who = record.entry.who);
        let result = match catalog.find(&request.action, &request.principal) {
            Ok((name, family, action)) => {
                record.entry.digest.clone_from(&family.grantee.digest);
                self.run(id, name, family, action, request)
                    .instrument(span)
                    .await
            }
            Err(unknown) => Err(unknown),
        };
        record.outcome = result.as_ref().err().map(|failure| failure.code);
        result.map_err(|mut failure| {
            failure
                .details
                .insert("callId".to_owned(), id.to_string().into());
            failure
        })
    }

    async fn run(
        self: &Arc<Self>,
        id: CallId,
        name: ActionName,
        family: &Family,
        action: &Action,
        request: Request,
    ) -> Result<String> {
        let trace = Arc::new(Trace {
            id,
            action: name,
            who: request.principal.label(),
            grantee: family.grantee.clone(),
            services: self.services.clone(),
            tracker: request.tracker.clone(),
            notes: Default::default(),
        });
        let settings = self.services.settings.current();
        check_caller(family, action, &request, &settings).map_err(|refusal| trace.deny(refusal))?;
        let _slot = self.take_slot(family, &request.principal)?;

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
            result = self.execute(&trace, family, action, request, settings) => result,
            () = async { tokio::time::sleep(Duration::from_secs(seconds.into())).await } => {
                Err(Limit::WallSeconds.exceeded(Code::Timeout, family.grantee.name(), seconds))
            }
            Some(()) = cancelled => Err(Code::Cancelled.because("the call was cancelled")),
            () = self.stopping.cancelled() => Err(stopping()),
        };
        result.map_err(|failure| {
            if matches!(failure.code, Code::Failed | Code::TooLarge) {
                let message = shorten(&failure.to_string(), 1000).into_owned();
                let line = format!("{}: {}", failure.code.as_str(), one_line(&message));
                trace.write(Level::Warn, line);
            }
            let notes = trace.notes.lock();
            let failure = failure.with_details(&notes.failure_details);
            match notes.passing_reason {
                Some(reason) if failure.reason().is_none() => failure.with_reason(reason),
                _ => failure,
            }
        })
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
            mut principal,
            context_directory,
            ..
        } = request;
        let mut input = action.check_input(input, principal.is_operator())?;
        let scope = super::scope::resolve(
            trace,
            action,
            &mut input,
            &principal,
            context_directory,
            &settings,
        )
        .await?;
        principal.read_only |= action.read_only;
        let program = family.program().await?;
        let input = Value::Object(input).to_string();
        let call = Call::new(
            trace.clone(),
            principal,
            scope,
            settings,
            Some(self.clone()),
        );
        self.sandbox.invoke(&program, call, input).await
    }

    fn take_slot<'a>(
        &'a self,
        family: &'a Family,
        principal: &Principal,
    ) -> Result<impl Sized + use<'a>> {
        // A nested call is part of one that is being drained.
        if principal.depth == 0 && self.draining.is_cancelled() {
            return Err(stopping());
        }
        let before = family.running.fetch_add(1, Ordering::Relaxed);
        let running = RunningGuard(&family.running);
        if before >= family.grantee.limits.get(Limit::Calls) {
            return Err(family.grantee.exceeded(Code::Busy, Limit::Calls));
        }
        let slot = self.slots.try_acquire().map_err(|_| {
            Code::Busy.because(format!(
                "the server runs its limit of {MAX_CALLS} calls at once; try again"
            ))
        })?;
        Ok((running, slot))
    }
}

fn stopping() -> Failure {
    Failure::unavailable("the server is stopping")
}

/// Counts one of a family's running calls until it is dropped.
struct RunningGuard<'a>(&'a AtomicU32);

impl Drop for RunningGuard<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

fn check_caller(
    family: &Family,
    action: &Action,
    request: &Request,
    settings: &Settings,
) -> Result<()> {
    let name = &request.action;
    let principal = &request.principal;
    let manifest = family.manifest();
    let is_itself = matches!(&principal.caller, Caller::Component(own) if **own == *manifest.name);
    if action.audience == Audience::Component && !is_itself {
        let family = &manifest.name;
        return Err(Failure::denied(format!(
            "only the component {family} itself may call {name}"
        )));
    }
    if action.audience == Audience::Operator && !principal.is_operator() {
        return Err(Failure::denied(format!(
            "only the operator may call {name}"
        )));
    }
    if !(principal.is_operator() || is_itself || family.is_open(action)) {
        return Err(Failure::denied(format!(
            "the operator has hidden {name} from agents"
        )));
    }
    if !principal.may_call(name) {
        return Err(Failure::denied(format!("this token may not call {name}")));
    }
    let switch_applies =
        request.through_tool || (manifest.is_opt_in() && action.audience == Audience::Agents);
    if switch_applies && !manifest.is_switched_on(settings) {
        let switch = manifest.switch();
        return Err(
            Failure::denied(format!("{name} is switched off")).with_fix(format!(
                "the operator can set {switch} to true in settings.json"
            )),
        );
    }
    Ok(())
}

impl Catalog {
    fn find(&self, name: &str, principal: &Principal) -> Result<(ActionName, &Family, &Action)> {
        if let Some(name) = ActionName::parse(name)
            && let Some(family) = self.family(name.family())
            && let Some(action) = family.manifest().action(name.short())
        {
            return Ok((name, family, action));
        }
        Err(self.explain_missing(name, principal))
    }

    fn explain_missing(&self, name: &str, principal: &Principal) -> Failure {
        let prefix = name.split('.').next().unwrap_or_default();
        let name = shorten(name, 80);
        if let Some(why) = self.out_of_service.get(prefix) {
            let cause = format!("{name} cannot be called: the component {prefix} {why}");
            return Failure::invalid(cause).with_reason(Reason::ComponentDisabled);
        }
        let family = self.family(prefix);
        let is_near = |other: &Family| family.is_none() || &*other.manifest().name == prefix;
        let callable = self.actions().filter(|(family, action)| {
            let is_callable = if principal.is_operator() {
                action.audience != Audience::Component
            } else {
                family.is_open(action)
            };
            is_near(family) && is_callable
        });
        let known = listed(callable.map(|(family, action)| family.manifest().full_name(action)));
        Failure::invalid(format!("unknown action \"{name}\"; there are {known}"))
            .with_reason(Reason::UnknownAction)
    }
}

/// Writes the audit's entry however the call ends, also when its caller hangs up.
struct AuditGuard<'a> {
    audit: &'a Audit,
    entry: Entry,
    began: Instant,
    routine: bool,
    outcome: Option<Code>,
}

impl<'a> AuditGuard<'a> {
    fn begin(audit: &'a Audit, id: CallId, request: &Request) -> Self {
        let entry = Entry {
            call_id: id.to_string(),
            who: request.principal.label(),
            action: shorten(&request.action, 80).into_owned(),
            ..Entry::default()
        };
        Self {
            audit,
            entry,
            began: Instant::now(),
            routine: request.routine,
            outcome: Some(Code::Cancelled),
        }
    }
}

impl Drop for AuditGuard<'_> {
    fn drop(&mut self) {
        let outcome = self.outcome.map_or("ok", Code::as_str);
        let duration_us = self.began.elapsed().as_micros() as i64;
        let entry = Entry {
            outcome: outcome.to_owned(),
            duration_us,
            ..std::mem::take(&mut self.entry)
        };
        tracing::debug!(
            call = entry.call_id,
            action = ?entry.action,
            who = entry.who,
            outcome,
            duration_us,
            "call"
        );
        if !self.routine || self.outcome.is_some() {
            self.audit.record(entry);
        }
    }
}

impl Invoker for Registry {
    fn invoke_nested(
        self: Arc<Self>,
        action: String,
        input: Value,
        principal: Principal,
        directory: Option<String>,
        tracker: Option<Arc<Tracker>>,
    ) -> BoxFuture<'static, Result<String>> {
        async move {
            let request = Request {
                tracker,
                ..Request::new(action, input, principal, directory)
            };
            self.invoke(request).await
        }
        .boxed()
    }

    fn announce_prompt(
        self: Arc<Self>,
        prompted: Session,
        agent: SessionId,
    ) -> BoxFuture<'static, ()> {
        async move { self.fire_agent_prompted(&prompted, &agent).await }.boxed()
    }
}
