//! `spaces`: keys, wake-ups and events. A family reaches only its own, and only in the spaces that its
//! grants and the call's scope open.

use super::topics::MAX_EVENTS;
use super::{Answer, Call, Published};
use crate::base::contract::spaces::{self, Host};
use crate::base::contract::storage::Item;
use crate::base::failure::{Code, Failure, Result};
use crate::base::metrics;
use crate::rules::policy::{Limit, Right};
use crate::services::sealer::Purpose;
use crate::services::store::{Change, Commit, Committed, Key, Scan, Space, stored_wakeup_name};

/// Room for a path and a name.
const MAX_KEY_BYTES: usize = 8 << 10;
const MAX_STEPS: usize = 50_000;
const MAX_PAGE: u32 = 10_000;

/// The steps of a commit that have passed their checks.
#[derive(Default)]
struct Transaction {
    changes: Vec<Change>,
    events: Vec<Published>,
}

fn check_length(name: &str) -> Result<()> {
    if name.len() > MAX_KEY_BYTES {
        return Err(Code::TooLarge.because("a key, or a wake-up's name, is at most 8 KiB"));
    }
    Ok(())
}

impl Call {
    /// The key as the store has it, if the call may use its space.
    pub(super) fn stored_key(&self, key: spaces::Key) -> Result<Key> {
        let space = match key.space {
            spaces::Space::User => {
                self.require(Right::Storage)?;
                self.user_id()
                    .map_or(Space::Operator, |id| Space::User(id.to_owned()))
            }
            spaces::Space::Project => {
                self.require(Right::ProjectStorage)?;
                match (&self.place()?.project, self.user_id()) {
                    (Some(project), _) => Space::Project(project.id.clone()),
                    (None, Some(id)) => Space::Personal(id.to_owned()),
                    (None, None) => {
                        return Err(Failure::invalid(
                            "the project's space needs a scope that is in a project",
                        ));
                    }
                }
            }
            spaces::Space::Deployment => {
                self.require(Right::DeploymentStorage)?;
                Space::Deployment
            }
        };
        let name = key.name;
        Ok(Key { space, name })
    }

    async fn admit_change(&mut self, change: spaces::Change, into: &mut Transaction) -> Result<()> {
        let stored = match change {
            spaces::Change::Check((key, value)) => {
                check_length(&key.name)?;
                Change::Check(self.stored_key(key)?, value)
            }
            spaces::Change::Put((key, value)) => {
                check_length(&key.name)?;
                Change::Put(self.stored_key(key)?, value)
            }
            spaces::Change::Delete(key) => Change::Delete(self.stored_key(key)?),
            spaces::Change::Wake(named) => {
                check_length(&named.name)?;
                let wakeup = self.stored_wakeup(&named).await?;
                Change::Wake(
                    stored_wakeup_name(self.user_id(), &named.name),
                    Box::new(wakeup),
                )
            }
            spaces::Change::CancelWakeup(name) => {
                self.require(Right::Wakeups)?;
                Change::CancelWakeup(stored_wakeup_name(self.user_id(), &name))
            }
            spaces::Change::Publish(publication) => {
                into.events.extend(self.admit_event(publication)?);
                return Ok(());
            }
        };
        into.changes.push(stored);
        Ok(())
    }

    async fn commit_changes(&mut self, asked: Vec<spaces::Change>) -> Result<()> {
        self.begin_change()?;
        if asked.len() > MAX_STEPS {
            return Err(
                Code::TooLarge.because(format!("a transaction has at most {MAX_STEPS} steps"))
            );
        }
        let mut transaction = Transaction::default();
        for change in asked {
            self.admit_change(change, &mut transaction).await?;
        }
        let Transaction {
            mut changes,
            events,
        } = transaction;
        if events.len() > MAX_EVENTS {
            let cause = format!("a transaction publishes at most {MAX_EVENTS} events");
            return Err(Code::TooLarge.because(cause));
        }
        for event in &events {
            changes.extend(self.deliveries_of(event).await?);
        }
        if !changes.is_empty() {
            self.store_changes(changes).await?;
        }
        for event in &events {
            metrics::event_published(&event.topic);
        }
        Ok(())
    }

    async fn store_changes(&self, changes: Vec<Change>) -> Result<()> {
        let changes_wakeups = changes.iter().any(|change| {
            matches!(
                change,
                Change::Wake(..) | Change::CancelWakeup(_) | Change::WakeSubscriber(..)
            )
        });
        let grantee = self.grantee();
        let commit = Commit {
            changes,
            user_id: self.user_id().map(str::to_owned),
            quota_bytes: grantee.limits.bytes(Limit::StorageMib) as u64,
            permit: self.permit.clone(),
        };
        if self.services.store.commit(grantee.name(), commit).await? == Committed::OverQuota {
            return Err(grantee.exceeded(Code::TooLarge, Limit::StorageMib));
        }
        if changes_wakeups {
            self.services.alarm.tell_of_wakeups();
        }
        Ok(())
    }
}

impl Host for Call {
    async fn get(&mut self, key: spaces::Key) -> Answer<Option<Vec<u8>>> {
        let key = self.stored_key(key)?;
        Ok(self.services.store.get(self.grantee().name(), key).await?)
    }

    async fn scan(
        &mut self,
        prefix: spaces::Key,
        after: Option<String>,
        limit: u32,
    ) -> Answer<Vec<Item>> {
        let scan = Scan {
            prefix: self.stored_key(prefix)?,
            after,
            max_items: limit.min(MAX_PAGE),
            max_bytes: self.data_limit(),
        };
        let page = self
            .services
            .store
            .scan(self.grantee().name(), scan)
            .await?;
        let items = page.into_iter().map(|item| Item {
            key: item.name,
            value: item.value,
        });
        Ok(items.collect())
    }

    async fn commit(&mut self, changes: Vec<spaces::Change>) -> Answer<()> {
        Ok(self.commit_changes(changes).await?)
    }

    async fn seal(&mut self, text: String) -> Answer<String> {
        let purpose = Purpose::Text(self.grantee().name());
        Ok(self.services.sealer.seal(purpose, &text)?)
    }

    async fn unseal(&mut self, sealed: String) -> Answer<String> {
        let family = self.grantee().name();
        let opened = self.services.sealer.open(Purpose::Text(family), &sealed);
        Ok(opened.ok_or_else(|| {
            self.trace.deny(
                Failure::denied(format!("{family} has not sealed that"))
                    .with_fix("use what spaces.seal returned, unchanged"),
            )
        })?)
    }
}
