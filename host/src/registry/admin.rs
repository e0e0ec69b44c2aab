//! What the operator changes: components, their grants, and tokens. Each change is one
//! transaction.

use std::collections::HashSet;

use super::{Candidate, Record, built_in};
use crate::audit::{Audit, Entry, Kind};
use crate::failure::{Code, Failure, Result};
use crate::home::{Home, replace_file};
use crate::manifest::{Manifest, check_conflicts};
use crate::policy::{Grant, Granted, ProjectLimit};
use crate::store::{Installation, Store, Upload, Version};
use crate::text::listed;

pub(crate) struct Admin {
    home: Home,
    pub(crate) store: Store,
    audit: Audit,
}

impl Admin {
    pub(crate) fn open(home: &Home) -> Result<Self> {
        Ok(Self {
            home: home.clone(),
            store: Store::open(&home.database())?,
            audit: Audit::open(&home.audit())?,
        })
    }

    pub(crate) fn record(&self, name: &str) -> Result<Record> {
        let stored = self.store.installations()?.remove(name);
        let installation = stored.unwrap_or(Ok(Installation::default()))?;
        Record::of(name, installation)
    }

    /// Writes a change that has been made to the audit. `what` must hold no secret.
    pub(crate) fn audit_change(&self, subject: &str, digest: &str, what: String) {
        self.audit.record(Entry {
            kind: Kind::Change,
            who: "operator".into(),
            action: subject.into(),
            digest: digest.into(),
            outcome: what,
            ..Entry::default()
        });
        // The change stands, so this must not make its command look failed.
        if let Err(failure) = self.audit.flush_or_set_aside() {
            eprintln!("warning: the change is made, and is not in the audit: {failure}");
        }
    }

    /// Changes an installed family. `change` returns what it did, for the audit and the operator.
    pub(crate) fn change(
        &self,
        name: &str,
        change: impl FnOnce(&mut Installation, &Manifest) -> Result<String>,
    ) -> Result<String> {
        let (what, digest) = self.store.change_installation(name, |installation| {
            let record = Record::of(name, installation.clone())?;
            *installation = record.installation;
            let what = change(installation, &record.manifest)?;
            let digest = Record::of(name, installation.clone())?.digest;
            Ok((what, digest))
        })?;
        self.audit_change(name, &digest, what.clone());
        Ok(what)
    }

    /// The version that the candidate would replace. Fails if it cannot be installed.
    pub(crate) fn check(
        &self,
        candidate: &Candidate,
        replace_built_in: bool,
    ) -> Result<Option<Record>> {
        let name = &candidate.manifest.name;
        let mut records: Vec<Record> = Record::all(Some(&self.store))?
            .into_iter()
            .filter_map(|(_, record)| record.ok())
            .collect();
        let installed = records
            .iter()
            .map(|record| (&*record.manifest, record.is_built_in()));
        check_conflicts(&candidate.manifest, installed).map_err(Failure::invalid)?;
        let replaced = records
            .iter()
            .position(|record| record.manifest.name == *name)
            .map(|index| records.swap_remove(index));
        if replaced.as_ref().is_some_and(Record::is_built_in) && !replace_built_in {
            return Err(Code::Conflict.because(format!(
                "the name {name} is taken by a built-in; to replace that, add --replace-built-in"
            )));
        }
        Ok(replaced)
    }

    /// Grants the needs that are new, which the operator must have agreed to.
    pub(crate) fn install(&self, candidate: &Candidate) -> Result<()> {
        let Candidate {
            wasm,
            digest,
            manifest_json,
            manifest,
        } = candidate;
        // No other command may prune the file before it is recorded.
        let _lock = self.home.lock_for_edit()?;
        replace_file(&self.home.component(digest), wasm)?;
        let granted = self
            .store
            .change_installation(&manifest.name, |installation| {
                let old = Record::of(&manifest.name, installation.clone()).ok();
                let mut grants = old
                    .as_ref()
                    .map(|old| old.installation.current.grants.clone())
                    .unwrap_or_default();
                let new = listed(
                    grants
                        .new_needs(&manifest.needs)
                        .into_iter()
                        .filter(|need| !need.is_any_host()),
                );
                grants.grant_new_needs(&manifest.needs);
                if let Some(old) = old.filter(|old| old.digest != *digest) {
                    installation.previous = Some(old.installation.current);
                }
                installation.current = Version {
                    upload: Some(Upload {
                        digest: digest.clone(),
                        manifest: manifest_json.clone(),
                    }),
                    grants,
                };
                Ok(new)
            })?;
        self.audit_change(
            &manifest.name,
            digest,
            format!(
                "installed version {}; newly granted: {granted}",
                manifest.version
            ),
        );
        Ok(())
    }

    pub(crate) fn grant(
        &self,
        name: &str,
        grants: Vec<Grant>,
        projects: &ProjectLimit,
    ) -> Result<String> {
        self.change(name, |installation, manifest| {
            if let Some(useless) = grants.iter().find(|grant| !asks_for(manifest, grant)) {
                return Err(Failure::invalid(format!(
                    "{name} does not ask for {useless}, so it could not use it; it asks for {}",
                    listed(&manifest.needs)
                )));
            }
            let only = projects.paths().map(|paths| {
                format!(
                    ", only in {}",
                    listed(paths.iter().map(|path| path.display()))
                )
            });
            let what = format!("granted {}{}", listed(&grants), only.unwrap_or_default());
            for grant in grants {
                installation.current.grants.give(Granted {
                    grant,
                    projects: projects.clone(),
                });
            }
            Ok(what)
        })
    }

    pub(crate) fn revoke(&self, name: &str, written: &[String]) -> Result<String> {
        self.change(name, |installation, _| {
            let grants = &mut installation.current.grants;
            let held = listed(grants.granted.iter().map(|granted| &granted.grant));
            for grant in written {
                if !grants.revoke(grant) {
                    return Err(Failure::not_found(format!(
                        "{name} does not hold the grant {grant}; it holds {held}"
                    )));
                }
            }
            Ok(format!("revoked {}", listed(written)))
        })
    }

    /// A second rollback undoes the first.
    pub(crate) fn rollback(&self, name: &str) -> Result<String> {
        self.change(name, |installation, _| {
            let previous = installation
                .previous
                .as_mut()
                .ok_or_else(|| Code::Conflict.because(format!("{name} has no previous version")))?;
            std::mem::swap(previous, &mut installation.current);
            let restored = Record::of(name, installation.clone())?;
            let grants = &restored.installation.current.grants;
            let held = listed(grants.granted.iter().map(|granted| &granted.grant));
            Ok(format!(
                "rolled back to version {}, which holds {held}",
                restored.manifest.version
            ))
        })
    }

    pub(crate) fn remove(&self, name: &str, purge: bool) -> Result<String> {
        let record = self.record(name);
        if record.as_ref().is_ok_and(Record::is_built_in) {
            return Err(Code::Conflict.because(format!(
                "{name} is built in; `chamberlain component disable {name}` turns it off"
            )));
        }
        if !self.store.remove_installation(name, purge)? {
            return record.and(Ok(String::new()));
        }
        let mut what = if purge {
            "removed, with its storage"
        } else {
            "removed; its storage is kept"
        }
        .to_owned();
        if built_in::named(name).is_some() {
            what += "; the built-in is back";
            // What the operator had narrowed stays narrow.
            let old = record.map(|record| record.installation).unwrap_or_default();
            let restored = Installation {
                current: Version {
                    upload: None,
                    grants: old.current.grants,
                },
                previous: None,
                ..old
            };
            self.store.change_installation(name, |installation| {
                Ok(std::mem::replace(installation, restored))
            })?;
        }
        self.audit_change(name, "", what.clone());
        Ok(what)
    }

    /// Deletes component files and compiled code that no current or previous version uses.
    pub(crate) fn prune(&self) -> Result<()> {
        let _lock = self.home.lock_for_edit()?;
        let mut used: HashSet<String> = built_in::ALL
            .iter()
            .map(|(built_in, _)| built_in.digest.to_owned())
            .collect();
        for installation in self.store.installations()?.into_values() {
            // It is not known which files a damaged record names.
            let Ok(Installation {
                current, previous, ..
            }) = installation
            else {
                return Ok(());
            };
            let versions = [Some(current), previous].into_iter().flatten();
            used.extend(versions.filter_map(|version| Some(version.upload?.digest)));
        }
        for folder in [self.home.components(), self.home.cache()] {
            let Ok(entries) = folder.read_dir() else {
                continue;
            };
            for entry in entries.flatten() {
                let file_name = entry.file_name().to_string_lossy().into_owned();
                let digest = file_name.split('.').next().unwrap_or_default();
                // A file that is being written has a name that starts with a dot.
                if !digest.is_empty() && !used.contains(digest) {
                    _ = std::fs::remove_file(entry.path());
                }
            }
        }
        Ok(())
    }
}

fn asks_for(manifest: &Manifest, grant: &Grant) -> bool {
    manifest
        .needs
        .iter()
        .any(|need| need.kind() == grant.kind())
}
