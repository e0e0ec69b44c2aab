//! Keeps one connector connected, until it is removed or the server stops. It alone changes the
//! link's state.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{LIST_TIMEOUT, Link, State};
use crate::base::failure::{Failure, Result};
use crate::base::secret::Secret;
use crate::base::text::one_line;
use crate::rules::connector::{Credential, Target};
use crate::services::connectors::connection::{Connection, Problem};
use crate::services::connectors::local::Program;
use crate::services::connectors::oauth::Tokens;
use crate::services::connectors::remote;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(30);
/// After a connection that has lasted this long, the next is tried at once.
const STEADY: Duration = Duration::from_secs(10);

struct Supervisor<'a> {
    link: &'a Link,
    program: Option<Program>,
    tokens: Tokens,
}

impl Link {
    pub(in crate::services::connectors) async fn supervise(self: Arc<Self>) {
        let mut supervisor = Supervisor {
            link: &self,
            program: None,
            tokens: Tokens::default(),
        };
        self.ending.run_until_cancelled(supervisor.run()).await;
        if self.ending.is_cancelled() {
            let ended = Failure::unavailable("it has been stopped").with_fix("try again");
            self.state.send_replace(State::Failed(ended));
        }
        supervisor.stop_program().await;
    }
}

impl Supervisor<'_> {
    /// Returns only when a sign-in is needed, which makes a new link.
    async fn run(&mut self) {
        let name = &self.link.name;
        let mut delay = Duration::ZERO;
        loop {
            let began = Instant::now();
            let failure = match self.connect().await {
                Ok(connection) => {
                    self.serve(connection).await;
                    None
                }
                Err(Problem::NeedsSignIn) => {
                    tracing::warn!(
                        "the connector {name} needs `chamberlain connector login {name}`"
                    );
                    self.link.state.send_replace(State::NeedsSignIn);
                    return;
                }
                Err(problem) => Some(Failure::from(problem)),
            };
            let was_steady = failure.is_none() && began.elapsed() > STEADY;
            self.report(failure).await;
            if was_steady {
                delay = Duration::ZERO;
            }
            tokio::time::sleep(delay).await;
            delay = (delay * 2).clamp(FIRST_DELAY, MAX_DELAY);
        }
    }

    /// A failure that repeats is logged once.
    async fn report(&mut self, failure: Option<Failure>) {
        let state = failure.clone().map_or(State::Connecting, State::Failed);
        let before = self.link.state.send_replace(state);
        let last_line = self.stop_program().await;
        let cause = match (failure, before) {
            (Some(failure), State::Failed(earlier)) if failure == earlier => return,
            (Some(failure), _) => failure.to_string(),
            (None, _) if last_line.is_some() => "its program has ended".to_owned(),
            (None, _) => return,
        };
        let stderr = last_line.filter(|line| !line.is_empty());
        let name = &self.link.name;
        tracing::warn!(
            stderr,
            "the connector {name} is tried again: {}",
            one_line(&cause)
        );
    }

    async fn stop_program(&mut self) -> Option<String> {
        Some(self.program.take()?.stop().await)
    }

    async fn connect(&mut self) -> Result<Connection, Problem> {
        let connector = self.link.connector();
        let records = &self.link.records;
        let (url, credential) = match &connector.target {
            Target::Local(local) => return Program::connect(local, &mut self.program).await,
            Target::Remote { url, credential } => (url, credential),
        };
        match credential {
            Credential::None => remote::connect(url, None).await,
            Credential::Bearer(sealed) => {
                let secret: Secret = records.seals_of(&connector).await?.open(sealed)?;
                remote::connect(url, Some(secret)).await
            }
            Credential::OAuth(_) => {
                if let Some(token) = self.tokens.current(&connector, records).await? {
                    match remote::connect(url, Some(token)).await {
                        Err(Problem::Unauthorized) => self.tokens.forget_refused(),
                        outcome => return outcome,
                    }
                }
                let token = self.tokens.renew(&connector, records).await?;
                remote::connect(url, Some(token)).await
            }
        }
    }

    /// Until the connection is spent, its program has ended or its token is about to expire.
    /// Requests that are under way keep it for as long as they need.
    async fn serve(&mut self, connection: Connection) {
        let link = self.link;
        let connection = Arc::new(connection);
        link.state
            .send_replace(State::Connected(connection.clone()));
        let program_ended = async {
            match &mut self.program {
                Some(program) => program.ended().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = connection.spent.cancelled() => {}
            () = program_ended => {}
            () = self.tokens.expiring() => {}
            () = link.pin_what_is_named(&connection) => {}
        }
        if connection.was_refused.load(Ordering::Relaxed) {
            self.tokens.forget_refused();
        }
    }
}

impl Link {
    /// So that the operator approves the definition of that moment, and not that of its first use.
    async fn pin_what_is_named(&self, connection: &Connection) {
        let mut changes = self.record.subscribe();
        loop {
            let awaits_pins = changes
                .borrow_and_update()
                .read_only
                .values()
                .any(Option::is_none);
            if awaits_pins && let Err(failure) = self.pin_listed(connection).await {
                let failure = one_line(&failure.to_string());
                tracing::warn!(
                    "the tools of the connector {} are not pinned yet: {failure}",
                    self.name
                );
            }
            // The link holds the sender.
            _ = changes.changed().await;
        }
    }

    async fn pin_listed(&self, connection: &Connection) -> Result<()> {
        let listed = tokio::time::timeout(LIST_TIMEOUT, connection.list_tools()).await;
        let tools = listed.map_err(|_| Failure::unavailable("it has not listed them"))??;
        self.pin(&tools).await?;
        let connector = self.connector();
        for tool in connector
            .read_only
            .keys()
            .filter(|tool| connector.awaits_pin(tool))
        {
            tracing::warn!(
                "the connector {} lists no tool {tool}, which is named as read-only",
                self.name
            );
        }
        Ok(())
    }
}
