//! `component list`, and reading `component config`.

use clap::ValueEnum;
use serde_json::{Map, Value, json};

use crate::cli::Context;
use crate::cli::output::table;
use crate::failure::{Failure, Result};
use crate::policy::{Granted, Limit};
use crate::registry::{Admin, Record};
use crate::text::listed;

pub(super) fn run(context: &Context, admin: &Admin, name: Option<&str>) -> Result<()> {
    if let Some(name) = name {
        return show(context, admin, &admin.record(name)?);
    }
    let records = Record::all(Some(&admin.store))?;
    let names = records
        .iter()
        .map(|(name, _)| name.as_str())
        .collect::<Vec<_>>()
        .join("\n");
    let rows = records
        .iter()
        .map(|(name, record)| row(context, name, record));
    let human = table(&["NAME", "VERSION", "SOURCE", "STATE", "GRANTS"], rows);
    let described: Value = records
        .iter()
        .map(|(name, record)| match record {
            Ok(record) => describe(context, record),
            Err(_) => json!({"name": name, "state": "damaged"}),
        })
        .collect();
    context
        .output
        .result(json!({"components": described}), &human, &names);
    Ok(())
}

fn row(context: &Context, name: &str, record: &Result<Record>) -> Vec<String> {
    match record {
        Ok(record) => {
            let source = if record.is_built_in() {
                "built in"
            } else {
                &record.digest[..record.digest.len().min(12)]
            };
            vec![
                name.to_owned(),
                record.manifest.version.clone(),
                source.to_owned(),
                state(context, record).to_owned(),
                grants(record),
            ]
        }
        Err(failure) => vec![
            name.to_owned(),
            String::new(),
            String::new(),
            "damaged".to_owned(),
            failure.to_string(),
        ],
    }
}

fn state(context: &Context, record: &Record) -> &'static str {
    if record.installation.disabled {
        "disabled"
    } else if record.is_intact(&context.home) {
        "enabled"
    } else {
        "damaged"
    }
}

fn grants(record: &Record) -> String {
    let granted = &record.installation.current.grants.granted;
    listed(granted.iter().map(grant_text))
}

fn grant_text(granted: &Granted) -> String {
    let Some(paths) = granted.projects.paths() else {
        return granted.grant.to_string();
    };
    let projects = listed(paths.iter().map(|path| path.display()));
    format!("{} (in {projects})", granted.grant)
}

fn describe(context: &Context, record: &Record) -> Value {
    let installation = &record.installation;
    let limits = record.grantee().limits;
    let limit_values: Map<String, Value> = Limit::value_variants()
        .iter()
        .map(|limit| (limit.to_string(), limits.get(*limit).into()))
        .collect();
    json!({
        "name": record.manifest.name,
        "version": record.manifest.version,
        "digest": record.digest,
        "builtIn": record.is_built_in(),
        "state": state(context, record),
        "needs": record.manifest.needs,
        "grants": installation.current.grants.granted,
        "hidden": installation.hidden,
        "limits": limit_values,
        "canRollBack": installation.previous.is_some(),
    })
}

fn show(context: &Context, admin: &Admin, record: &Record) -> Result<()> {
    let manifest = &record.manifest;
    let limits = record.grantee().limits;
    let title = format!(
        "{} {}: {}",
        manifest.name, manifest.version, manifest.description
    );
    let limit_texts = Limit::value_variants()
        .iter()
        .map(|limit| format!("{limit} {}", limits.get(*limit)));
    let secrets = admin.store.secrets(&manifest.name)?;
    let stored_bytes = admin.store.stored_bytes(&manifest.name)?;
    let fields = [
        ("Name", title),
        ("State", state(context, record).to_owned()),
        ("SHA-256", record.digest.clone()),
        ("Asks for", listed(&manifest.needs)),
        ("Holds", grants(record)),
        ("Hidden", listed(&record.installation.hidden)),
        ("Limits", listed(limit_texts)),
        ("Config", listed(record.installation.config.keys())),
        ("Secrets", listed(secrets.keys())),
        ("Storage", format!("{stored_bytes} bytes")),
    ];
    let rows = fields.map(|(label, value)| vec![label.to_owned(), value]);
    let human = table(&[], rows);
    context
        .output
        .result(describe(context, record), &human, &record.digest);
    Ok(())
}

pub(super) fn config(context: &Context, record: &Record, key: Option<&str>) -> Result<()> {
    let config = &record.installation.config;
    let text = match key {
        Some(key) => config.get(key).cloned().ok_or_else(|| {
            Failure::not_found(format!("{} has no config key {key}", record.manifest.name))
        })?,
        None => table(
            &[],
            config
                .iter()
                .map(|(key, value)| vec![key.clone(), value.clone()]),
        ),
    };
    let shown: Map<_, _> = config
        .iter()
        .filter(|(name, _)| key.is_none_or(|key| key == *name))
        .map(|(name, value)| (name.clone(), json!(value)))
        .collect();
    context
        .output
        .result(json!({"config": shown}), &text, &text);
    Ok(())
}
