//! `component list`, and reading `component config`.

use serde_json::json;

use crate::admin::components::{Component, ListComponents, Listed, ShowComponent, State};
use crate::base::failure::{Failure, Result};
use crate::base::text::listed;
use crate::cli::Context;
use crate::cli::output::table;
use crate::rules::policy::Granted;
use crate::services::store::Origin;

pub(super) async fn all(context: &Context) -> Result<()> {
    let list = context.administer(ListComponents {}).await?;
    let rows: Vec<Vec<String>> = list.components.iter().map(row).collect();
    let names: Vec<&str> = rows.iter().map(|row| row[0].as_str()).collect();
    let names = names.join("\n");
    let human = table(&["NAME", "VERSION", "SOURCE", "STATE", "GRANTS"], rows);
    context.output.result(json!(list), &human, &names);
    Ok(())
}

fn row(listed: &Listed) -> Vec<String> {
    match listed {
        Listed::Readable(component) => {
            let source = if component.built_in {
                "built in".to_owned()
            } else {
                component.digest.chars().take(12).collect()
            };
            vec![
                component.name.clone(),
                component.version.clone(),
                source,
                state_text(component.state),
                grants(component),
            ]
        }
        Listed::Unreadable {
            name,
            state,
            problem,
        } => vec![
            name.clone(),
            String::new(),
            String::new(),
            state_text(*state),
            problem.clone(),
        ],
    }
}

fn state_text(state: State) -> String {
    match state {
        State::Enabled => "enabled",
        State::Disabled => "disabled",
        State::Damaged => "damaged",
    }
    .to_owned()
}

fn origin_text(origin: &Origin) -> String {
    match &origin.manifest_digest {
        Some(digest) => format!("{} ({digest})", origin.address),
        None => origin.address.clone(),
    }
}

fn grants(component: &Component) -> String {
    listed(component.grants.iter().map(grant_text))
}

fn grant_text(granted: &Granted) -> String {
    let Some(paths) = granted.projects.paths() else {
        return granted.grant.to_string();
    };
    let projects = listed(paths.iter().map(|path| path.display()));
    format!("{} (in {projects})", granted.grant)
}

pub(super) async fn one(context: &Context, name: String) -> Result<()> {
    let details = context.administer(ShowComponent { name }).await?;
    let component = &details.component;
    let title = format!(
        "{} {}: {}",
        component.name, component.version, component.description
    );
    let limits = component
        .limits
        .iter()
        .map(|(limit, value)| format!("{limit} {value}"));
    let fields = [
        ("Name", title),
        ("State", state_text(component.state)),
        ("SHA-256", component.digest.clone()),
        ("Origin", listed(component.origin.as_ref().map(origin_text))),
        ("Key", listed(&component.key)),
        ("Asks for", listed(&component.needs)),
        ("Holds", grants(component)),
        ("Hidden", listed(&component.hidden)),
        ("Limits", listed(limits)),
        ("Config", listed(details.config.keys())),
        (
            "Secrets",
            listed(details.secrets.iter().map(|secret| &secret.name)),
        ),
        ("Storage", format!("{} bytes", details.stored_bytes)),
    ];
    let human = table(
        &[],
        fields.map(|(label, value)| vec![label.to_owned(), value]),
    );
    context
        .output
        .result(json!(details), &human, &component.digest);
    Ok(())
}

pub(super) async fn config(context: &Context, name: String, key: Option<String>) -> Result<()> {
    let mut config = context
        .administer(ShowComponent { name: name.clone() })
        .await?
        .config;
    let text = match key {
        Some(key) => {
            config.retain(|other, _| *other == key);
            let missing = || {
                Failure::not_found(format!("{name} has no config key {key}"))
                    .with_fix("to set one, give KEY and VALUE as two words")
            };
            config.get(&key).cloned().ok_or_else(missing)?
        }
        None => table(
            &[],
            config
                .iter()
                .map(|(key, value)| vec![key.clone(), value.clone()]),
        ),
    };
    context
        .output
        .result(json!({"config": config}), &text, &text);
    Ok(())
}
