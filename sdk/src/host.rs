//! The host's interfaces: the WIT imports in a component, and the fake host elsewhere.

macro_rules! interface {
    ($(#[$doc:meta])* $name:ident: $($function:ident),+ $(; $($module:ident::{$($helper:ident),+}),+)?) => {
        $(#[$doc])*
        pub mod $name {
            pub use crate::bindings::chamberlain::component::$name::*;
            // A named import wins over the glob above.
            #[cfg(not(target_family = "wasm"))]
            pub use crate::fake::imports::$name::{$($function),+};
            $($(pub use crate::$module::{$($helper),+};)+)?
        }
    };
}

interface! {
    /// The current call. It needs no grant.
    call: get_caller, get_user, get_scope, is_own_scope, awake_since, now, time_zone, random, sleep,
    log, progress, notice, set_failure_details, config, parse_since, get_id, is_running;
    helpers::{scope, project, uuid}
}
interface! {
    /// Projects and model preferences. Grant: `settings`.
    settings: projects, is_project, confirms_loop_files, get_preferences
}
interface! {
    /// What OpenCode offers in the scope's directory. Grant: `opencode.catalog`.
    catalog: models, declared_models, agents, commands, defaults, probe, model_for
}
interface! {
    /// One model call with no tools. Grant: `opencode.generate`.
    inference: generate; json::{json_in}
}
interface! {
    /// OpenCode's sessions. Grants: `opencode.read`, `opencode.write` and `opencode.approve`.
    sessions: list_sessions, get, get_status, messages, has_message, last_selection,
    last_tokens, get_turn, wait_for_change, metadata, set_metadata, create, fork, check_content,
    send, abort, reply, list_project_sessions, watch_turn, get_answer, get_request_detail,
    selection_before, prompt_selection;
    prompt::{ARRIVAL_MS, has_arrived, new_prompt_id}, helpers::{root_of, try_reply}
}
interface! {
    /// Git worktrees. Grants: `worktrees` and `worktrees.remove`.
    worktrees: create, check_out, list_worktrees, remove, remove_merged_branches, latest_of;
        helpers::{BRANCH_PREFIX}
}
interface! {
    /// Files below the scope's root. Grants: `files.read=GLOB` and `files.write=GLOB`.
    files: read, list_directory, stat, write, list_skipped, delete, rename
}
interface! {
    /// The family's durable keys and wake-ups. Grants: `storage` and `wakeups`.
    storage: get, scan, commit, get_usage, measure, fire_wakeup;
    records::{load, scan_all}, transaction::{Transaction, transact}
}
interface! {
    /// Other families' actions. Grant: `actions=NAME`.
    actions: invoke; json::{call}
}
interface! {
    /// A page in a real browser. Grant: `browser`.
    browser: navigate, traverse, set_viewport, evaluate, click, type_text, press, screenshot,
    errors, close, evaluate_with_controls, find_frame, evaluate_in_frame, hover, accept_dialogs
}
interface! {
    /// Outbound HTTP. Grant: `http=HOST`.
    http: fetch, fetch_once, placeholder, check_url
}

interface! {
    /// Whose work this is, kept for later. Feature: `authority`.
    authority: get_handle, check, narrow, invoke_as; json::{Ended, call_as}
}
interface! {
    /// Keys in the user's, the project's and the deployment's space. Feature: `spaces`.
    spaces: get, scan, commit, seal, unseal; json::{Published}, records::{load_all, load_from}
}

interface! {
    /// Events to the caller while a call runs. Feature: `events`.
    events: is_streamed, last_event_id, emit; json::{send}
}

interface! {
    /// A session's turn as it happens. Grant: `opencode.read`. Feature: `review`.
    feeds: read
}

interface! {
    /// What sessions did and cost. Grant: `opencode.read`. Feature: `review`.
    review: get_details, messages_with_tools, diff, usage
}

interface! {
    /// More ways to change a session. Grants: `opencode.write` and `opencode.delete`.
    /// Feature: `review`.
    lifecycle: send_with, rename, set_archived, delete
}

interface! {
    /// The workspaces of users' sessions. Grant: `workspaces.publish`. Feature: `users`.
    workspaces: publish
}
interface! {
    /// Requests to the person behind the calling agent. Grant: `asks`. Feature: `asks`.
    asks: ask, find
}
interface! {
    /// Sessions whose agents have a list of tools and actions. Feature: `restrictions`.
    restrictions: create_session, is_restricted
}
interface! {
    /// The operator's outside MCP servers. Grant: `connectors`. Feature: `connectors`.
    connectors: list_connectors, list_tools, get_tool, call_tool, list_resources, read_resource
}
