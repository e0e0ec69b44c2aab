//! A family's stored state together with its manifest. It needs no engine.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::built_in;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::secret;
use crate::capabilities::Grantee;
use crate::rules::home::Home;
use crate::rules::manifest::Manifest;
use crate::rules::policy::Access;
use crate::services::store::Installation;

/// As the store has them, by family.
pub(crate) type Installations = BTreeMap<String, Result<Installation>>;

pub(crate) struct Record {
    pub(crate) installation: Installation,
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) digest: String,
}

impl Record {
    pub(crate) fn of(name: &str, mut installation: Installation) -> Result<Self> {
        let (manifest, digest) = match (&installation.current.upload, built_in::named(name)) {
            (Some(upload), _) => (
                Arc::new(Manifest::load(&upload.manifest).doing("read its stored manifest")?),
                upload.digest.clone(),
            ),
            (None, Some((built_in, manifest))) => {
                installation.current.grants.grant_new_needs(&manifest.needs);
                (manifest.clone(), built_in.digest.to_owned())
            }
            (None, None) => {
                return Err(Failure::not_found(format!(
                    "no component {name} is installed; \
                     `chamberlain component list` shows those that are"
                )));
            }
        };
        Ok(Self {
            installation,
            manifest,
            digest,
        })
    }

    pub(crate) fn named(installations: &Installations, name: &str) -> Result<Self> {
        let stored = installations.get(name).cloned();
        Self::of(name, stored.unwrap_or(Ok(Installation::default()))?)
    }

    /// The built-ins first, then the rest by name.
    pub(crate) fn all(installations: &Installations) -> Vec<(String, Result<Self>)> {
        let built_in = built_in::ALL.iter().map(|(_, manifest)| &*manifest.name);
        let added = installations.keys().map(String::as_str);
        built_in
            .chain(added.filter(|name| built_in::named(name).is_none()))
            .map(|name| (name.to_owned(), Self::named(installations, name)))
            .collect()
    }

    /// As [`Self::all`], without those that are damaged.
    pub(crate) fn sound(installations: &Installations) -> Vec<Self> {
        let records = Self::all(installations).into_iter();
        records.filter_map(|(_, record)| record.ok()).collect()
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.installation.current.upload.is_none()
    }

    /// Whether it takes the operator's word for another component to have its name.
    pub(crate) fn guards_its_name(&self) -> bool {
        self.is_built_in() && !built_in::LATER_NAMES.contains(&&*self.manifest.name)
    }

    /// Whether its file is still the one that was installed. This blocks.
    pub(crate) fn is_intact(&self, home: &Home) -> bool {
        self.is_built_in()
            || std::fs::read(home.component(&self.digest))
                .is_ok_and(|wasm| secret::digest(wasm) == self.digest)
    }

    pub(crate) fn grantee(&self) -> Grantee {
        Grantee {
            manifest: self.manifest.clone(),
            digest: self.digest.clone(),
            access: Access {
                needs: self.manifest.all_needs().cloned().collect(),
                granted: self.installation.current.grants.granted.clone(),
            },
            limits: self
                .manifest
                .limits
                .overridden_by(&self.installation.limits),
            config: self.config(),
        }
    }

    /// The operator's values, over the manifest's defaults.
    fn config(&self) -> BTreeMap<String, String> {
        let declared = self.manifest.config.iter();
        let defaults = declared.filter_map(|key| Some((key.name.clone(), key.default.clone()?)));
        defaults.chain(self.installation.config.clone()).collect()
    }
}

pub(crate) fn built_in_digests() -> impl Iterator<Item = &'static str> {
    built_in::ALL.iter().map(|(built_in, _)| built_in.digest)
}
