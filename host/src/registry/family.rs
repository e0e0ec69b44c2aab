//! One version of an installed family, as calls use it. Its program is loaded at the first call,
//! and is kept across reloads for as long as its digest stays.

use std::collections::BTreeSet;
use std::sync::Arc;

use arc_swap::ArcSwap;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::Record;
use super::programs::{Programs, Source};
use super::slots::Slots;
use crate::base::failure::{Failure, Result, blocking};
use crate::base::text::shell_word;
use crate::capabilities::{Grantee, is_available};
use crate::rules::manifest::{Action, Audience, Manifest, Offered};
use crate::rules::policy::Limit;
use crate::rules::settings::Settings;
use crate::sandbox::Program;

/// Loads on first use, and only once however many wait for it.
type LazyProgram = Shared<BoxFuture<'static, Result<Program>>>;

fn lazy_program(source: &Source) -> Arc<LazyProgram> {
    Arc::new(source.clone().load().boxed().shared())
}

pub(crate) struct Family {
    pub(crate) grantee: Arc<Grantee>,
    source: Source,
    hidden: BTreeSet<String>,
    /// The operator's own limit, which beats what an action declares.
    wall_seconds: Option<u32>,
    program: ArcSwap<LazyProgram>,
    /// Shared with the family's other versions.
    pub(super) slots: Arc<Slots>,
    /// What its manifest's `offered` waits for is there.
    is_wanted: bool,
}

impl Family {
    pub(super) fn new(
        record: Record,
        programs: &Programs,
        old: Option<&Arc<Self>>,
        has_connectors: bool,
    ) -> Self {
        let loaded = old
            .filter(|old| old.grantee.digest == record.digest && !old.is_damaged())
            .map(|old| old.program.load_full());
        let source = Source::of(&record, programs);
        Self {
            program: ArcSwap::new(loaded.unwrap_or_else(|| lazy_program(&source))),
            slots: old.map(|old| old.slots.clone()).unwrap_or_default(),
            is_wanted: match record.manifest.offered {
                Offered::Always => true,
                Offered::WithConnectors => has_connectors,
                Offered::Never => false,
            },
            grantee: Arc::new(record.grantee()),
            source,
            wall_seconds: record
                .installation
                .limits
                .0
                .get(&Limit::WallSeconds)
                .copied(),
            hidden: record.installation.hidden,
        }
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.grantee.manifest
    }

    pub(super) async fn program(&self) -> Result<Program> {
        let program = self.program.load_full();
        match program.peek() {
            Some(loaded) => loaded.clone(),
            None => LazyProgram::clone(&program).await,
        }
    }

    pub(super) fn program_if_loaded(&self) -> Option<Program> {
        self.program.load().peek()?.clone().ok()
    }

    /// Its next call loads it again. One that is damaged stays known as that.
    pub(super) fn unload(&self) {
        if !self.is_damaged() {
            self.program.store(lazy_program(&self.source));
        }
    }

    /// Compiles it if the cache lacks it. It is not kept loaded.
    pub(super) async fn compile(&self) -> Result<()> {
        let source = self.source.clone();
        if blocking(move || source.compile()).await.is_err() {
            // So that it is known as damaged.
            self.program().await?;
        }
        Ok(())
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.program.load().peek().is_some_and(Result::is_err)
    }

    pub(super) fn check_configured(&self) -> Result<()> {
        let config = &self.grantee.config;
        let mut declared = self.manifest().config.iter();
        let Some(key) = declared.find(|key| key.required && !config.contains_key(&key.name)) else {
            return Ok(());
        };
        let family = self.grantee.name();
        let word = shell_word(&key.name);
        Err(
            Failure::unavailable(format!("{family} needs the config key {}", key.name)).with_fix(
                format!(
                    "the operator sets it with `chamberlain component config {family} {word} VALUE`"
                ),
            ),
        )
    }

    pub(super) fn wall_seconds(&self, action: &Action) -> u32 {
        self.wall_seconds
            .or(action.timeout_seconds)
            .unwrap_or(self.grantee.limits.get(Limit::WallSeconds))
    }

    /// Whether callers other than the operator and the family itself may call the action.
    pub(crate) fn is_open(&self, action: &Action) -> bool {
        action.audience == Audience::Agents && !self.hidden.contains(&action.name)
    }

    /// Until it is, it takes no context of agents and no time at the start.
    pub(crate) fn is_in_use(&self, settings: &Settings) -> bool {
        self.is_wanted && self.manifest().missing_setting(settings).is_none()
    }

    pub(crate) fn is_offered(&self, settings: &Settings) -> bool {
        self.is_in_use(settings) && self.has_its_tool(settings)
    }

    /// Whether its tool is worth an agent's context.
    pub(super) fn has_its_tool(&self, settings: &Settings) -> bool {
        let manifest = self.manifest();
        let mut needs = manifest.needs.iter();
        // A family that shares a tool may have actions that need less.
        let can_work = manifest.tool.is_none() || needs.all(|need| is_available(need, settings));
        manifest.is_switched_on(settings) && can_work
    }
}
