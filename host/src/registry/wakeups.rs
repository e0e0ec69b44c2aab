//! Fires stored wake-ups, at least once each. One is deleted only after its call has ended.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Family, Registry, Request};
use crate::clock;
use crate::contract::call::Caller;
use crate::failure::{Code, Failure, Result, blocking};
use crate::policy::{Principal, Right};
use crate::store::{Pending, Wakeup};
use crate::text::{one_line, shorten};

/// For each family. Those that wait for a session cost no instance until they fire.
const TIMED_AT_ONCE: usize = 32;
const WATCHED_AT_ONCE: usize = 1000;

/// Timers stand still while the machine sleeps, and the clock may be set, so the time is read often.
const LONGEST_NAP: Duration = Duration::from_secs(1);
/// A longer gap between two rounds means that the machine slept.
const SLEPT_MS: u64 = 15_000;
const MAX_BACKOFF_SECONDS: u64 = 300;

/// A wake-up that is waiting for its session, or running.
struct Active {
    id: i64,
    /// Ends the waiting. A call that has begun is left to finish.
    withdrawn: CancellationToken,
}

pub(super) async fn run(registry: &Arc<Registry>) {
    // By family, then by name: two wake-ups of one name never run together.
    let mut active: HashMap<String, HashMap<String, Active>> = HashMap::new();
    let mut tasks = JoinSet::new();
    let mut last_round = 0;
    loop {
        let (now, catalog) = (clock::now(), registry.catalog());
        if now > std::mem::replace(&mut last_round, now) + SLEPT_MS {
            registry.services.awake_since.store(now, Ordering::Relaxed);
        }
        let mut nap = LONGEST_NAP;
        for family in catalog
            .families()
            .filter(|family| family.grantee.holds_somewhere(Right::Wakeups))
        {
            let name = family.grantee.name();
            match start_due(
                registry,
                name,
                now,
                active.entry(name.to_owned()).or_default(),
                &mut tasks,
            ) {
                Ok(next) => {
                    nap = next.map_or(nap, |next| nap.min(Duration::from_millis(next - now)))
                }
                Err(failure) => tracing::error!("the wake-ups of {name} cannot be read: {failure}"),
            }
        }
        tokio::select! {
            () = tokio::time::sleep(nap) => {}
            () = registry.services.wakeups_changed.notified() => {}
            Some(ended) = tasks.join_next() => {
                for (family, name) in std::iter::successors(Some(ended), |_| tasks.try_join_next()).flatten() {
                    active.entry(family).or_default().remove(&name);
                }
            }
        }
    }
}

/// Returns when the next one is due.
fn start_due(
    registry: &Arc<Registry>,
    family: &str,
    now: u64,
    active: &mut HashMap<String, Active>,
    tasks: &mut JoinSet<(String, String)>,
) -> Result<Option<u64>> {
    let store = &registry.services.store;
    let mut due = store.due_wakeups(family, false, now, TIMED_AT_ONCE)?;
    due.extend(store.due_wakeups(family, true, now, WATCHED_AT_ONCE)?);
    let standing: HashSet<i64> = due.iter().map(|pending| pending.id).collect();
    active
        .values()
        .filter(|active| !standing.contains(&active.id))
        .for_each(|active| active.withdrawn.cancel());

    for pending in due {
        if !active.contains_key(&pending.name) {
            let withdrawn = CancellationToken::new();
            active.insert(
                pending.name.clone(),
                Active {
                    id: pending.id,
                    withdrawn: withdrawn.clone(),
                },
            );
            tasks.spawn(serve(
                registry.clone(),
                family.to_owned(),
                pending,
                withdrawn,
            ));
        }
    }
    store.next_wakeup_after(family, now)
}

enum Outcome {
    Done,
    Withdrawn,
    Retry(Failure),
}

async fn serve(
    registry: Arc<Registry>,
    family: String,
    pending: Pending,
    withdrawn: CancellationToken,
) -> (String, String) {
    let outcome = match registry.services.store.wakeup(pending.id) {
        // In a task of its own, so that the call is drained like any other when this loop stops.
        Ok(Some(wakeup)) => tokio::spawn(fire(registry.clone(), family.clone(), wakeup, withdrawn))
            .await
            .unwrap_or_else(|error| Outcome::Retry(Failure::failed(error.to_string()))),
        Ok(None) => Outcome::Withdrawn,
        Err(failure) => Outcome::Retry(failure),
    };
    let (services, Pending { id, attempts, name }) = (registry.services.clone(), pending);
    let recorded = match outcome {
        Outcome::Withdrawn => Ok(()),
        Outcome::Done => blocking(move || services.store.finish_wakeup(id)).await,
        Outcome::Retry(failure) => {
            let seconds = 2u64.saturating_pow(attempts).min(MAX_BACKOFF_SECONDS);
            tracing::warn!(family, wakeup = ?shorten(&name, 200), "a wake-up will be tried again in {seconds} s: {}", one_line(&failure.message));
            blocking(move || {
                services
                    .store
                    .postpone_wakeup(id, clock::now() + seconds * 1000)
            })
            .await
        }
    };
    if let Err(failure) = recorded {
        // It is still due, and on a full disk would otherwise fire without pause.
        tracing::error!(family, "a wake-up's outcome is not recorded: {failure}");
        tokio::time::sleep(LONGEST_NAP).await;
    }
    (family, name)
}

async fn fire(
    registry: Arc<Registry>,
    family: String,
    wakeup: Wakeup,
    withdrawn: CancellationToken,
) -> Outcome {
    if let Some(id) = &wakeup.session {
        let opencode = &registry.services.opencode;
        let watch = async {
            opencode
                .wait_until_over(
                    &opencode.connection().await?.client.get(id).await?.session,
                    wakeup.on_block,
                )
                .await
        };
        match withdrawn.run_until_cancelled(watch).await {
            None => return Outcome::Withdrawn,
            // A session that was deleted has stopped.
            Some(Err(failure)) if failure.code != Code::NotFound => return Outcome::Retry(failure),
            Some(_) => {}
        }
    }
    if let Err(failure) = check_standing(
        &registry,
        registry.catalog().family(&family).map(|family| &**family),
        &wakeup,
    ) {
        return Outcome::Retry(failure);
    }
    let Wakeup {
        action,
        input,
        context,
        ..
    } = wakeup;
    let principal = Principal {
        own_directories: context.own_directories,
        projects: context.projects,
        origin: context.origin,
        ..Principal::new(Caller::Component(family))
    };
    let directory = context
        .directory
        .map(|directory| directory.to_string_lossy().into_owned());
    match registry
        .invoke(Request::new(action.clone(), input, principal, directory))
        .await
    {
        Ok(_) => Outcome::Done,
        Err(failure) if matches!(failure.code, Code::InvalidInput | Code::NotFound) => {
            tracing::warn!(
                action,
                "a wake-up is dropped, because it can never succeed: {}",
                one_line(&failure.message)
            );
            Outcome::Done
        }
        Err(failure) => Outcome::Retry(failure),
    }
}

/// What the operator can put right again keeps the wake-up: a grant, a project, a folder that is not mounted.
fn check_standing(registry: &Registry, family: Option<&Family>, wakeup: &Wakeup) -> Result<()> {
    let (project, settings) = (
        wakeup.context.project.as_deref(),
        registry.services.settings.current(),
    );
    let holds = |right| family.is_some_and(|family| family.grantee.holds(right, project));
    let problem = match &wakeup.context.directory {
        _ if !holds(Right::Wakeups) => {
            "its component is disabled, or lacks the grant wakeups there".to_owned()
        }
        _ if wakeup.session.is_some()
            && !family.is_some_and(|family| family.grantee.holds_somewhere(Right::Read)) =>
        {
            "its component lacks the grant opencode.read".to_owned()
        }
        Some(directory) if !directory.is_dir() => format!("{} is not there", directory.display()),
        Some(directory) if project.is_some_and(|path| settings.projects.at(path).is_none()) => {
            format!("{} is in no project now", directory.display())
        }
        _ => return Ok(()),
    };
    Err(Failure::unavailable(problem))
}
