//! Records what each model call used, as it happens. Before it answers, it reads the transcripts
//! that have more than it has recorded, so an event that was lost costs nothing.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::broadcast::error::RecvError;

use crate::base::clock;
use crate::base::contract::review::Spending;
use crate::base::contract::sessions::Session;
use crate::base::failure::{Result, if_found};
use crate::base::metrics::{self, RuntimeKind};
use crate::base::names::no_such;
use crate::rules::checkouts;
use crate::rules::policy::Place;
use crate::rules::settings::SettingsFile;
use crate::services::opencode::{OpenCode, StepUsage, StoredSession};
use crate::services::store::{Spender, Spent, StepRecord, Store};

/// A turn's last step ends with it. Those who wait for that end should have OpenCode first.
const GIVE_WAY: Duration = Duration::from_millis(30);

/// What is missing is nearly always the last step, which has not been recorded yet.
const FIRST_STEPS: usize = 2;
const STEPS_GROWTH: usize = 16;

pub(crate) struct Ledger {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) settings: Arc<SettingsFile>,
}

impl Ledger {
    /// Never returns.
    pub(crate) async fn record_as_it_happens(&self, opencode: &OpenCode) {
        let mut steps = opencode.steps();
        loop {
            match steps.recv().await {
                Ok(step) => {
                    if steps.is_empty() && can_wait(opencode, &step) {
                        tokio::time::sleep(GIVE_WAY).await;
                    }
                    if let Err(failure) = self.record_live(opencode, step).await {
                        tracing::debug!("a step is recorded later: {failure}");
                    }
                }
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return,
            }
        }
    }

    async fn record_live(&self, opencode: &OpenCode, step: StepUsage) -> Result<()> {
        let connection = opencode.connection().await?;
        let session = connection.client.get(&step.session.parse()?).await?.session;
        // A fork's copies are told of as if they were new.
        if step.at < session.created_at {
            return Ok(());
        }
        self.record(opencode, &session, vec![step]).await
    }

    async fn record(
        &self,
        opencode: &OpenCode,
        session: &Session,
        steps: Vec<StepUsage>,
    ) -> Result<()> {
        let top = match &session.parent_id {
            Some(parent) => opencode.top_session(&parent.parse()?).await?.to_string(),
            None => session.id.clone(),
        };
        // A user's runtime could name anybody's session as the parent.
        if let Some(user) = opencode.user() {
            let kept = self.store.session_owned_by(&user.id, &top).await?;
            kept.ok_or_else(|| no_such("session", &top))?;
        }
        let label = self
            .store
            .session(&top)
            .await?
            .and_then(|record| record.label);
        let place = self.place_of(opencode, session).await?;

        let records = steps.into_iter().map(|step| StepRecord {
            id: step.id,
            session: step.session,
            top: top.clone(),
            place: place.account(),
            spent: Spent {
                at: step.at,
                model: step.model,
                label: label.clone(),
                tokens: step.tokens,
                cost: step.cost,
            },
        });
        let added = self.store.record_steps(records.collect()).await?;
        // The relay counts users' calls, and need not believe their runtimes.
        if opencode.user().is_some() {
            return Ok(());
        }
        for spent in added {
            metrics::model_used(
                RuntimeKind::Operator,
                &spent.model,
                &spent.tokens,
                spent.cost,
            );
        }
        Ok(())
    }

    /// A user's runtime is believed only about that user's sessions.
    async fn place_of(&self, opencode: &OpenCode, session: &Session) -> Result<Place> {
        let settings = self.settings.current();
        let Some(user) = opencode.user() else {
            return Ok(checkouts::look_up(Path::new(&session.directory), &settings)
                .await?
                .place);
        };
        let kept = self.store.session_owned_by(&user.id, &session.id).await?;
        let kept = kept.ok_or_else(|| no_such("session", &session.id))?;
        Ok(kept.place(&settings))
    }

    /// Records what is missing of these sessions' own steps.
    pub(crate) async fn catch_up(
        &self,
        opencode: &OpenCode,
        sessions: &[StoredSession],
    ) -> Result<()> {
        let ids = sessions.iter().map(|stored| stored.session.id.clone());
        let recorded = self.store.recorded_tokens(ids.collect()).await?;
        for (stored, recorded) in sessions.iter().zip(recorded) {
            if recorded < stored.overview.tokens {
                self.record_missing(opencode, &stored.session).await?;
            }
        }
        Ok(())
    }

    /// Reads ever further back, so the work grows with the gap and not with the session.
    async fn record_missing(&self, opencode: &OpenCode, session: &Session) -> Result<()> {
        let client = &opencode.connection().await?.client;
        let mut most = FIRST_STEPS;
        while let Some(steps) = if_found(client.newest_steps(session, most).await)? {
            let has_all = steps.len() < most;
            self.record(opencode, session, steps).await?;
            if has_all || self.is_complete(opencode, session).await? {
                break;
            }
            most *= STEPS_GROWTH;
        }
        Ok(())
    }

    /// The total is read last, so a step that has ended meanwhile cannot hide an older gap.
    async fn is_complete(&self, opencode: &OpenCode, session: &Session) -> Result<bool> {
        let ids = vec![session.id.clone()];
        let recorded: u64 = self.store.recorded_tokens(ids).await?.iter().sum();
        let client = &opencode.connection().await?.client;
        let stored = if_found(client.get(&session.id.parse()?).await)?;
        Ok(stored.is_none_or(|stored| recorded >= stored.overview.tokens))
    }

    /// By day, model and label.
    pub(crate) async fn spending(&self, spender: Spender, since: u64) -> Result<Vec<Spending>> {
        let mut by_day: BTreeMap<_, Spending> = BTreeMap::new();
        for Spent {
            at,
            model,
            label,
            tokens,
            cost,
        } in self.store.spending(spender, since).await?
        {
            let day = clock::day_of(at);
            by_day
                .entry((day.clone(), model.clone(), label.clone()))
                .and_modify(|sum| {
                    sum.tokens.input += tokens.input;
                    sum.tokens.output += tokens.output;
                    sum.tokens.reasoning += tokens.reasoning;
                    sum.tokens.cache_read += tokens.cache_read;
                    sum.tokens.cache_write += tokens.cache_write;
                    sum.cost += cost;
                })
                .or_insert(Spending {
                    day,
                    model,
                    label,
                    tokens,
                    cost,
                });
        }
        Ok(by_day.into_values().collect())
    }
}

/// A temporary session, for which nobody waits, would be gone by then. A user's is caught up at the
/// end of each turn, which would then record the step a second time.
fn can_wait(opencode: &OpenCode, step: &StepUsage) -> bool {
    opencode.has_prompted(&step.session) && opencode.user().is_none()
}
