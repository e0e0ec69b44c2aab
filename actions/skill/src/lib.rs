//! The `skill` family: instructions in the Agent Skills format, shared by the deployment.

mod briefing;
mod change;
mod document;
mod export;
mod import;
mod proposals;
mod read;
mod store;
#[cfg(test)]
mod tests;

use chamberlain_sdk::{Action, Cell, Family, Feature, ScopeRule, Trigger, View};

chamberlain_sdk::export!(family);

const SKILLS: &[Cell] = &[
    Cell::new("NAME", "name"),
    Cell::time("CHANGED", "savedAt"),
    Cell::new("DESCRIPTION", "description"),
];
const NEXT_PAGE: &[Cell] = &[Cell::new("Next cursor", "nextCursor")];
const SKILL: &[Cell] = &[
    Cell::new("Skill", "skill.name"),
    Cell::new("Description", "skill.description"),
    Cell::new("Version", "skill.version"),
    Cell::new("Files", "skill.files"),
];
const VERSIONS: &[Cell] = &[
    Cell::new("VERSION", "version"),
    Cell::time("SAVED", "savedAt"),
    Cell::new("CHANGE", "change"),
    Cell::new("BY", "author"),
    Cell::new("SOURCE", "source"),
];
const PROPOSAL: &[Cell] = &[
    Cell::new("Skill", "name"),
    Cell::new("Proposal", "proposalId"),
    Cell::new("By", "author"),
    Cell::new("Source", "source"),
    Cell::time("Made", "savedAt"),
];
const OUTCOMES: &[Cell] = &[Cell::new("SKILL", "name"), Cell::new("OUTCOME", "outcome")];
const MESSAGE: View = View::Text { path: "message" };

/// The manifest and actions.
pub fn family() -> Family {
    let family = Family::new(
        "skill",
        env!("CARGO_PKG_VERSION"),
        "Keep instructions that every agent can look up",
    )
    .requires(&[Feature::Attachments, Feature::Spaces, Feature::Users])
    .enabled_by("skills.enabled")
    .needs(&["storage.deployment", "briefing", "users.triggers"])
    // For import and export, which are the operator's alone.
    .needs(&[
        "files.read=**",
        "files.read=**/.opencode/skills/**",
        "files.write=**",
    ])
    .limit("cpu-seconds", 60)
    .limit("data-mib", 16)
    .limit("storage-mib", 256)
    .limit("write-mib", 256)
    .trigger(Trigger::Briefing, "brief");
    let brief = Action::new(
        "brief",
        "Tell an agent the names and descriptions",
        briefing::brief,
    )
    .internal()
    .read_only();
    let groups = [reading(), changing(), deciding(), folders(), vec![brief]];
    groups.into_iter().flatten().fold(family, Family::action)
}

/// The briefing tells agents how to call them.
fn reading() -> Vec<Action> {
    let list = Action::new("list", "List skills", read::list)
        .example("--query release")
        .show(View::Table {
            rows: "skills",
            columns: SKILLS,
            empty: "No skills.",
        })
        .show(View::Fields { fields: NEXT_PAGE })
        .quiet(&["skills.name"]);
    let read = named(Action::new(
        "read",
        "Read a skill, or one of its files",
        read::read,
    ))
    .attaches()
    .show(View::Fields { fields: SKILL })
    .show(View::Text { path: "skill.body" })
    .show(View::Text { path: "text" })
    .quiet(&["skill.body", "text"]);
    let history = named(Action::new(
        "history",
        "List a skill's versions",
        read::history,
    ))
    .show(View::Table {
        rows: "versions",
        columns: VERSIONS,
        empty: "",
    });
    [list, read, history]
        .map(|action| action.read_only().unlisted())
        .into()
}

fn changing() -> Vec<Action> {
    let save = named(Action::new(
        "save",
        "Save a skill, or propose it",
        change::save,
    ))
    .description("Propose a skill, or a change to one. The operator decides")
    .example("release-notes --description 'Writing release notes' --body-file notes.md");
    let delete = named(Action::new(
        "delete",
        "Delete a skill, or propose that",
        change::delete,
    ));
    let restore = named(Action::new(
        "restore",
        "Go back to an earlier version",
        change::restore,
    ))
    .operator_only();
    [save, delete, restore]
        .map(|action| action.unlisted().show(MESSAGE))
        .into()
}

fn deciding() -> Vec<Action> {
    let list = Action::new(
        "proposals",
        "Show proposals, and what each would change",
        proposals::list,
    )
    .example("")
    .argument("name")
    .read_only()
    .show(View::Sections {
        rows: "proposals",
        heading: PROPOSAL,
        text: "diff",
    })
    .show(MESSAGE)
    .quiet(&["proposals.proposalId"]);
    let approve = named(Action::new(
        "approve",
        "Accept a proposal, and show the difference",
        proposals::approve,
    ))
    .operator_only()
    .show(View::Text { path: "diff" })
    .show(MESSAGE);
    let reject = named(Action::new(
        "reject",
        "Drop a proposal; anyone may drop their own",
        proposals::reject,
    ))
    .show(MESSAGE);
    [list, approve, reject].map(Action::unlisted).into()
}

fn folders() -> Vec<Action> {
    let import = Action::new(
        "import",
        "Take in the skills of a folder on the server, unchanged",
        import::import,
    );
    let export = Action::new(
        "export",
        "Write skills into a folder that exists on the server",
        export::export,
    );
    let on_folder = |action: Action| {
        action
            .operator_only()
            .scope(ScopeRule::Directory)
            .argument("directory")
            .example("./skills")
            .timeout_seconds(300)
            .show(View::Table {
                rows: "skills",
                columns: OUTCOMES,
                empty: "No skills.",
            })
            .quiet(&["skills.name"])
    };
    [import, export].map(on_folder).into()
}

fn named(action: Action) -> Action {
    action.argument("name").example("release-notes")
}
