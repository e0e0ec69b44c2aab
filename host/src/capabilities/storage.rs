//! `storage`: keys and wake-ups. A family reaches only its own.

use super::{Answer, Call, parse_json};
use crate::clock;
use crate::contract::storage::{self, Host, Item, Moment, Step, Usage};
use crate::failure::{Code, Failure, Result, blocking};
use crate::manifest::{Audience, ScopeRule};
use crate::policy::{Grant, Limit, Right};
use crate::store::{Change, Store, Wakeup, WakeupContext};
use crate::text::shorten;

/// Room for a path and a name.
const MAX_KEY_BYTES: usize = 8 << 10;
const MAX_STEPS: usize = 50_000;
const MAX_PAGE: u32 = 10_000;

fn checked_key(key: String) -> Result<String> {
    if key.len() > MAX_KEY_BYTES {
        return Err(Code::TooLarge.because("a key, or a wake-up's name, is at most 8 KiB"));
    }
    Ok(key)
}

impl Call {
    async fn change(&mut self, step: Step) -> Result<Change> {
        let right = match step {
            Step::Wake(_) | Step::CancelWakeup(_) => Right::Wakeups,
            _ => Right::Storage,
        };
        self.require(right)?;
        Ok(match step {
            Step::Check((key, value)) => Change::Check(checked_key(key)?, value),
            Step::Put(Item { key, value }) => Change::Put(Item {
                key: checked_key(key)?,
                value,
            }),
            Step::Delete(key) => Change::Delete(key),
            Step::Wake((name, wakeup)) => {
                Change::Wake(checked_key(name)?, Box::new(self.wakeup(wakeup).await?))
            }
            Step::CancelWakeup(name) => Change::CancelWakeup(name),
        })
    }

    async fn wakeup(&mut self, asked: storage::Wakeup) -> Result<Wakeup> {
        let manifest = self.grantee().manifest.clone();
        let own = asked
            .action
            .split_once('.')
            .filter(|(family, _)| *family == &*manifest.name)
            .and_then(|(_, action)| manifest.action(action));
        let action = own
            .filter(|action| action.audience != Audience::Operator)
            .ok_or_else(|| {
                Failure::invalid(format!(
                    "a wake-up calls an action of {} that is not operator-only, and {} is none",
                    manifest.name,
                    shorten(&asked.action, 80)
                ))
            })?;
        let input = action
            .check_input(parse_json("the wake-up's input", &asked.input)?, false)?
            .into();

        let limit = self
            .grantee()
            .access
            .limit_of(|grant| *grant == Grant::Right(Right::Wakeups));
        let principal = self.as_component(&limit);
        let project = self.project().map(ToOwned::to_owned);
        // A subfolder or worktree may be deleted while its project stays.
        let directory = match action.scope {
            ScopeRule::None => None,
            ScopeRule::Project if project.is_some() => project.clone(),
            _ => self.directory().map(Into::into),
        };
        let mut context = WakeupContext {
            directory,
            project,
            own_directories: principal.own_directories,
            projects: principal.projects,
            origin: principal.origin,
        };
        let (at, session, on_block) = match asked.moment {
            Moment::At(time) => (time, None, false),
            Moment::SessionStops(id) => (0, Some(id), false),
            Moment::SessionStopsOrBlocks(id) => (0, Some(id), true),
        };
        if let Some(id) = &session {
            let watched = self.session(id, Right::Read).await?;
            context.own_directories.push(watched.directory.into());
            context.own_directories.dedup();
        }
        Ok(Wakeup {
            at,
            session,
            on_block,
            action: asked.action,
            input,
            context,
        })
    }
}

impl Host for Call {
    async fn get(&mut self, key: String) -> Answer<Option<Vec<u8>>> {
        self.require(Right::Storage)?;
        Ok(self
            .with_store(move |store, family| store.get(family, &key))
            .await?)
    }

    async fn scan(
        &mut self,
        prefix: String,
        after: Option<String>,
        limit: u32,
    ) -> Answer<Vec<Item>> {
        self.require(Right::Storage)?;
        let limit = limit.min(MAX_PAGE);
        let max_bytes = self.data_limit();
        let page = self.with_store(move |store, family| {
            store.scan(family, &prefix, after.as_deref(), limit, max_bytes)
        });
        Ok(page.await?)
    }

    async fn get_usage(&mut self) -> Answer<Usage> {
        self.require(Right::Storage)?;
        Ok(Usage {
            used: self.with_store(Store::stored_bytes).await?.unsigned_abs(),
            limit: self.grantee().limits.bytes(Limit::StorageMib) as u64,
        })
    }

    async fn measure(&mut self, prefix: String) -> Answer<u64> {
        self.require(Right::Storage)?;
        Ok(self
            .with_store(move |store, family| store.measure(family, &prefix))
            .await?)
    }

    async fn fire_wakeup(&mut self, name: String) -> Answer<bool> {
        self.require_writable()?;
        self.require(Right::Wakeups)?;
        let is_set = self
            .with_store(move |store, family| store.advance_wakeup(family, &name, clock::now()))
            .await?;
        self.services().wakeups_changed.notify_one();
        Ok(is_set)
    }

    async fn commit(&mut self, steps: Vec<Step>) -> Answer<()> {
        self.require_writable()?;
        if steps.len() > MAX_STEPS {
            return Err(Code::TooLarge
                .because(format!("a transaction has at most {MAX_STEPS} steps"))
                .into());
        }
        let mut changes = Vec::with_capacity(steps.len());
        for step in steps {
            changes.push(self.change(step).await?);
        }
        let services = self.services().clone();
        let grantee = self.trace.grantee.clone();
        Ok(blocking(move || {
            let over_quota = || grantee.exceeded(Code::TooLarge, Limit::StorageMib);
            services.store.commit(
                grantee.name(),
                &changes,
                grantee.limits.bytes(Limit::StorageMib),
                over_quota,
            )?;
            let changes_wakeups = changes
                .iter()
                .any(|change| matches!(change, Change::Wake(..) | Change::CancelWakeup(_)));
            if changes_wakeups {
                services.wakeups_changed.notify_one();
            }
            Ok(())
        })
        .await?)
    }
}
