//! `call`: the call itself. It needs no grant.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{Answer, Call, Progress, Services};
use crate::base::clock;
use crate::base::contract::call::{Caller, Host, Level, Scope, User};
use crate::base::text::{one_line, shorten};
use crate::rules::policy::{Place, Route, UserRef};
use crate::services::hosts::IsCallRunning;

/// In a call's id, before that of its host.
const ON_HOST: char = '@';
const MAX_DETAILS_BYTES: usize = 16 << 10;
/// It shares a terminal's line with a spinner.
const MAX_PROGRESS_BYTES: usize = 300;
/// Room for a long command, and for how to answer it.
const MAX_NOTICE_BYTES: usize = 5000;

impl Call {
    /// Whether `directory` is in the place's project, or is the place itself if that has none.
    async fn is_same_scope(&mut self, directory: &Path, place: &Place) -> bool {
        let Some(project) = place.project_path() else {
            return directory == place.directory.as_path();
        };
        let own = self.locate(directory).await;
        own.is_ok_and(|own| own.project_path() == Some(project))
    }

    fn update_progress(&self, change: impl FnOnce(&mut Progress)) {
        if let Some(tracker) = &self.trace.tracker {
            tracker.progress.send_modify(change);
        }
    }
}

impl Host for Call {
    async fn get_caller(&mut self) -> Caller {
        if self.authority.has_operators_rights() {
            return Caller::Operator;
        }
        match self.authority.route() {
            Route::Agent(session) => Caller::Agent(session.clone()),
            Route::Component(family) | Route::Wakeup(family) | Route::Trigger(family) => {
                Caller::Component(family.to_string())
            }
            Route::Http | Route::Local | Route::Mcp | Route::Hook(_) => {
                Caller::Client(self.authority.client_name().to_owned())
            }
        }
    }

    async fn get_scope(&mut self) -> Option<Scope> {
        self.scope.as_ref().map(|scope| Scope {
            directory: scope.place.directory.to_string_lossy().into_owned(),
            root: scope.place.root.to_string_lossy().into_owned(),
            project: scope.place.shown_project(),
            by_project_id: scope.by_project_id,
        })
    }

    async fn get_user(&mut self) -> Option<User> {
        let UserRef { id, name } = self.authority.user()?.clone();
        Some(User { id, name })
    }

    async fn is_own_scope(&mut self) -> bool {
        let Ok(place) = self.place().cloned() else {
            return false;
        };
        // A user's work has just one scope.
        if place.user.is_some() {
            return true;
        }
        for own in self.authority.own_directories().to_vec() {
            if self.is_same_scope(&own, &place).await {
                return true;
            }
        }
        false
    }

    async fn awake_since(&mut self) -> u64 {
        let Services { hosts, alarm, .. } = &*self.services;
        let of_all = hosts
            .as_ref()
            .and_then(|hosts| hosts.awake_since(self.project()));
        let since = of_all.unwrap_or_else(|| alarm.awake_since.load(Ordering::Relaxed));
        since.min(clock::now())
    }

    async fn get_id(&mut self) -> String {
        let id = match &self.services.hosts {
            Some(hosts) => format!("{}{ON_HOST}{}", self.trace.id, hosts.id),
            None => self.trace.id.to_string(),
        };
        let list = || self.services.running_calls.list(id);
        self.listed.get_or_insert_with(list).id.clone()
    }

    async fn is_running(&mut self, id: String) -> bool {
        if let Some(hosts) = &self.services.hosts
            && let Some((_, host_id)) = id.split_once(ON_HOST)
            && let Some(host) = hosts.with_id(host_id).filter(|host| host.id != hosts.id)
        {
            // A host that is up and does not answer may still be at it.
            return Box::pin(hosts.ask(&host, &IsCallRunning(id)))
                .await
                .unwrap_or(host.is_up);
        }
        self.services.running_calls.has(&id)
    }

    async fn now(&mut self) -> u64 {
        clock::now()
    }

    async fn time_zone(&mut self) -> String {
        jiff::tz::TimeZone::system()
            .iana_name()
            .unwrap_or("UTC")
            .to_owned()
    }

    async fn parse_since(&mut self, text: String) -> Answer<u64> {
        Ok(clock::parse_since(&text)?)
    }

    async fn random(&mut self) -> u64 {
        rand::random()
    }

    async fn sleep(&mut self, milliseconds: u32) {
        tokio::time::sleep(Duration::from_millis(milliseconds.into())).await;
        self.fresh_since = Instant::now();
    }

    async fn log(&mut self, level: Level, message: String) {
        self.trace.log(level, &message);
    }

    async fn progress(&mut self, message: String) {
        let line = one_line(&shorten(&message, MAX_PROGRESS_BYTES));
        self.update_progress(|state| state.progress = line);
    }

    async fn notice(&mut self, message: String) {
        let line = one_line(&shorten(&message, MAX_NOTICE_BYTES));
        self.update_progress(|state| state.add_notice(line));
    }

    async fn set_failure_details(&mut self, details: String) {
        if details.len() > MAX_DETAILS_BYTES {
            return self
                .trace
                .log(Level::Warn, "failure details above 16 KiB are dropped");
        }
        self.trace.notes.lock().failure_details = details;
    }

    async fn config(&mut self, key: String) -> Option<String> {
        self.grantee().config.get(&key).cloned()
    }
}
