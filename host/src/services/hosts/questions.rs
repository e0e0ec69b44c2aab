//! What services ask of another host.

use serde::{Deserialize, Serialize};

use super::Question;

/// Whether its OpenCode has the session with that id, or one whose id starts so.
#[derive(Serialize, Deserialize)]
pub(crate) struct HasSession(pub(crate) String);

impl Question for HasSession {
    const PATH: &str = "/api/hosts/has-session";
    type Answer = bool;
}

/// The session itself, or for a subagent the one that it works for.
#[derive(Serialize, Deserialize)]
pub(crate) struct TopSession(pub(crate) String);

impl Question for TopSession {
    const PATH: &str = "/api/hosts/top-session";
    type Answer = String;
}

/// By the id that the call was told.
#[derive(Serialize, Deserialize)]
pub(crate) struct IsCallRunning(pub(crate) String);

impl Question for IsCallRunning {
    const PATH: &str = "/api/hosts/is-call-running";
    type Answer = bool;
}

/// Deletes the folder of the user with that id.
#[derive(Serialize, Deserialize)]
pub(crate) struct PurgeFolder(pub(crate) String);

impl Question for PurgeFolder {
    const PATH: &str = "/api/hosts/purge-folder";
    type Answer = ();
}
