//! The components that the binary carries. They have no privilege beyond being granted by
//! default.

use std::sync::{Arc, LazyLock};

use crate::rules::manifest::Manifest;

pub(super) struct BuiltIn {
    pub(super) wasm: &'static [u8],
    pub(super) digest: &'static str,
    pub(super) manifest: &'static str,
}

impl BuiltIn {
    /// A test checks it, so that not every start and command has to.
    fn parse_manifest(&self) -> Arc<Manifest> {
        let parsed = Manifest::load_unchecked(self.manifest);
        Arc::new(parsed.expect("every start parses the built-in manifests"))
    }
}

static EMBEDDED: &[BuiltIn] = &include!(concat!(env!("OUT_DIR"), "/built_ins.rs"));

/// In the order in which they are shown.
pub(super) static ALL: LazyLock<Vec<(&BuiltIn, Arc<Manifest>)>> = LazyLock::new(|| {
    EMBEDDED
        .iter()
        .map(|built_in| (built_in, built_in.parse_manifest()))
        .collect()
});

pub(super) fn named(name: &str) -> Option<&'static (&'static BuiltIn, Arc<Manifest>)> {
    ALL.iter().find(|(_, manifest)| &*manifest.name == name)
}

/// Release 1.0.0 left these names free, so a family that has one keeps it, unasked.
pub(super) const LATER_NAMES: [&str; 8] = [
    "client",
    "connector",
    "job",
    "learning",
    "notify",
    "skill",
    "workspace",
    "worktree",
];

#[cfg(test)]
pub(crate) fn built_in_manifests() -> impl Iterator<Item = &'static str> {
    EMBEDDED.iter().map(|built_in| built_in.manifest)
}
