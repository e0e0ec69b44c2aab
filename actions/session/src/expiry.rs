//! Deletes stored keys after a time, so that months of runs do not fill the family's quota.

use chamberlain_sdk::storage::{self, Moment, Transaction};
use chamberlain_sdk::{Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Expired {
    #[schemars(extend("verbatim" = true))]
    pub(crate) key: String,
}

/// The wake-up has the key's name, so setting another of that name keeps the key.
pub(crate) fn set(transaction: &mut Transaction, key: &str, days: u64) -> Result<()> {
    let at = call::now() + days * 24 * 60 * 60 * 1000;
    let expired = Expired {
        key: key.to_owned(),
    };
    transaction.wake(key, Moment::At(at), "session.forget-key", &expired)
}

pub(crate) fn forget(expired: Expired) -> Result<Expired> {
    storage::transact(|transaction| {
        transaction.delete(&expired.key);
        transaction.cancel_wakeup(&expired.key);
        Ok(())
    })?;
    Ok(expired)
}
