//! Bounds the memory of one call, and that of all calls together. A call's share covers its
//! memories and tables, and the bodies that the host holds for it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use wasmtime::ResourceLimiter;

use crate::base::failure::{Code, Failure};
use crate::base::metrics;
use crate::capabilities::Grantee;
use crate::rules::policy::Limit;
use crate::rules::settings::Settings;

/// What a call may use without counting toward the budget. Small calls, such as the built-ins',
/// so keep working while others have used it up. The limit on calls at once bounds them.
const UNCOUNTED_BYTES: usize = 2 << 20;

static DEFAULT_BUDGET: LazyLock<usize> = LazyLock::new(|| machine_bytes() / 2);

#[cfg(target_os = "linux")]
fn machine_bytes() -> usize {
    let machine = rustix::system::sysinfo();
    (machine.totalram as usize).saturating_mul(machine.mem_unit as usize)
}

#[cfg(not(target_os = "linux"))]
fn machine_bytes() -> usize {
    8 << 30
}

/// What all calls together may count.
pub(super) fn budget_bytes(settings: &Settings) -> usize {
    let configured = settings.components.memory_mib;
    configured.map_or(*DEFAULT_BUDGET, |mib| (mib as usize) << 20)
}

/// The bytes that all calls together count now.
#[derive(Default)]
pub(super) struct Budget(AtomicUsize);

impl Budget {
    pub(super) fn used_bytes(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Shortage {
    #[error("the call is out of memory")]
    OfCall,
    #[error("the server is out of memory for calls")]
    OfServer,
}

impl Shortage {
    pub(super) fn explain(self, grantee: &Grantee) -> Failure {
        match self {
            Self::OfCall => grantee.exceeded(Code::Failed, Limit::MemoryMib),
            Self::OfServer => {
                metrics::server_limit_hit("components.memoryMib");
                Code::Busy
                    .because(
                        "the calls that run now use all the memory that the server allows them",
                    )
                    .with_fix("try again, or have the operator raise components.memoryMib")
            }
        }
    }
}

/// One call's memory. The budget gets it back when the last clone is dropped.
#[derive(Clone)]
pub(super) struct Share(Arc<Account>);

struct Account {
    budget: Arc<Budget>,
    budget_bytes: usize,
    limit_bytes: usize,
    used: Mutex<usize>,
}

fn counted(used: usize) -> usize {
    used.saturating_sub(UNCOUNTED_BYTES)
}

impl Share {
    pub(super) fn new(budget: &Arc<Budget>, budget_bytes: usize, limit_bytes: usize) -> Self {
        Self(Arc::new(Account {
            budget: budget.clone(),
            budget_bytes,
            limit_bytes,
            used: Mutex::new(0),
        }))
    }

    pub(super) fn take(&self, bytes: usize) -> Result<(), Shortage> {
        let account = &self.0;
        let mut used = account.used.lock();
        let wanted = used.saturating_add(bytes);
        if wanted > account.limit_bytes {
            return Err(Shortage::OfCall);
        }
        let more = counted(wanted) - counted(*used);
        if more > 0 {
            let add = |all: usize| Some(all + more).filter(|all| *all <= account.budget_bytes);
            let all = &account.budget.0;
            all.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add)
                .map_err(|_| Shortage::OfServer)?;
        }
        *used = wanted;
        Ok(())
    }

    pub(super) fn give_back(&self, bytes: usize) {
        let mut used = self.0.used.lock();
        let left = used.saturating_sub(bytes);
        let freed = counted(*used) - counted(left);
        self.0.budget.0.fetch_sub(freed, Ordering::Relaxed);
        *used = left;
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let freed = counted(*self.used.get_mut());
        self.budget.0.fetch_sub(freed, Ordering::Relaxed);
    }
}

/// A shortage ends the call, where a refused growth would leave the guest to abort with no reason.
impl ResourceLimiter for Share {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.take(desired.saturating_sub(current))?;
        Ok(true)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let new_elements = desired.saturating_sub(current);
        self.take(new_elements.saturating_mul(size_of::<usize>()))?;
        Ok(true)
    }

    /// The same as the pool's limit on a component's core instances.
    fn instances(&self) -> usize {
        128
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn calls_share_one_budget_and_small_ones_always_fit() {
        let mut settings = Settings::default();
        settings.components.memory_mib = Some(10);
        let budget = Arc::default();
        let share = || Share::new(&budget, budget_bytes(&settings), 16 * MIB);

        let large = share();
        assert!(matches!(large.take(17 * MIB), Err(Shortage::OfCall)));
        large.take(12 * MIB).unwrap();
        let small = share();
        small.take(2 * MIB).unwrap();
        assert!(matches!(small.take(1), Err(Shortage::OfServer)));

        large.give_back(MIB);
        small.take(MIB).unwrap();
        drop((large, small));
        assert_eq!(budget.0.load(Ordering::Relaxed), 0);
    }
}
