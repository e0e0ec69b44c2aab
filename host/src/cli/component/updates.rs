//! `component outdated` and `component update`: looks again where each component came from.

use serde_json::{Value, json};

use crate::admin::components::{Component, ListComponents, Listed, ShowComponent};
use crate::base::failure::{Failure, Result};
use crate::base::text::listed;
use crate::cli::Context;
use crate::cli::install::{Options, Pending, progress_bar};
use crate::cli::output::table;
use crate::services::distribution::Source;

/// The named ones, else all that have an origin.
async fn components(context: &Context, names: Vec<String>) -> Result<Vec<Component>> {
    let mut components = Vec::new();
    if names.is_empty() {
        for listed in context.administer(ListComponents {}).await?.components {
            match listed {
                Listed::Readable(component) if component.origin.is_some() => {
                    components.push(*component)
                }
                _ => {}
            }
        }
    }
    for name in names {
        components.push(context.administer(ShowComponent { name }).await?.component);
    }
    Ok(components)
}

/// None if its origin still has the file that is installed.
async fn newer(context: &Context, component: &Component, yes: bool) -> Result<Option<Pending>> {
    let origin = component.origin.as_ref().ok_or_else(|| {
        Failure::invalid("it was not installed from a registry or a lasting address")
            .with_fix("upgrade it with `chamberlain component add`")
    })?;
    let source: Source = origin.address.parse().map_err(Failure::invalid)?;
    if source.current_digest(&progress_bar(context.output)).await? == component.digest {
        return Ok(None);
    }
    let options = Options {
        yes,
        replace_built_in: false,
        // So that what the address now holds cannot install itself under another name.
        name: Some(component.name.clone()),
    };
    Pending::review(context, source, &options, &Default::default())
        .await
        .map(Some)
}

/// One component's trouble stops no other.
#[derive(Default)]
struct Report {
    entries: Vec<Value>,
    rows: Vec<Vec<String>>,
    problems: Vec<String>,
}

impl Report {
    fn add(&mut self, component: &Component, version: &str, additions: &[String]) {
        self.entries.push(json!({
            "name": component.name,
            "installed": component.version,
            "available": version,
            "additions": additions,
        }));
        let cells = [
            &component.name,
            &component.version,
            version,
            &listed(additions),
        ];
        self.rows.push(cells.map(str::to_owned).into());
    }

    fn add_problem(&mut self, component: &Component, failure: &Failure) {
        self.problems.push(format!("{}: {failure}", component.name));
    }

    fn print(self, context: &Context, header: &[&str]) -> Result<()> {
        let names: Vec<String> = self.rows.iter().map(|row| row[0].clone()).collect();
        let shown = if self.rows.is_empty() {
            "No component has a newer file.".to_owned()
        } else {
            table(header, self.rows)
        };
        let result = json!({"components": self.entries});
        if self.problems.is_empty() {
            context.output.result(result, &shown, &names.join("\n"));
            return Ok(());
        }
        if !names.is_empty() {
            context.output.remark(&shown);
        }
        Err(Failure::failed(self.problems.join("\n")).with_details(&result.to_string()))
    }
}

pub(super) async fn outdated(context: &Context) -> Result<()> {
    let mut report = Report::default();
    for component in components(context, Vec::new()).await? {
        match newer(context, &component, false).await {
            Ok(Some(Pending { review, .. })) => {
                report.add(&component, &review.version, &review.additions)
            }
            Ok(None) => {}
            Err(failure) => report.add_problem(&component, &failure),
        }
    }
    report.print(context, &["NAME", "INSTALLED", "AVAILABLE", "NEW ACCESS"])
}

pub(super) async fn update(context: &Context, names: Vec<String>, yes: bool) -> Result<()> {
    let mut report = Report::default();
    for component in components(context, names).await? {
        let updated = async {
            let Some(pending) = newer(context, &component, yes).await? else {
                return Ok(None);
            };
            pending.confirm_if_new(context.output)?;
            pending
                .install(context, &Default::default())
                .await
                .map(Some)
        };
        match updated.await {
            Ok(Some(review)) => report.add(&component, &review.version, &review.additions),
            Ok(None) => {}
            Err(failure) => report.add_problem(&component, &failure),
        }
    }
    report.print(context, &["UPDATED", "FROM", "TO", "NEW ACCESS"])
}
