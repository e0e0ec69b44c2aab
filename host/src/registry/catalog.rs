//! A snapshot of the installed families. A reload replaces the whole catalog and
//! never changes one that is in use.

use std::collections::HashMap;
use std::sync::Arc;

use super::programs::Programs;
use super::{Family, Record};
use crate::base::metrics;
use crate::rules::manifest::{Action, Manifest, tool};
use crate::rules::settings::Settings;
use crate::services::store::Configuration;

#[derive(Default)]
pub(crate) struct Catalog {
    pub(super) families: Vec<Arc<Family>>,
    pub(super) by_name: HashMap<String, Arc<Family>>,
    /// Why a family that is installed takes no calls.
    pub(super) out_of_service: HashMap<String, String>,
}

impl Catalog {
    pub(super) fn of(configuration: &Configuration, programs: &Programs, old: &Self) -> Self {
        let has_connectors = !configuration.connectors.is_empty();
        let mut catalog = Self::default();
        for (name, record) in Record::all(&configuration.installations) {
            match record {
                Ok(record) if !record.installation.disabled => {
                    let family = Arc::new(Family::new(
                        record,
                        programs,
                        old.family(&name),
                        has_connectors,
                    ));
                    for topic in &family.manifest().topics {
                        metrics::expect_topic(topic);
                    }
                    catalog.families.push(family.clone());
                    catalog.by_name.insert(name, family);
                }
                Ok(_) => {
                    let reason = format!(
                        "is disabled; the operator can run `chamberlain component enable {name}`"
                    );
                    catalog.out_of_service.insert(name, reason);
                }
                Err(failure) => {
                    tracing::error!("the component {name} is damaged: {failure}");
                    catalog.out_of_service.insert(
                        name,
                        "is damaged; the operator must remove it and add it again".to_owned(),
                    );
                }
            }
        }
        catalog
    }

    pub(crate) fn families(&self) -> impl Iterator<Item = &Arc<Family>> {
        self.families.iter()
    }

    pub(super) fn family(&self, name: &str) -> Option<&Arc<Family>> {
        self.by_name.get(name)
    }

    pub(crate) fn actions(&self) -> impl Iterator<Item = (&Family, &Action)> {
        self.families().flat_map(|family| {
            family
                .manifest()
                .actions
                .iter()
                .map(|action| (&**family, action))
        })
    }

    /// Whether the result of the action with that full name may have attachments.
    pub(crate) fn attaches(&self, name: &str) -> bool {
        let action = name
            .split_once('.')
            .and_then(|(family, action)| self.family(family)?.manifest().action(action));
        action.is_some_and(|action| action.attaches)
    }

    /// What agents and MCP clients are shown.
    pub(crate) fn offered(&self, settings: &Settings) -> Vec<(&Manifest, &Action)> {
        self.open_actions_of(|family| family.is_offered(settings))
    }

    fn open_actions_of(&self, is_wanted: impl Fn(&Family) -> bool) -> Vec<(&Manifest, &Action)> {
        let mut offered = Vec::new();
        for family in self.families().filter(|family| is_wanted(family)) {
            let manifest = family.manifest();
            for action in &manifest.actions {
                if family.is_open(action) {
                    offered.push((manifest, action));
                }
            }
        }
        offered
    }

    /// Which tools there are is fixed at OpenCode's launch. What they hold is not.
    pub(crate) fn tools(&self, at_launch: &Settings, now: &Settings) -> Vec<tool::Tool> {
        let is_offered = |family: &Family| family.is_in_use(now) && family.has_its_tool(at_launch);
        tool::tools(&self.open_actions_of(is_offered))
    }
}
