//! Fires stored wake-ups, at least once each. One is deleted only after its call has ended.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Registry, Request};
use crate::clock;
use crate::contract::call::Caller;
use crate::failure::{Code, Failure, Reason, Result};
use crate::policy::{Principal, Right};
use crate::store::{Pending, Wakeup};
use crate::text::{one_line, shorten};

/// For each family. Those that wait for a session have no such bound, since they cost no instance
/// until they fire.
const MAX_ACTIVE_TIMED: u32 = 32;

/// Timers stand still while the machine sleeps, and the clock may be set, so the time is read
/// often.
const MAX_SLEEP: Duration = Duration::from_secs(1);
/// A longer gap between two rounds means that the machine slept.
const SUSPEND_GAP_MS: u64 = 15_000;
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
        let now = clock::now();
        let catalog = registry.catalog();
        let previous_round = std::mem::replace(&mut last_round, now);
        if now > previous_round + SUSPEND_GAP_MS {
            registry.services.awake_since.store(now, Ordering::Relaxed);
        }
        let mut delay = MAX_SLEEP;
        for family in catalog
            .families()
            .filter(|family| family.grantee.holds_somewhere(Right::Wakeups))
        {
            let name = family.grantee.name();
            let family_active = active.entry(name.to_string()).or_default();
            match start_due(registry, name, now, family_active, &mut tasks).await {
                Ok(Some(next)) => delay = delay.min(Duration::from_millis(next - now)),
                Ok(None) => {}
                Err(failure) => tracing::error!("the wake-ups of {name} cannot be read: {failure}"),
            }
        }
        tokio::select! {
            () = tokio::time::sleep(delay) => {}
            () = registry.services.wakeups_changed.notified() => {}
            Some(ended) = tasks.join_next() => {
                let all_ended = std::iter::successors(Some(ended), |_| tasks.try_join_next());
                for (family, name) in all_ended.flatten() {
                    active.entry(family).or_default().remove(&name);
                }
            }
        }
    }
}

/// Returns when the next one is due.
async fn start_due(
    registry: &Arc<Registry>,
    family: &str,
    now: u64,
    active: &mut HashMap<String, Active>,
    tasks: &mut JoinSet<(String, String)>,
) -> Result<Option<u64>> {
    let name = family.to_owned();
    let read = registry.services.with_store(move |store| {
        let mut due = store.due_wakeups(&name, false, now, Some(MAX_ACTIVE_TIMED))?;
        due.extend(store.due_wakeups(&name, true, now, None)?);
        Ok((due, store.next_wakeup_after(&name, now)?))
    });
    let (due, next) = read.await?;
    let due_ids: HashSet<i64> = due.iter().map(|pending| pending.id).collect();
    for wakeup in active.values() {
        if !due_ids.contains(&wakeup.id) {
            wakeup.withdrawn.cancel();
        }
    }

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
            tasks.spawn(fire_and_record(
                registry.clone(),
                family.to_owned(),
                pending,
                withdrawn,
            ));
        }
    }
    Ok(next)
}

enum Outcome {
    Done,
    Withdrawn,
    Retry(Failure),
}

async fn fire_and_record(
    registry: Arc<Registry>,
    family: String,
    pending: Pending,
    withdrawn: CancellationToken,
) -> (String, String) {
    let Pending { id, attempts, name } = pending;
    let services = &registry.services;
    let outcome = match services.with_store(move |store| store.wakeup(id)).await {
        // In a task of its own, so that the call is drained like any other when this loop stops.
        Ok(Some(wakeup)) => tokio::spawn(fire(registry.clone(), family.clone(), wakeup, withdrawn))
            .await
            .unwrap_or_else(|error| Outcome::Retry(Failure::failed(error.to_string()))),
        Ok(None) => Outcome::Withdrawn,
        Err(failure) => Outcome::Retry(failure),
    };

    let recorded = match outcome {
        Outcome::Withdrawn => Ok(()),
        Outcome::Done => {
            services
                .with_store(move |store| store.finish_wakeup(id))
                .await
        }
        Outcome::Retry(failure) => {
            let seconds = 2u64.saturating_pow(attempts).min(MAX_BACKOFF_SECONDS);
            tracing::warn!(
                family,
                wakeup = ?shorten(&name, 200),
                "a wake-up will be tried again in {seconds} s: {}",
                one_line(&failure.to_string())
            );
            let until = clock::now() + seconds * 1000;
            services
                .with_store(move |store| store.postpone_wakeup(id, until))
                .await
        }
    };
    if let Err(failure) = recorded {
        // It is still due, and on a full disk would otherwise fire without pause.
        tracing::error!(family, "a wake-up's outcome is not recorded: {failure}");
        tokio::time::sleep(MAX_SLEEP).await;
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
            let connection = opencode.connection().await?;
            let stored = connection.client.get(&id.parse()?).await?;
            opencode
                .wait_until_over(&stored.session, wakeup.on_block)
                .await
        };
        match withdrawn.run_until_cancelled(watch).await {
            None => return Outcome::Withdrawn,
            // A session that was deleted has stopped.
            Some(Err(failure)) if failure.code != Code::NotFound => return Outcome::Retry(failure),
            Some(_) => {}
        }
    }
    if let Err(failure) = check_preconditions(&registry, &family, &wakeup).await {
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
    let request = Request::new(action.clone(), input, principal, directory);
    match registry.invoke(request).await {
        Ok(_) => Outcome::Done,
        Err(failure) if is_permanent(&failure) => {
            tracing::warn!(
                action,
                "a wake-up is dropped, because it can never succeed: {}",
                one_line(&failure.to_string())
            );
            Outcome::Done
        }
        Err(failure) => Outcome::Retry(failure),
    }
}

/// A family that is disabled, this one or one that it calls, may be enabled again.
fn is_permanent(failure: &Failure) -> bool {
    matches!(failure.code, Code::InvalidInput | Code::NotFound)
        && failure.reason() != Some(Reason::ComponentDisabled)
}

/// What the operator can put right again keeps the wake-up: a grant, a project, a folder that is
/// not mounted.
async fn check_preconditions(registry: &Registry, family: &str, wakeup: &Wakeup) -> Result<()> {
    let catalog = registry.catalog();
    let project = wakeup.context.project.as_deref();
    let settings = registry.services.settings.current();
    let permitted = catalog
        .family(family)
        .filter(|family| family.grantee.holds(Right::Wakeups, project));
    let Some(family) = permitted else {
        return Err(Failure::unavailable(
            "its component is disabled, or lacks the grant wakeups there",
        ));
    };
    if wakeup.session.is_some() && !family.grantee.holds_somewhere(Right::Read) {
        return Err(Failure::unavailable(
            "its component lacks the grant opencode.read",
        ));
    }
    let Some(directory) = &wakeup.context.directory else {
        return Ok(());
    };
    let shown = directory.display();
    let metadata = tokio::fs::metadata(directory).await;
    if !metadata.is_ok_and(|metadata| metadata.is_dir()) {
        return Err(Failure::unavailable(format!("{shown} is not there")));
    }
    if project.is_some_and(|path| settings.projects.at(path).is_none()) {
        return Err(Failure::unavailable(format!(
            "{shown} is in no project now"
        )));
    }
    Ok(())
}
