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
    let row = |(name, record): &(String, Result<Record>)| match record {
        Ok(record) => {
            let source = if record.is_built_in() {
                "built in"
            } else {
                &record.digest[..record.digest.len().min(12)]
            };
            vec![
                name.clone(),
                record.manifest.version.clone(),
                source.to_owned(),
                state(context, record).to_owned(),
                grants(record),
            ]
        }
        Err(failure) => vec![
            name.clone(),
            String::new(),
            String::new(),
            "damaged".to_owned(),
            failure.message.clone(),
        ],
    };
    let described = |(name, record): &(String, Result<Record>)| {
        record
            .as_ref()
            .map_or(json!({"name": name, "state": "damaged"}), |record| {
                describe(context, record)
            })
    };
    let names = records
        .iter()
        .map(|(name, _)| name.as_str())
        .collect::<Vec<_>>()
        .join("\n");
    let human = table(
        &["NAME", "VERSION", "SOURCE", "STATE", "GRANTS"],
        records.iter().map(row),
    );
    context.output.result(
        json!({"components": records.iter().map(described).collect::<Value>()}),
        &human,
        &names,
    );
    Ok(())
}

fn state(context: &Context, record: &Record) -> &'static str {
    match record.installation.disabled {
        true => "disabled",
        false if record.is_whole(&context.home) => "enabled",
        false => "damaged",
    }
}

fn grants(record: &Record) -> String {
    let shown = |granted: &Granted| match granted.projects.paths() {
        Some(paths) => format!(
            "{} (in {})",
            granted.grant,
            listed(paths.iter().map(|path| path.display()))
        ),
        None => granted.grant.to_string(),
    };
    listed(record.installation.current.grants.granted.iter().map(shown))
}

fn describe(context: &Context, record: &Record) -> Value {
    let (installation, limits) = (&record.installation, record.grantee().limits);
    json!({
        "name": record.manifest.name,
        "version": record.manifest.version,
        "digest": record.digest,
        "builtIn": record.is_built_in(),
        "state": state(context, record),
        "needs": record.manifest.needs,
        "grants": installation.current.grants.granted,
        "hidden": installation.hidden,
        "limits": Limit::value_variants().iter().map(|limit| (limit.to_string(), limits.get(*limit).into())).collect::<Map<_, _>>(),
        "canRollBack": installation.previous.is_some(),
    })
}

fn show(context: &Context, admin: &Admin, record: &Record) -> Result<()> {
    let (manifest, limits) = (&record.manifest, record.grantee().limits);
    let rows = [
        (
            "Name",
            format!(
                "{} {}: {}",
                manifest.name, manifest.version, manifest.description
            ),
        ),
        ("State", state(context, record).to_owned()),
        ("SHA-256", record.digest.clone()),
        ("Asks for", listed(&manifest.needs)),
        ("Holds", grants(record)),
        ("Hidden", listed(&record.installation.hidden)),
        (
            "Limits",
            listed(
                Limit::value_variants()
                    .iter()
                    .map(|limit| format!("{limit} {}", limits.get(*limit))),
            ),
        ),
        ("Config", listed(record.installation.config.keys())),
        (
            "Secrets",
            listed(admin.store.secrets(&manifest.name)?.keys()),
        ),
        (
            "Storage",
            format!("{} bytes", admin.store.stored_bytes(&manifest.name)?),
        ),
    ];
    context.output.result(
        describe(context, record),
        &table(
            &[],
            rows.map(|(label, value)| vec![label.to_owned(), value]),
        ),
        &record.digest,
    );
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
