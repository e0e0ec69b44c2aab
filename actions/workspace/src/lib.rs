//! The `workspace` family: the files of a user's session, and bringing its commits to the project.

mod files;
mod publish;

use chamberlain_sdk::{Action, Cell, Failure, Family, Feature, Result, ScopeRule, View, call};
use schemars::JsonSchema;
use serde::Deserialize;

chamberlain_sdk::export!(family);

/// Bundling and checking a long history takes minutes.
const PUBLISH_SECONDS: u32 = 600;

const ENTRIES: &[Cell] = &[
    Cell::new("PATH", "path"),
    Cell::new("TYPE", "type"),
    Cell::new("BYTES", "size"),
    Cell::time("MODIFIED", "modifiedAt"),
];
const WRITTEN: &[Cell] = &[Cell::new("Written", "path"), Cell::new("Bytes", "size")];
const PUBLISHED: &[Cell] = &[
    Cell::new("Branch", "branch"),
    Cell::new("Commit", "commit"),
    Cell::new("Commits", "commits"),
];

/// The input that names a session.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Target {
    #[schemars(extend("namesSession" = true, "flags" = ["session"]))]
    #[schemars(extend("help" = "The session's id, or the start of it"))]
    session_id: String,
}

impl Target {
    /// The operator's sessions work in real folders, which this family does not open to anyone.
    fn check(&self) -> Result<()> {
        if call::get_user().is_none() {
            return Err(Failure::invalid(format!(
                "{} is the operator's, and only a user's session has a workspace",
                self.session_id
            )));
        }
        Ok(())
    }
}

/// The manifest and actions.
pub fn family() -> Family {
    let list = Action::new(
        "list",
        "List a folder of a session's workspace",
        files::list,
    )
    .example("--session ses_4f1c9a7e --path files")
    .read_only()
    .unlisted()
    .show(View::Table {
        rows: "entries",
        columns: ENTRIES,
        empty: "The folder is empty.",
    })
    .quiet(&["entries.path"]);
    let read = Action::new("read", "Read a text file of a workspace", files::read)
        .example("--session ses_4f1c9a7e --path files/report.md")
        .read_only()
        .unlisted()
        .show(View::Text { path: "text" })
        .quiet(&["text"]);
    let write = Action::new("write", "Write a text file into a workspace", files::write)
        .example("--session ses_4f1c9a7e --path files/notes.md --text-file notes.md")
        .for_people()
        .show(View::Fields { fields: WRITTEN });
    let publish = Action::new(
        "publish",
        "Bring a session's commits to a new branch of the project",
        publish::publish,
    )
    .example("--session ses_4f1c9a7e --branch login-fix")
    .for_people()
    .timeout_seconds(PUBLISH_SECONDS)
    .show(View::Fields { fields: PUBLISHED })
    .quiet(&["branch"]);

    let family = Family::new(
        "workspace",
        env!("CARGO_PKG_VERSION"),
        "The files of users' sessions",
    )
    .requires(&[Feature::Person, Feature::Users])
    .needs(&["files.read=**", "files.write=**", "workspaces.publish"]);
    [list, read, write, publish]
        .map(|action| action.scope(ScopeRule::Directory))
        .into_iter()
        .fold(family, Family::action)
}
