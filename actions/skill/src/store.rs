//! The skills in the deployment's space. A change is a new version, and one transaction.
//!
//! - `head/NAME`: what lists show of a skill that exists.
//! - `history/NAME`: its kept versions, also once it is deleted.
//! - `file/NAME/DIGEST`: each file that one of those versions has.
//! - `revision`: it rises with every change.

use std::collections::{BTreeMap, BTreeSet};

use chamberlain_sdk::spaces::{self, Key, Space};
use chamberlain_sdk::storage::Transaction;
use chamberlain_sdk::{Failure, Result, call};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::document::{self, Document, check_name};

pub(crate) const SHARED: Space = Space::Deployment;
pub(crate) const REVISION: &str = "revision";
const KEPT_VERSIONS: usize = 20;

/// Contents by path.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Head {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) saved_at: u64,
}

/// Where a change came from.
#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Origin {
    pub(crate) author: String,
    /// A session's id.
    pub(crate) source: Option<String>,
    pub(crate) proposal_id: Option<String>,
}

impl Origin {
    /// An agent is known by its session.
    pub(crate) fn is_by(&self, caller: &Self) -> bool {
        self.author == caller.author && (caller.source.is_none() || self.source == caller.source)
    }
}

#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Version {
    pub(crate) number: u32,
    pub(crate) saved_at: u64,
    pub(crate) origin: Origin,
    /// Digests by path. A deletion has none.
    pub(crate) files: BTreeMap<String, String>,
}

/// One skill's kept versions, the oldest first.
pub(crate) struct History<'a> {
    name: &'a str,
    pub(crate) versions: Vec<Version>,
}

pub(crate) fn heads() -> Result<Vec<Head>> {
    spaces::load_all(SHARED, "head/")
}

pub(crate) fn missing(name: &str) -> Failure {
    Failure::not_found(format!(
        "there is no skill {name}; skill.list shows those that exist"
    ))
}

impl<'a> History<'a> {
    pub(crate) fn load(transaction: &mut Transaction, name: &'a str) -> Result<Self> {
        check_name(name)?;
        let versions = transaction.get_in(SHARED, &format!("history/{name}"))?;
        Ok(Self {
            name,
            versions: versions.unwrap_or_default(),
        })
    }

    /// For a call that changes nothing.
    pub(crate) fn read(name: &'a str) -> Result<Self> {
        Self::load(&mut Transaction::default(), name)
    }

    pub(crate) fn current(&self) -> Option<&Version> {
        self.versions
            .last()
            .filter(|version| !version.files.is_empty())
    }

    fn file_key(&self, digest: &str) -> String {
        format!("file/{}/{digest}", self.name)
    }

    pub(crate) fn file(&self, version: &Version, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(digest) = version.files.get(path) else {
            return Ok(None);
        };
        spaces::get(&Key {
            space: SHARED,
            name: self.file_key(digest),
        })
    }

    pub(crate) fn document_of(&self, version: &Version) -> Result<String> {
        let bytes = self
            .file(version, document::FILE)?
            .ok_or_else(|| missing(self.name))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The current `SKILL.md`.
    pub(crate) fn document(&self) -> Result<Option<String>> {
        self.current()
            .map(|version| self.document_of(version))
            .transpose()
    }

    /// Replaces `SKILL.md`, and keeps the further files.
    pub(crate) fn rewrite(
        &mut self,
        transaction: &mut Transaction,
        text: &str,
        origin: Origin,
    ) -> Result<bool> {
        let kept = self.current().map(|version| version.files.clone());
        let files = Files::from([(document::FILE.to_owned(), text.into())]);
        self.put(transaction, kept.unwrap_or_default(), &files, origin)
    }

    /// False if the skill is so already.
    pub(crate) fn put(
        &mut self,
        transaction: &mut Transaction,
        mut digests: BTreeMap<String, String>,
        files: &Files,
        origin: Origin,
    ) -> Result<bool> {
        let text = files
            .get(document::FILE)
            .map(|bytes| String::from_utf8_lossy(bytes));
        let description = Document::parse(&text.unwrap_or_default())?.description;
        for (path, bytes) in files {
            digests.insert(path.clone(), hex::encode(Sha256::digest(bytes)));
        }
        if self
            .current()
            .is_some_and(|version| version.files == digests)
        {
            return Ok(false);
        }
        for (path, bytes) in files {
            transaction.put_bytes_in(SHARED, &self.file_key(&digests[path]), bytes.clone());
        }
        let head = Head {
            name: self.name.to_owned(),
            description,
            saved_at: call::now(),
        };
        transaction.put_in(SHARED, &format!("head/{}", self.name), &head)?;
        self.add_version(transaction, digests, origin)?;
        Ok(true)
    }

    pub(crate) fn delete(&mut self, transaction: &mut Transaction, origin: Origin) -> Result<()> {
        self.current().ok_or_else(|| missing(self.name))?;
        transaction.delete_in(SHARED, &format!("head/{}", self.name));
        self.add_version(transaction, BTreeMap::new(), origin)
    }

    fn add_version(
        &mut self,
        transaction: &mut Transaction,
        files: BTreeMap<String, String>,
        origin: Origin,
    ) -> Result<()> {
        self.versions.push(Version {
            number: self.versions.last().map_or(0, |last| last.number) + 1,
            saved_at: call::now(),
            origin,
            files,
        });
        if self.versions.len() > KEPT_VERSIONS {
            let oldest = self.versions.remove(0);
            let needed: BTreeSet<&String> = self
                .versions
                .iter()
                .flat_map(|kept| kept.files.values())
                .collect();
            for digest in oldest
                .files
                .values()
                .filter(|digest| !needed.contains(digest))
            {
                transaction.delete_in(SHARED, &self.file_key(digest));
            }
        }
        transaction.put_in(SHARED, &format!("history/{}", self.name), &self.versions)?;
        let revision: u64 = transaction.get_in(SHARED, REVISION)?.unwrap_or_default();
        transaction.put_in(SHARED, REVISION, &(revision + 1))
    }
}
