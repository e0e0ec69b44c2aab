//! Checks a call against its component's grants. A refusal says who can lift it, and is audited.

use std::fmt::Display;
use std::path::Path;

use serde_json::json;

use super::Trace;
use crate::base::failure::{Failure, Result};
use crate::base::text::shell_word;
use crate::rules::policy::Grant;

impl Trace {
    /// `wanted` is the grant that a denial names.
    pub(super) fn require_covering(
        &self,
        wanted: &dyn Display,
        covers: impl Fn(&Grant) -> bool,
        project: Option<&Path>,
    ) -> Result<()> {
        let access = &self.grantee.access;
        let family = self.grantee.name();
        if access.allows(&covers, project) {
            return Ok(());
        }
        let wanted = wanted.to_string();
        let command = self.grant_command(&wanted);
        let lacking = json!({"component": family, "grant": wanted}).to_string();
        if access.covering(&covers).next().is_some() {
            return Err(self.deny(
                Failure::denied(format!(
                    "{family} holds the grant {wanted} only in other projects"
                ))
                .with_fix(format!("the operator can widen it with {command}"))
                .with_details(&lacking),
            ));
        }
        if access.asks_for(&covers) {
            return Err(self.deny(
                Failure::denied(format!("{family} lacks the grant {wanted}"))
                    .with_fix(format!("the operator can give it with {command}"))
                    .with_details(&lacking),
            ));
        }
        Err(self.deny(
            Failure::denied(format!("{family} does not ask for the grant {wanted}"))
                .with_fix("its author must add that to the manifest's needs"),
        ))
    }

    /// What gives the component a grant, in backticks.
    pub(super) fn grant_command(&self, grant: &str) -> String {
        let grant = shell_word(grant);
        if self.is_trial {
            return format!("`--grant {grant}`");
        }
        let family = self.grantee.name();
        format!("`chamberlain component grant {family} {grant}`")
    }

    pub(super) fn deny_change(&self) -> Failure {
        self.deny(Failure::denied(format!(
            "{} runs as read-only, so it cannot change anything",
            self.action
        )))
    }
}
