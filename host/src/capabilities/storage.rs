//! `storage`: keys and wake-ups in the caller's own space. It is `spaces` with that space filled in.

use super::{Answer, Call};
use crate::base::contract::spaces::{self, Change, NamedWakeup, Space};
use crate::base::contract::storage::{Host, Item, Step, Usage};
use crate::rules::policy::{Limit, Right};
use crate::services::store::stored_wakeup_name;

fn own_key(name: String) -> spaces::Key {
    let space = Space::User;
    spaces::Key { space, name }
}

impl From<Step> for Change {
    fn from(step: Step) -> Self {
        match step {
            Step::Check((key, value)) => Self::Check((own_key(key), value)),
            Step::Put(Item { key, value }) => Self::Put((own_key(key), value)),
            Step::Delete(key) => Self::Delete(own_key(key)),
            Step::Wake((name, wakeup)) => Self::Wake(NamedWakeup {
                name,
                wakeup,
                authority: None,
            }),
            Step::CancelWakeup(name) => Self::CancelWakeup(name),
        }
    }
}

impl Host for Call {
    async fn get(&mut self, key: String) -> Answer<Option<Vec<u8>>> {
        spaces::Host::get(self, own_key(key)).await
    }

    async fn scan(
        &mut self,
        prefix: String,
        after: Option<String>,
        limit: u32,
    ) -> Answer<Vec<Item>> {
        spaces::Host::scan(self, own_key(prefix), after, limit).await
    }

    async fn commit(&mut self, steps: Vec<Step>) -> Answer<()> {
        spaces::Host::commit(self, steps.into_iter().map(Change::from).collect()).await
    }

    async fn get_usage(&mut self) -> Answer<Usage> {
        self.require(Right::Storage)?;
        let grantee = self.grantee();
        Ok(Usage {
            used: self
                .services
                .store
                .stored_bytes(grantee.name(), self.user_id())
                .await?,
            limit: grantee.limits.bytes(Limit::StorageMib) as u64,
        })
    }

    async fn measure(&mut self, prefix: String) -> Answer<u64> {
        let prefix = self.stored_key(own_key(prefix))?;
        let store = &self.services.store;
        Ok(store.measure(self.grantee().name(), prefix).await?)
    }

    async fn fire_wakeup(&mut self, name: String) -> Answer<bool> {
        self.begin_change()?;
        self.require(Right::Wakeups)?;
        let store = &self.services.store;
        let name = stored_wakeup_name(self.user_id(), &name);
        let is_set = store
            .advance_wakeup(self.grantee().name(), &name, self.permit.clone())
            .await?;
        self.services.alarm.tell_of_wakeups();
        Ok(is_set)
    }
}
