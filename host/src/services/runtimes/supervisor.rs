//! One user's runtime, from its start to its end. It ends when it is idle, when it passes a limit,
//! and when its user is disabled.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::launcher::Launcher;
use super::turns::Turns;
use super::{Runtimes, memory};
use crate::base::failure::{Code, Failure, Result, blocking};
use crate::base::secret::Secret;
use crate::base::text::one_line;
use crate::rules::policy::UserRef;
use crate::services::opencode::OpenCode;
use crate::services::store::{User, UserState};

const WATCH_INTERVAL: Duration = Duration::from_millis(500);
/// Past the disk's limit a runtime goes on while it grows by less, so that sessions can be deleted.
const TOLERATED_GROWTH: u64 = 8 << 20;

pub(super) struct UserRuntime {
    pub(super) user: UserRef,
    /// The operator can visit a user who is not active.
    state_at_start: UserState,
    pub(super) opencode: Arc<OpenCode>,
    /// What it calls the server with. It stands for this user alone.
    pub(super) token: Secret,
    pub(super) turns: Turns,
    usage: Mutex<Usage>,
    stop_reason: OnceLock<Failure>,
    stopping: CancellationToken,
    gone: CancellationToken,
}

struct Usage {
    holders: usize,
    released_at: Instant,
}

impl UserRuntime {
    pub(super) fn new(user: &User) -> Self {
        Self {
            user: user.identity.clone(),
            state_at_start: user.state,
            opencode: Arc::new(OpenCode::of_user(user.identity.clone())),
            token: Secret::random(),
            turns: Turns::default(),
            usage: Mutex::new(Usage {
                holders: 0,
                released_at: Instant::now(),
            }),
            stop_reason: OnceLock::new(),
            stopping: CancellationToken::new(),
            gone: CancellationToken::new(),
        }
    }

    pub(super) fn hold(&self) {
        self.usage.lock().holders += 1;
    }

    pub(super) fn release(&self) {
        let mut usage = self.usage.lock();
        usage.holders -= 1;
        usage.released_at = Instant::now();
    }

    /// None while a call or a turn holds it.
    pub(super) fn idle_for(&self) -> Option<Duration> {
        let usage = self.usage.lock();
        (usage.holders == 0).then(|| usage.released_at.elapsed())
    }

    /// Whoever waits on it is given the first reason.
    pub(super) fn stop(&self, reason: Failure) {
        self.opencode
            .end(self.stop_reason.get_or_init(|| reason).clone());
        self.stopping.cancel();
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    pub(super) async fn until_stopping(&self) {
        self.stopping.cancelled().await;
    }

    pub(super) async fn until_gone(&self) {
        self.gone.cancelled().await;
    }
}

impl Runtimes {
    pub(super) async fn supervise(
        self: Arc<Self>,
        runtime: Arc<UserRuntime>,
        launcher: Arc<Launcher>,
    ) {
        let launch = async {
            let launch = launcher
                .launch(&self.parts, &runtime.user, &runtime.token)
                .await?;
            runtime.opencode.launch_confined(launch).await
        };
        match runtime.stopping.run_until_cancelled(launch).await {
            Some(Ok(mut confined)) => {
                tracing::info!(user = runtime.user.name, "a runtime has started");
                let pid = confined.pid().unwrap_or_default();
                tokio::select! {
                    () = runtime.until_stopping() => {}
                    failure = runtime.opencode.attend(&mut confined) => report_fault(&runtime, &failure),
                    () = self.watch_limits(&runtime, pid) => {}
                    () = self.watch_user(&runtime) => {}
                    () = self.follow_turn_starts(&runtime) => {}
                    () = self.parts.ledger.record_as_it_happens(&runtime.opencode) => {}
                }
                // Again, since it may have been stopped just as it became ready.
                runtime.stop(Failure::unavailable("the runtime has stopped"));
                confined.stop().await;
            }
            Some(Err(failure)) => report_fault(&runtime, &failure),
            None => {}
        }
        let reason = runtime
            .stop_reason
            .get()
            .map(|reason| reason.cause.as_str());
        tracing::info!(user = runtime.user.name, reason, "a runtime has stopped");
        self.running.lock().remove(&runtime.user.id);
        runtime.gone.cancel();
    }

    /// Returns once it has stopped the runtime.
    async fn watch_user(&self, runtime: &UserRuntime) {
        while !runtime.is_stopping() {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let user = self.parts.accounts.user(&runtime.user.id);
            if user.is_none_or(|user| !user.is_active() && user.state != runtime.state_at_start) {
                runtime.stop(Failure::denied(format!(
                    "the user {} was disabled or removed",
                    runtime.user.name
                )));
            }

            let most = Duration::from_secs(self.parts.settings.current().users.idle_seconds);
            // Under this lock nobody takes hold of it.
            let _running = self.running.lock();
            if runtime.idle_for().is_some_and(|idle| idle >= most) {
                runtime.stop(Failure::unavailable("the runtime was idle"));
            }
        }
    }

    /// Returns once it has stopped the runtime.
    async fn watch_limits(&self, runtime: &UserRuntime, pid: u32) {
        let outcome = tokio::try_join!(self.watch_memory(pid), self.watch_disk(&runtime.user));
        if let Err(excess) = outcome {
            runtime.stop(excess);
        }
    }

    async fn watch_memory(&self, pid: u32) -> Result<()> {
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let most = self.parts.settings.current().users.memory_mib;
            if blocking(move || Ok(memory::of_tree(pid))).await? >> 20 > most {
                return Err(Code::TooLarge
                    .because(format!(
                        "this user's runtime passed {most} MiB of memory, and was stopped"
                    ))
                    .with_fix("run less at once, or have the operator raise users.memoryMib"));
            }
        }
    }

    async fn watch_disk(&self, user: &UserRef) -> Result<()> {
        let workspaces = &self.parts.workspaces;
        let mut least = u64::MAX;
        loop {
            let used = workspaces.used_bytes(&user.id).await?;
            least = least.min(used);
            if used > workspaces.max_bytes() && used > least + TOLERATED_GROWTH {
                return Err(workspaces.over_limit());
            }
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
    }
}

/// The details are the operator's, since they can name paths of this machine.
fn report_fault(runtime: &UserRuntime, failure: &Failure) {
    tracing::error!(
        user = runtime.user.name,
        "a runtime has failed: {}",
        one_line(&failure.to_string())
    );
    runtime.stop(
        Failure::unavailable("this user's runtime has failed")
            .with_fix("try again, which starts another"),
    );
}
