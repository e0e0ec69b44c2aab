//! Names and makes the worktree of a new session. A name is never a path or an option.

use chamberlain_sdk::worktrees::{self, BRANCH_PREFIX, Plan};
use chamberlain_sdk::{Code, Failure, Reason, Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::wire::require;

const MAX_NAME_CHARACTERS: usize = 80;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Options {
    /// Name of a new git worktree to work in. Default none. Set only if the user asks
    #[schemars(extend("help" = "Work in a new git worktree of this name"))]
    worktree: Option<String>,
    /// The worktree's new branch
    #[schemars(extend("help" = "The worktree's new branch. Default: openchamber/NAME"))]
    branch: Option<String>,
    /// Where that branch starts, default HEAD
    #[schemars(extend("flags" = ["start-ref", "base"]))]
    start_ref: Option<String>,
    /// Track startRef
    #[serde(default)]
    #[schemars(extend("flags" = ["upstream"]))]
    #[schemars(extend("help" = "Have the new branch track --start-ref"))]
    set_upstream: bool,
}

pub(crate) struct Request {
    name: String,
    options: Options,
}

#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Worktree {
    head: String,
    name: String,
    branch: String,
    path: String,
    directory_created: bool,
}

impl Options {
    pub(crate) fn check(self) -> Result<Option<Request>> {
        let dependent = [
            ("branch", self.branch.is_some()),
            ("startRef", self.start_ref.is_some()),
            ("setUpstream", self.set_upstream),
        ];
        require("worktree", self.worktree.is_some(), &dependent)?;
        require(
            "startRef",
            self.start_ref.is_some(),
            &[("setUpstream", self.set_upstream)],
        )?;
        let Some(typed) = &self.worktree else {
            return Ok(None);
        };
        let name = folder_name(typed);
        if name.is_empty() {
            return Err(Failure::invalid(format!(
                "worktree \"{typed}\" needs a letter or digit from A-Z or 0-9"
            )));
        }
        Ok(Some(Request {
            name,
            options: self,
        }))
    }
}

impl Request {
    /// The worktree, and the directory in it where the session works.
    pub(crate) fn create(self) -> Result<(Worktree, String)> {
        let suffixed = format!("{}-{:06x}", self.name, call::random() >> 40);
        let (worktree, directory) = match self.create_as(&self.name, &self.name) {
            // An earlier worktree of this name is gone, and has left its branch.
            Err(failure) if failure.reason() == Some(Reason::BranchTaken) => {
                self.create_as(&self.name, &suffixed)
            }
            Err(failure) if failure.code == Code::Conflict => self.create_as(&suffixed, &suffixed),
            made => made,
        }?;
        let details = json!({
            "partial": true,
            "partialAction": "worktree-created",
            "directory": worktree.path,
        });
        call::set_failure_details(&details.to_string());
        Ok((worktree, directory))
    }

    /// A branch that the caller named is never changed, so a taken one fails each time.
    fn create_as(&self, name: &str, branch_name: &str) -> Result<(Worktree, String)> {
        let named = self.options.branch.clone();
        let plan = Plan {
            name: name.to_owned(),
            branch: named.unwrap_or_else(|| format!("{BRANCH_PREFIX}{branch_name}")),
            start_ref: self.options.start_ref.clone(),
            set_upstream: self.options.set_upstream,
        };
        let made = worktrees::check_out(&plan)?;
        let worktree = Worktree {
            head: made.worktree.head,
            name: plan.name,
            branch: plan.branch,
            path: made.worktree.path,
            directory_created: true,
        };
        Ok((worktree, made.directory))
    }
}

fn folder_name(typed: &str) -> String {
    let words = typed
        .split(|character: char| !character.is_ascii_alphanumeric() && !"._-".contains(character));
    let joined = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
        .replace("..", "-");
    let name: String = joined
        .trim_start_matches(['-', '.'])
        .chars()
        .take(MAX_NAME_CHARACTERS)
        .collect();
    name.trim_end_matches(['-', '.']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::folder_name;

    #[test]
    fn a_name_is_never_a_path_or_an_option() {
        for (typed, name) in [
            ("Fix the  bug!", "Fix-the-bug"),
            ("../../etc", "etc"),
            ("--force", "force"),
            ("v1.2", "v1.2"),
            ("日本", ""),
        ] {
            assert_eq!(folder_name(typed), name);
        }
        assert_eq!(folder_name(&"x".repeat(200)).len(), 80);
    }
}
