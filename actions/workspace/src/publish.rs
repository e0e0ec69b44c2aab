//! `workspace.publish`. It only ever makes a branch, so nothing in the project is overwritten.

use chamberlain_sdk::{Result, call, workspaces};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Target;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    #[serde(flatten)]
    target: Target,
    /// The branch is users/USER/ and then this. Default: a new name each time
    #[schemars(length(max = 100))]
    branch: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Published {
    branch: String,
    commit: String,
    commits: u32,
}

pub(crate) fn publish(Input { target, branch }: Input) -> Result<Published> {
    target.check()?;
    let name = branch.unwrap_or_else(|| format!("work-{:08x}", call::random() >> 32));
    let workspaces::Published {
        branch,
        commit,
        commits,
    } = workspaces::publish(&target.session_id, &name)?;
    Ok(Published {
        branch,
        commit,
        commits,
    })
}
