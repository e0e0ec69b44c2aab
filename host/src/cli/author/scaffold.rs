//! `component new`: copies a template, with the SDK and WIT that it needs.

use std::path::{Path, PathBuf};

use crate::base::failure::{Code, Doing, Failure, Result};
use crate::registry::{Installations, Record};
use crate::rules::manifest::check_new_family_name;

/// Each file's path below `plugin-template/`, and its text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/templates.rs"));

/// The family's name in the templates, which so build and pass their tests as they are.
const PLACEHOLDER: &str = "myfamily";

#[derive(Clone, Copy, clap::ValueEnum)]
pub(in crate::cli) enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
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
    let template = match language {
        Language::Rust => "rust/",
        Language::Python => "python/",
        Language::Js => "js/",
    };
    for (path, text) in FILES {
        let Some(relative) = path.strip_prefix(template) else {
            continue;
        };
        let path = folder.join(relative);
        std::fs::create_dir_all(path.parent().unwrap_or(&folder))
            .and_then(|()| std::fs::write(&path, text.replace(PLACEHOLDER, name)))
            .doing(format_args!("write {}", path.display()))?;
    }
    Ok(folder)
}
