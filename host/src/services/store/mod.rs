//! Everything that Chamberlain keeps, behind one asynchronous interface.
//!
//! Other processes may use the same store at any moment, so each method is one transaction, and a
//! change that depends on a read says what it read. A write is durable before it is acknowledged.

mod configuration;
mod deliveries;
mod key_file;
mod keys;
mod permit;
mod postgres;
mod secret_row;
mod sessions;
mod spending;
mod sqlite;
#[cfg(test)]
pub(crate) mod suite;
mod tickets;
mod users;
mod wakeups;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::configuration::{
    BoundSecret, Configuration, Edit, Generation, Installation, Origin, Token, Upload, Version,
};
pub(crate) use self::deliveries::{
    ClaimedDelivery, Delivery, DeliveryEnd, DeliveryState, NewDelivery,
};
pub(crate) use self::key_file::holds_key;
pub(crate) use self::keys::{Change, Commit, Committed, Item, Key, Scan, Space};
pub(crate) use self::permit::WritePermit;
pub(crate) use self::postgres::{
    Copied, Host, HostNumber, Notice, Phase, Postgres, Report, storable,
};
pub(crate) use self::sessions::{Lineage, SentPrompt, SessionRecord, TurnRecord};
pub(crate) use self::spending::{Spender, Spent, StepRecord};
pub(crate) use self::sqlite::{Schema, copy_database};
pub(crate) use self::tickets::{MAX_TICKETS_PER_OWNER, Ticket};
pub(crate) use self::users::{
    LastTurn, Membership, Relayed, Subject, Summary, User, UserSession, UserSessionQuery, UserState,
};
pub(crate) use self::wakeups::{
    Due, Lease, Pending, Settlement, Wakeup, WakeupContext, WakeupId, own_wakeup_name,
    stored_wakeup_name,
};
use crate::base::failure::{Doing, Failure, Reason, Result, blocking};
use crate::rules::home::Home;
use crate::rules::hook::signature::Identity;
use crate::rules::policy::Basis;
use crate::rules::private_variables::{DATABASE_VARIABLE, database_url, key_file};

/// From best to worst.
#[derive(
    Serialize, Deserialize, JsonSchema, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Condition {
    #[default]
    Ok,
    Unreachable,
    Unwritable,
    Damaged,
}

/// The shared database if one is named, and else the home's own.
pub(crate) async fn open(home: &Home) -> Result<Arc<dyn Store>> {
    if let Some(url) = database_url() {
        return Ok(Arc::new(Postgres::open(url, key_file().as_deref()).await?));
    }
    if home.shares_store() {
        let cause =
            format!("this home's data is in PostgreSQL, and {DATABASE_VARIABLE} is not set");
        return Err(
            Failure::invalid(cause).with_fix("set it to the URL that the home's server has")
        );
    }
    open_sqlite(&home.database()).await
}

/// Whether the home's data is in a shared database that this process has not been told of.
pub(crate) fn lacks_database(home: &Home) -> bool {
    home.shares_store() && database_url().is_none()
}

/// Makes the store if it is missing, and brings it up to date.
pub(crate) async fn open_sqlite(path: &Path) -> Result<Arc<dyn Store>> {
    let path = path.to_owned();
    Ok(Arc::new(
        blocking(move || sqlite::Sqlite::open(&path)).await?,
    ))
}

/// Whether [`open_sqlite`] would change the store, so that an older release could no longer use it.
pub(crate) async fn needs_migration(path: &Path) -> Result<bool> {
    let path = path.to_owned();
    blocking(move || sqlite::SCHEMA.needs_migration(&path)).await
}

/// Whether [`open_sqlite`] would encrypt the secrets of a store that is up to date.
pub(crate) async fn needs_encryption(path: &Path) -> Result<bool> {
    let path = path.to_owned();
    blocking(move || sqlite::needs_encryption(&path)).await
}

/// Does the work while no other host is at the work of that name.
pub(crate) async fn in_turn<T>(
    store: &dyn Store,
    name: &str,
    work: impl Future<Output = T>,
) -> Result<T> {
    /// Long enough for the lease to outlast a restart of the database.
    const TERM: Duration = Duration::from_secs(60);
    match store.shared() {
        Some(shared) => shared.in_turn(name, TERM, work).await,
        None => Ok(work.await),
    }
}

/// For the record of work that is done, which a short outage of the database must not lose.
pub(crate) async fn once_reachable<T, F: Future<Output = Result<T>>>(
    write: impl Fn() -> F,
) -> Result<T> {
    const TRIES: u32 = 300;
    for _ in 1..TRIES {
        match write().await {
            Err(failure) if failure.reason() == Some(Reason::DatabaseUnreachable) => {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            outcome => return outcome,
        }
    }
    write().await
}

fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).doing("encode a record")
}

fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).doing("read a stored record")
}

#[async_trait]
pub(crate) trait Store:
    ConfigurationStore
    + KeyStore
    + WakeupStore
    + DeliveryStore
    + SessionStore
    + SpendingStore
    + TicketStore
    + UserStore
{
    /// Present if several hosts can use the store.
    fn shared(&self) -> Option<&Postgres> {
        None
    }

    /// As the last query or check found it.
    fn condition(&self) -> Condition;

    /// Reads everything, so it takes time in proportion to the store's size.
    async fn check_integrity(&self) -> Result<()>;

    /// Notices a full disk before a write fails on it, and notices when writes work again.
    async fn check_writable(&self) -> Result<()>;
}

/// What the operator has decided.
#[async_trait]
pub(crate) trait ConfigurationStore: Send + Sync {
    async fn generation(&self) -> Result<Generation>;

    async fn configuration(&self) -> Result<Configuration>;

    /// Applies all edits. It returns false, and applies none, if the generation has moved on.
    async fn reconfigure(&self, read_at: Generation, edits: Vec<Edit>) -> Result<bool>;

    async fn secrets(&self, family: &str) -> Result<BTreeMap<String, BoundSecret>>;

    /// Each secret's host, by the secret's name. It needs no key.
    async fn secret_hosts(&self, family: &str) -> Result<BTreeMap<String, String>>;

    /// Made with the store, and the same for every process that uses it.
    async fn sealing_key(&self) -> Result<[u8; 32]>;
}

/// Each family's keys. No family sees another's.
#[async_trait]
pub(crate) trait KeyStore: Send + Sync {
    async fn get(&self, family: &str, key: Key) -> Result<Option<Vec<u8>>>;

    async fn scan(&self, family: &str, scan: Scan) -> Result<Vec<Item>>;

    /// Applies all changes or none.
    ///
    /// # Errors
    /// `conflict` if a check fails, and `unavailable` if the permit no longer holds.
    async fn commit(&self, family: &str, commit: Commit) -> Result<Committed>;

    /// What the keys that start with this one add to the family's usage.
    async fn measure(&self, family: &str, prefix: Key) -> Result<u64>;

    /// The family's keys and wake-ups that are that user's, or else no user's.
    async fn stored_bytes(&self, family: &str, user_id: Option<&str>) -> Result<u64>;
}

/// Calls that families have asked for. A [`Commit`] sets and cancels them.
#[async_trait]
pub(crate) trait WakeupStore: Send + Sync {
    /// Those that no other holder has claimed: up to `max_timed` of the timed ones, the oldest
    /// first, and all that wait for a session.
    async fn due_wakeups(&self, family: &str, holder: &str, max_timed: u32) -> Result<Due>;

    /// None if it was replaced or cancelled meanwhile.
    async fn wakeup(&self, id: WakeupId) -> Result<Option<Wakeup>>;

    /// Claims the wake-up's name, so that one which replaces it waits too. None if it is gone, is
    /// not due, or has another holder. A holder that has restarted takes its own claim over.
    async fn claim_wakeup(
        &self,
        id: WakeupId,
        holder: &str,
        term: Duration,
    ) -> Result<Option<Lease>>;

    /// False if the lease is lost.
    async fn renew(&self, lease: Lease, term: Duration) -> Result<bool>;

    /// Records the outcome, and ends the lease. False, with nothing recorded, if that is lost.
    async fn settle_wakeup(&self, id: WakeupId, lease: Lease, outcome: Settlement) -> Result<bool>;

    /// Makes a timed wake-up due now. False if there is none of that name.
    async fn advance_wakeup(
        &self,
        family: &str,
        name: &str,
        permit: Arc<WritePermit>,
    ) -> Result<bool>;

    /// All that some wake-up rests on.
    async fn bases_of_wakeups(&self) -> Result<Vec<Basis>>;

    /// Makes the wake-ups that rest on it due now.
    async fn advance_wakeups_of(&self, basis: &Basis) -> Result<()>;
}

/// Verified requests to hooks.
#[async_trait]
pub(crate) trait DeliveryStore: Send + Sync {
    /// The one of which such a request is a repeat.
    async fn find_delivery(&self, hook_id: &str, identity: &Identity) -> Result<Option<i64>>;

    /// None, with nothing added, if it is a repeat or its hook is gone.
    async fn add_delivery(&self, delivery: NewDelivery) -> Result<Option<i64>>;

    /// How many of that hook's wait for their call.
    async fn count_queued_deliveries(&self, hook_id: &str) -> Result<u32>;

    /// Marks the oldest that is due as running, if its hook has room for another.
    async fn claim_delivery(&self, holder: &str, term: Duration)
    -> Result<Option<ClaimedDelivery>>;

    /// Records the outcome, and ends the lease. False, with nothing recorded, if that is lost.
    async fn settle_delivery(&self, id: i64, lease: Lease, end: DeliveryEnd) -> Result<bool>;

    /// Ends those whose lease has expired, and counts them. They are not run again unasked.
    async fn interrupt_abandoned_deliveries(&self) -> Result<usize>;

    /// The newest first.
    async fn deliveries(&self, hook_id: &str, limit: u32) -> Result<Vec<Delivery>>;

    /// False if there is none such, if it is running, or if its body is no longer kept.
    async fn requeue_delivery(&self, hook_id: &str, id: i64) -> Result<bool>;
}

/// The host's records of sessions. A session with none is the operator's.
#[async_trait]
pub(crate) trait SessionStore: Send + Sync {
    async fn session(&self, id: &str) -> Result<Option<SessionRecord>>;

    /// False, with nothing written, unless the stored record is `expected`.
    async fn replace_session(
        &self,
        id: &str,
        expected: Option<SessionRecord>,
        record: SessionRecord,
    ) -> Result<bool>;

    /// Without users' sessions.
    async fn recorded_sessions(&self) -> Result<Vec<String>>;

    /// Deletes its record and its mark.
    async fn forget_session(&self, id: &str) -> Result<()>;
    async fn mark_deleted(&self, id: &str) -> Result<()>;
    /// Those whose deletion has begun and is not finished.
    async fn marked_deleted(&self) -> Result<Vec<String>>;
}

/// What model calls have used.
#[async_trait]
pub(crate) trait SpendingStore: Send + Sync {
    /// One that is there already keeps its place and its label. It need not be durable at once,
    /// since it can be read from OpenCode again for as long as its session exists. It returns what
    /// each step has used beyond its earlier record.
    async fn record_steps(&self, steps: Vec<StepRecord>) -> Result<Vec<Spent>>;
    /// For each session, the tokens of all kinds that are recorded of its own steps.
    async fn recorded_tokens(&self, sessions: Vec<String>) -> Result<Vec<u64>>;
    async fn spending(&self, spender: Spender, since: u64) -> Result<Vec<Spent>>;
}

/// Users' sessions, and what the relay has passed on for them.
#[async_trait]
pub(crate) trait UserStore: Send + Sync {
    /// Fails if its id is taken.
    async fn add_user_session(&self, session: UserSession) -> Result<()>;
    /// It does nothing for a session that is forgotten. It need not be durable at once.
    async fn set_summary(&self, id: &str, summary: Summary) -> Result<()>;
    async fn user_session(&self, id: &str) -> Result<Option<UserSession>>;
    /// None also if it is another user's. This is the one to use for an id that a user has given.
    async fn session_owned_by(&self, user_id: &str, id: &str) -> Result<Option<UserSession>> {
        let kept = self.user_session(id).await?;
        Ok(kept.filter(|kept| kept.user.id == user_id))
    }
    /// A few of the user's sessions whose ids start so.
    async fn user_sessions_starting(&self, user_id: &str, start: &str) -> Result<Vec<UserSession>>;
    /// The last updated first, without those that are being deleted.
    async fn user_sessions(&self, query: UserSessionQuery) -> Result<Vec<UserSession>>;
    /// Adds to what is recorded for that user, day and model.
    async fn add_relayed(&self, used: Relayed) -> Result<()>;
    /// By day, and then by model.
    async fn relayed(&self, user_id: &str, first_day: &str) -> Result<Vec<Relayed>>;
}

/// The console's sign-ins and links.
#[async_trait]
pub(crate) trait TicketStore: Send + Sync {
    /// Those that have expired go, and so does the owner's oldest if they have no room.
    async fn add_ticket(&self, ticket: Ticket) -> Result<()>;
    /// What is sealed in it. None once it has expired.
    async fn ticket(&self, digest: &str) -> Result<Option<String>>;
    /// It does nothing for one that is gone.
    async fn reseal_ticket(&self, digest: &str, sealed: String) -> Result<()>;
    /// True for only one of all who try.
    async fn remove_ticket(&self, digest: &str) -> Result<bool>;
}
