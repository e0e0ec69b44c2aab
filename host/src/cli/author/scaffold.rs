//! `component new` copies a template, with the SDK and WIT that it needs. `component sdk` copies
//! those two again.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::base::clock;
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::text::listed;
use crate::cli::output::Output;
use crate::registry::{Installations, Record};
use crate::rules::manifest::check_new_family_name;

/// Each file's path below `plugin-template/`, and its text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/templates.rs"));

/// The family's name in the templates, which so build and pass their tests as they are.
const PLACEHOLDER: &str = "myfamily";

/// With `app.*` and `src/`, the files that are not the SDK's.
const AUTHORS_FILES: [&str; 7] = [
    ".gitignore",
    "Cargo.toml",
    "README.md",
    "package.json",
    "requirements.txt",
    "test_app.py",
    "tsconfig.json",
];

#[derive(Clone, Copy, clap::ValueEnum)]
pub(in crate::cli) enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
    #[value(alias = "typescript")]
    Ts,
}

impl Language {
    pub(super) fn of(folder: &Path) -> Result<Self> {
        let markers = [
            ("Cargo.toml", Self::Rust),
            ("app.py", Self::Python),
            ("app.ts", Self::Ts),
            ("package.json", Self::Js),
        ];
        let found = markers
            .into_iter()
            .find(|(file, _)| folder.join(file).is_file());
        found.map(|(_, language)| language).ok_or_else(|| {
            Failure::invalid(format!(
                "{} has no Cargo.toml, app.py or package.json; \
                 `chamberlain component new NAME` makes a component",
                folder.display()
            ))
        })
    }

    /// Its template's files, by their paths in a component's folder.
    fn files(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let template = match self {
            Self::Rust => "rust/",
            Self::Python => "python/",
            Self::Js => "js/",
            Self::Ts => "ts/",
        };
        let files = FILES.iter();
        files.filter_map(move |(path, text)| Some((path.strip_prefix(template)?, *text)))
    }
}

pub(super) fn create(name: &str, language: Language) -> Result<PathBuf> {
    check_new_family_name(name).map_err(Failure::invalid)?;
    if Record::named(&Installations::new(), name).is_ok() {
        eprintln!("{name} is a built-in's name, so installing this will need --replace-built-in.");
    }
    let folder = crate::cli::absolute(Path::new(name))?;
    std::fs::create_dir(&folder).map_err(|error| {
        Code::Conflict.because(format!(
            "could not make {}: {error}; choose another name",
            folder.display()
        ))
    })?;
    for (relative, text) in language.files() {
        write(&folder.join(relative), text.replace(PLACEHOLDER, name))?;
    }
    Ok(folder)
}

pub(super) fn refresh_sdk(output: Output, folder: &Path) -> Result<()> {
    let kept = folder.join(format!(".old-sdk/{}", clock::now()));
    let mut changed = Vec::new();
    for (relative, text) in Language::of(folder)?.files() {
        let path = folder.join(relative);
        let old = std::fs::read(&path).ok();
        if is_authors(relative) || old.as_deref() == Some(text.as_bytes()) {
            continue;
        }
        // The author may have changed it.
        if let Some(old) = old {
            write(&kept.join(relative), old)?;
        }
        write(&path, text)?;
        changed.push(relative);
    }
    let mut message = format!("The SDK is current. Changed: {}.", listed(&changed));
    if kept.exists() {
        message += &format!("\nWhat those files held before is in {}.", kept.display());
    }
    output.result(json!({"changed": changed}), &message, &changed.join("\n"));
    Ok(())
}

fn is_authors(relative: &str) -> bool {
    AUTHORS_FILES.contains(&relative)
        || relative.starts_with("app.")
        || relative.starts_with("src/")
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| std::fs::write(path, contents))
        .doing(format_args!("write {}", path.display()))
}
