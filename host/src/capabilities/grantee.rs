//! A component, with what the operator allows it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::base::failure::{Code, Failure};
use crate::base::metrics;
use crate::base::names::FamilyName;
use crate::rules::manifest::Manifest;
use crate::rules::policy::{Access, Grant, Limit, Limits, ProjectLimit, Right};

pub(crate) struct Grantee {
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) digest: String,
    pub(crate) access: Access,
    pub(crate) limits: Limits,
    pub(crate) config: BTreeMap<String, String>,
}

impl Grantee {
    pub(crate) fn name(&self) -> &FamilyName {
        &self.manifest.name
    }

    /// Counts that the limit was hit, and returns the failure that names it.
    pub(crate) fn exceeded(&self, code: Code, limit: Limit) -> Failure {
        metrics::component_limit_hit(self.name(), limit);
        limit.exceeded(code, self.name(), self.limits.get(limit))
    }

    pub(crate) fn holds(&self, right: Right, project: Option<&Path>) -> bool {
        self.access
            .allows(|grant| *grant == Grant::Right(right), project)
    }

    /// In some project at least.
    pub(crate) fn holds_somewhere(&self, right: Right) -> bool {
        self.access
            .covering(|grant| *grant == Grant::Right(right))
            .next()
            .is_some()
    }

    /// The projects in which it holds the right.
    pub(crate) fn limit_of(&self, right: Right) -> ProjectLimit {
        self.access.limit_of(|grant| *grant == Grant::Right(right))
    }
}
