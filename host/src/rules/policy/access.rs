//! What a component may do: what its manifest asks for, and the operator granted. An upgrade never
//! undoes a revocation.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Grant, ProjectLimit};

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Granted {
    pub(crate) grant: Grant,
    pub(crate) projects: ProjectLimit,
}

/// The operator's decisions about one component.
#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
pub(crate) struct Grants {
    pub(crate) granted: Vec<Granted>,
    /// The needs that the operator has been shown. One of these that is not granted was revoked.
    offered: Vec<Grant>,
}

impl Grants {
    pub(crate) fn new_needs<'a>(&self, needs: &'a [Grant]) -> Vec<&'a Grant> {
        needs
            .iter()
            .filter(|need| !self.was_offered(need))
            .collect()
    }

    fn was_offered(&self, need: &Grant) -> bool {
        // Release 1.0.0 stored `https://HOST:PORT` as `HOST:PORT`.
        let Grant::Http(host) = need else {
            return self.offered.contains(need);
        };
        [host.clone(), host.with_either_scheme()]
            .into_iter()
            .any(|host| self.offered.contains(&Grant::Http(host)))
    }

    /// Grants the needs that are new. What was narrowed or revoked stays so.
    pub(crate) fn grant_new_needs(&mut self, needs: &[Grant]) {
        for need in self.new_needs(needs) {
            self.offered.push(need.clone());
            if !need.is_any_host() && !self.granted.iter().any(|granted| granted.grant == *need) {
                self.granted.push(Granted {
                    grant: need.clone(),
                    projects: ProjectLimit::All,
                });
            }
        }
    }

    pub(crate) fn give(&mut self, granted: Granted) {
        self.granted.retain(|other| other.grant != granted.grant);
        self.granted.push(granted);
    }

    /// Takes away one grant, or all of a kind such as `http`. False if there was none.
    pub(crate) fn revoke(&mut self, written: &str) -> bool {
        let before = self.granted.len();
        let parsed = written.parse::<Grant>().ok();
        self.granted.retain(|granted| {
            Some(&granted.grant) != parsed.as_ref() && granted.grant.kind() != written
        });
        self.granted.len() < before
    }
}

#[derive(Default)]
pub(crate) struct Access {
    pub(crate) needs: Vec<Grant>,
    pub(crate) granted: Vec<Granted>,
}

impl Access {
    pub(crate) fn asks_for(&self, covers: impl Fn(&Grant) -> bool) -> bool {
        self.needs.iter().any(covers)
    }

    /// The grants that cover something that the manifest asks for too.
    pub(crate) fn covering(
        &self,
        covers: impl Fn(&Grant) -> bool,
    ) -> impl Iterator<Item = &Granted> {
        let asked = self.asks_for(&covers);
        self.granted
            .iter()
            .filter(move |granted| asked && covers(&granted.grant))
    }

    /// The projects in which those grants hold, all together.
    pub(crate) fn limit_of(&self, covers: impl Fn(&Grant) -> bool) -> ProjectLimit {
        let limits: Option<Vec<_>> = self
            .covering(covers)
            .map(|granted| granted.projects.paths())
            .collect();
        limits.map_or(ProjectLimit::All, |limits| {
            ProjectLimit::Only(limits.concat())
        })
    }

    /// Whether such a grant holds in the project with that path, or outside all projects.
    pub(crate) fn allows(&self, covers: impl Fn(&Grant) -> bool, project: Option<&Path>) -> bool {
        self.covering(covers)
            .any(|granted| granted.projects.admits(project))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(grants: &[&str]) -> Vec<Grant> {
        grants.iter().map(|grant| grant.parse().unwrap()).collect()
    }

    fn held(grants: &Grants) -> Vec<String> {
        grants
            .granted
            .iter()
            .map(|granted| granted.grant.to_string())
            .collect()
    }

    #[test]
    fn an_upgrade_does_not_undo_a_revocation() {
        let mut grants = Grants::default();
        grants.grant_new_needs(&parsed(&["storage", "settings", "http=*"]));
        assert!(grants.revoke("storage"));
        // Not even by dropping the need for one version.
        grants.grant_new_needs(&parsed(&["settings"]));
        grants.grant_new_needs(&parsed(&["storage", "settings", "wakeups"]));
        assert_eq!(held(&grants), ["settings", "wakeups"]);
    }

    #[test]
    fn access_takes_both_the_need_and_the_grant_in_that_project() {
        let granted = |grant: &str, projects| Granted {
            grant: grant.parse().unwrap(),
            projects,
        };
        let access = Access {
            needs: parsed(&["storage", "wakeups"]),
            granted: vec![
                granted("storage", ProjectLimit::to(vec!["/a".into()])),
                granted("settings", ProjectLimit::All),
            ],
        };
        let allows = |kind: &str, project: Option<&str>| {
            access.allows(|grant| grant.kind() == kind, project.map(Path::new))
        };
        assert!(allows("storage", Some("/a")));
        assert!(!allows("storage", Some("/b")));
        assert!(!allows("storage", None));
        assert!(!allows("wakeups", Some("/a")));
        assert!(!allows("settings", Some("/a")));
    }

    #[test]
    fn a_revoked_host_does_not_come_back_with_a_scheme() {
        let mut grants = Grants::default();
        grants.grant_new_needs(&parsed(&["http=example.com:8443"]));
        assert!(grants.revoke("http"));
        grants.grant_new_needs(&parsed(&["http=https://example.com:8443"]));
        assert!(held(&grants).is_empty());
    }
}
