//! Which relative paths a file grant reaches. No path leaves the root, and a closed file, which may
//! hold secrets or run code, is reached only by a glob that names it.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use globset::{Glob, GlobBuilder, GlobMatcher};

use crate::base::failure::{Failure, Result};
use crate::base::text::shorten;

const CLOSED_NAMES: [&str; 13] = [
    ".git",
    ".git-credentials",
    ".ssh",
    ".gnupg",
    ".aws",
    ".docker",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
];
const CLOSED_PREFIXES: [&str; 5] = [".env", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const CLOSED_SUFFIXES: [&str; 5] = [".pem", ".key", ".p12", ".pfx", ".keystore"];

/// The parts of a path or glob that hold secrets, or that other programs run.
fn closed_parts(path: &str) -> impl Iterator<Item = &str> {
    let parents = std::iter::once("").chain(path.split('/'));
    path.split('/')
        .zip(parents)
        .filter(|(part, parent)| is_closed_part(part, parent))
        .map(|(part, _)| part)
}

fn is_closed_part(part: &str, parent: &str) -> bool {
    // Some file systems ignore case.
    let name = part.to_ascii_lowercase();
    CLOSED_NAMES.contains(&name.as_str())
        || CLOSED_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
        || CLOSED_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || (name == "opencode" && [".config", "share"].contains(&parent))
}

pub(crate) fn is_closed(path: &str) -> bool {
    closed_parts(path).next().is_some()
}

/// A path below the root, with single slashes and no dots. The root itself is empty.
pub(crate) fn normalize(path: &str) -> Result<String> {
    if path.len() > 4096 || path.contains('\0') {
        return Err(Failure::invalid(format!(
            "{:?} is no path",
            shorten(path, 80)
        )));
    }
    if path.starts_with('/') || path.split('/').any(|part| part == "..") {
        return Err(Failure::denied(format!(
            "{path} leaves the scope; give a path below its root, without `..`"
        )));
    }
    let parts: Vec<&str> = path
        .split('/')
        .filter(|part| !["", "."].contains(part))
        .collect();
    Ok(parts.join("/"))
}

#[derive(Clone, Debug)]
pub(crate) struct PathGlob {
    glob: Glob,
    /// Built on first use, since every start reads the globs of all manifests.
    matcher: Arc<OnceLock<GlobMatcher>>,
}

impl PathGlob {
    fn text(&self) -> &str {
        self.glob.glob()
    }

    fn is_match(&self, path: &str) -> bool {
        let matcher = self.matcher.get_or_init(|| self.glob.compile_matcher());
        matcher.is_match(path)
    }

    /// A closed file is reached only by a glob that spells out each closed part, as `.env*` does.
    pub(crate) fn reaches(&self, path: &str) -> bool {
        self.is_match(path) && self.names_closed_parts_of(path)
    }

    /// Whether the glob may reach something in that folder, or below it.
    pub(crate) fn leads_into(&self, folder: &str) -> bool {
        let mut patterns = self.text().split('/');
        for part in folder.split('/').filter(|part| !part.is_empty()) {
            match patterns.next() {
                Some("**") => return self.names_closed_parts_of(folder),
                Some(pattern) if matches_part(pattern, part) => {}
                _ => return false,
            }
        }
        patterns.next().is_some() && self.names_closed_parts_of(folder)
    }

    pub(crate) fn names_closed_files(&self) -> bool {
        is_closed(self.text())
    }

    fn names_closed_parts_of(&self, path: &str) -> bool {
        closed_parts(path)
            .all(|part| closed_parts(self.text()).any(|pattern| matches_part(pattern, part)))
    }
}

fn matches_part(pattern: &str, part: &str) -> bool {
    if pattern == part {
        return true;
    }
    if !pattern.contains(['*', '?', '[', '{']) {
        return false;
    }
    pattern
        .parse::<PathGlob>()
        .is_ok_and(|glob| glob.is_match(part))
}

impl FromStr for PathGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > 256 || text.split('/').any(|part| ["", ".", ".."].contains(&part)) {
            return Err(format!(
                "\"{}\" must be a glob below the project's root, such as docs/** or **",
                shorten(text, 80)
            ));
        }
        let glob = GlobBuilder::new(text)
            .literal_separator(true)
            .build()
            .map_err(|error| error.to_string())?;
        Ok(Self {
            glob,
            matcher: Arc::default(),
        })
    }
}

impl PartialEq for PathGlob {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl fmt::Display for PathGlob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.text())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn glob(text: &str) -> PathGlob {
        text.parse().unwrap()
    }

    #[test]
    fn closed_files_need_a_grant_that_names_them() {
        for path in [
            ".env",
            "a/.env.local",
            ".git/config",
            "tls/server.KEY",
            "opencode.json",
            ".config/opencode/x",
        ] {
            assert!(!glob("**").reaches(path), "{path}");
        }
        assert!(glob("**").reaches("src/opencode/mod.rs"));
        assert!(glob("**").reaches(".gitignore"));
        assert!(glob(".env*").reaches(".env.local"));
        assert!(glob(".git/**").reaches(".git/HEAD"));
        assert!(!glob(".*").reaches(".env"));
        assert!(!glob(".git/**").reaches(".git/.env"));
    }

    #[test]
    fn only_folders_on_the_way_can_be_listed() {
        let loops = glob(".agents/loops/*.md");
        assert!(
            ["", ".agents", ".agents/loops"]
                .iter()
                .all(|folder| loops.leads_into(folder))
        );
        assert!(!loops.leads_into("src"));
        assert!(!loops.leads_into(".agents/loops/old.md"));
        assert!(!glob("**").leads_into(".git"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_normal_path_never_leaves_the_root(path in "[a./\\\\]{0,12}") {
            if let Ok(normal) = normalize(&path) {
                let plain = std::path::Path::new(&normal)
                    .components()
                    .all(|part| matches!(part, std::path::Component::Normal(_)));
                prop_assert!(plain);
                prop_assert_eq!(normalize(&normal).unwrap(), normal);
            }
        }

        #[test]
        fn no_spelling_opens_a_closed_file(
            before in "([a-z]{1,3}/|\\./|/){0,3}",
            name in "\\.(env|ENV|git|Git)",
            after in "(/|/\\.|/[a-z]{1,3}){0,2}",
        ) {
            let normal = normalize(&[before, name, after].concat());
            prop_assert!(!normal.is_ok_and(|path| glob("**").reaches(&path)));
        }
    }
}
