//! Prints the manifest of each built-in that is named, one on each line.
//!
//! The host embeds them, so that help and start-up need not compile a component first.

fn main() -> Result<(), String> {
    for name in std::env::args().skip(1) {
        let family = match name.as_str() {
            "project" => action_project::family(),
            "model" => action_model::family(),
            "session" => action_session::family(),
            "schedule" => action_schedule::family(),
            "browser" => action_browser::family(),
            "memory" => action_memory::family(),
            "worktree" => action_worktree::family(),
            "workspace" => action_workspace::family(),
            "notify" => action_notify::family(),
            "connector" => action_connector::family(),
            "client" => action_client::family(),
            "skill" => action_skill::family(),
            "learning" => action_learning::family(),
            "job" => action_job::family(),
            _ => return Err(format!("{name} is no built-in")),
        };
        println!("{}", family.manifest());
    }
    Ok(())
}
