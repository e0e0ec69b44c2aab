//! The `projects` family: lists the folders that the operator has registered.

use chamberlain_sdk::{Action, Cell, Family, NoInput, Result, View, settings};
use serde::Serialize;

chamberlain_sdk::export!(family);

const COLUMNS: &[Cell] = &[
    Cell::new("LABEL", "label"),
    Cell::new("PATH", "path"),
    Cell::new("ID", "id"),
];

/// The manifest and actions.
pub fn family() -> Family {
    let empty = "No projects. Add one with `chamberlain project add DIR`.";
    Family::new(
        "projects",
        env!("CARGO_PKG_VERSION"),
        "The folders that the operator has registered",
    )
    .needs(&["settings"])
    .default_action("list")
    .action(
        Action::new("list", "List projects", list)
            .example("")
            .read_only()
            .show(View::Table {
                rows: "projects",
                columns: COLUMNS,
                empty,
            })
            .quiet(&["projects.id"]),
    )
}

#[derive(Serialize)]
struct Listing {
    projects: Vec<Project>,
}

#[derive(Serialize)]
struct Project {
    id: String,
    path: String,
    label: String,
}

fn list(_: NoInput) -> Result<Listing> {
    let projects = settings::projects()?
        .into_iter()
        .map(|project| Project {
            id: project.id,
            path: project.path,
            label: project.label,
        })
        .collect();
    Ok(Listing { projects })
}
