//! An in-memory host for `cargo test`.
//!
//! Each thread, and so each test, has its own. Arrange it with [`with`], run the action as a
//! plain function or through [`call`], and look at it again. It checks no grants and no limits.
//!
//! ```
//! use chamberlain_sdk::{fake, files};
//!
//! fake::with(|host| host.files.insert("notes.txt".into(), b"hello".to_vec()));
//! assert_eq!(files::read("notes.txt")?, b"hello");
//! # Ok::<(), chamberlain_sdk::Failure>(())
//! ```

pub(crate) mod imports;

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use crate::call::{Caller, Scope, User};
use crate::catalog::{Agent, Inventory, Model};
use crate::files::SkipReason;
use crate::sessions::{Decision, Message, Prompt, Retry, Session, Turn};
use crate::settings::Preferences;
use crate::spaces::Publication;
use crate::storage::{Moment, Wakeup};
use crate::{
    Family, ModelRef, Project, Result, Selection, asks, connectors, events, feeds, http,
    restrictions, review, worktrees,
};

/// The name of the authority that calls have at first, and that triggers have.
pub const OPERATOR: &str = "operator";

/// Between the names of two authorities, in that of a handle which was narrowed.
pub const JOINED: &str = " and ";

/// The state of the fake host.
#[non_exhaustive]
pub struct Host {
    /// The operator, at first.
    pub caller: Caller,
    /// What `call::get_user` returns. None, at first.
    pub user: Option<User>,
    /// What `catalog::declared_models` returns.
    pub declared_models: Vec<ModelRef>,
    /// The names that `workspaces::publish` was given.
    pub published: Vec<String>,
    /// The project `/project`, at first.
    pub scope: Option<Scope>,
    /// What `call::is_own_scope` returns. True, at first.
    pub is_own_scope: bool,
    /// What `call::awake_since` returns. Move it with the clock to play a restart.
    pub awake_since: u64,
    /// What `call::get_id` returns. Change it to play a later call.
    pub call_id: String,
    /// The ids of the calls that run beside this one.
    pub other_calls: Vec<String>,
    /// The clock. It moves only when a test moves it, or the action sleeps or waits.
    pub now: u64,
    /// What `call::config` returns.
    pub config: BTreeMap<String, String>,
    /// What the action logged.
    pub log: Vec<String>,
    /// What the action gave to `call::notice`.
    pub notices: Vec<String>,
    /// What the action last gave to `call::set_failure_details`.
    pub failure_details: Value,
    /// The configured projects.
    pub projects: Vec<Project>,
    /// The operator's preferences.
    pub preferences: Preferences,
    /// OpenCode's models.
    pub models: Vec<Model>,
    /// OpenCode's agents.
    pub agents: Vec<Agent>,
    /// OpenCode's commands.
    pub commands: Vec<String>,
    /// OpenCode's defaults.
    pub defaults: Selection,
    /// What a probe of a model finds, where that is not `Listed`.
    pub inventories: Vec<(ModelRef, Inventory)>,
    /// The sessions, by id.
    pub sessions: BTreeMap<String, FakeSession>,
    /// The worktrees made.
    pub worktrees: Vec<worktrees::Plan>,
    /// File contents by relative path.
    pub files: BTreeMap<String, Vec<u8>>,
    /// What `files::list_skipped` returns.
    pub skipped_files: Vec<(String, SkipReason)>,
    /// The limit that `storage::get_usage` reports, in bytes.
    pub storage_limit: u64,
    /// The user's stored values, by key.
    pub storage: BTreeMap<String, Vec<u8>>,
    /// Each project's stored values, by its id and then by key.
    pub project_storage: BTreeMap<String, BTreeMap<String, Vec<u8>>>,
    /// The deployment's stored values, by key.
    pub deployment_storage: BTreeMap<String, Vec<u8>>,
    /// A name of the test's choice for the caller's authority. [`OPERATOR`], at first.
    pub authority: String,
    /// The authorities that have ended, each with the reason.
    pub ended_authorities: BTreeMap<String, String>,
    /// The authority that each wake-up was last set with, by its name.
    pub wakeup_authorities: BTreeMap<String, String>,
    /// Pending wake-ups by name.
    pub wakeups: BTreeMap<String, Wakeup>,
    /// The events that commits have published.
    pub publications: Vec<Publication>,
    /// The answers that `inference::generate` will give.
    pub generations: VecDeque<Result<String>>,
    /// The results that `actions::invoke` will give.
    pub action_results: VecDeque<Result<Value>>,
    /// The actions invoked, with their input.
    pub invoked: Vec<(String, Value)>,
    /// The authority of each of those calls.
    pub invoked_by: Vec<String>,
    /// The responses that `http::fetch` will give.
    pub responses: VecDeque<Result<http::Response>>,
    /// The requests fetched.
    pub requests: Vec<http::Request>,
    /// The results that `browser::evaluate` will give.
    pub evaluations: VecDeque<Value>,
    /// What `browser::screenshot` returns.
    pub screenshot: Vec<u8>,
    /// What was done to the page, such as `navigate https://example.com/`.
    pub page_events: Vec<String>,
    /// What `events::is_streamed` returns. False, at first.
    pub is_streamed: bool,
    /// What `events::last_event_id` returns.
    pub last_event_id: Option<String>,
    /// What the action emitted.
    pub events: Vec<events::Event>,
    /// What `settings::confirms_loop_files` returns.
    pub confirms_loop_files: bool,
    /// The names of the worktrees that hold uncommitted changes.
    pub dirty_worktrees: Vec<String>,
    /// What `catalog::model_for` returns, for every role.
    pub role_model: Option<ModelRef>,
    /// The receipts that `asks::ask` will give.
    pub receipts: VecDeque<asks::Receipt>,
    /// What was asked, each with its summary.
    pub asked: Vec<(String, asks::Subject)>,
    /// What `asks::find` returns, by the request's id.
    pub standings: BTreeMap<String, asks::Standing>,
    /// The connectors, which are all connected, with their tools.
    pub connectors: BTreeMap<String, Vec<connectors::Tool>>,
    /// The answers that connectors will give to calls and to requests for resources.
    pub connector_answers: VecDeque<Result<Value>>,
    /// The tools that were called, with their arguments.
    pub tool_calls: Vec<(String, Value)>,
    random_calls: u64,
}

/// A session of the fake host. A prompt leaves its turn `Running`, until the test ends it.
#[non_exhaustive]
pub struct FakeSession {
    /// What `sessions::get` returns.
    pub info: Session,
    /// The state of the newest turn.
    pub turn: Turn,
    /// The failed model call that holds the turn up.
    pub retry: Option<Retry>,
    /// The transcript.
    pub messages: Vec<Message>,
    /// The prompts sent.
    pub prompts: Vec<Prompt>,
    /// The replies given, by request id.
    pub replies: Vec<(String, Decision)>,
    /// What `sessions::last_tokens` returns.
    pub tokens: u64,
    /// OpenCode does not work here: its status cannot be read, and its prompts never show.
    pub is_broken: bool,
    /// The family's metadata.
    pub metadata: Option<String>,
    /// What `feeds::read` gives of the newest turn.
    pub happenings: Vec<feeds::Happening>,
    /// What `review::diff` returns.
    pub changes: Vec<review::FileChange>,
    /// What `review::usage` returns.
    pub spending: Vec<review::Spending>,
    /// What `restrictions::create_session` was given.
    pub allowance: Option<restrictions::Allowance>,
}

impl Host {
    /// Adds an empty session in `/project`, with the id `ses_1`, `ses_2` and so on.
    pub fn add_session(&mut self, title: &str) -> &mut FakeSession {
        let id = format!("ses_{}", self.sessions.len() + 1);
        let info = Session {
            id: id.clone(),
            title: title.to_owned(),
            directory: "/project".to_owned(),
            parent_id: None,
            created_at: self.now,
            updated_at: self.now,
            archived_at: None,
        };
        let session = FakeSession {
            info,
            turn: Turn::Absent,
            retry: None,
            messages: Vec::new(),
            prompts: Vec::new(),
            replies: Vec::new(),
            tokens: 0,
            is_broken: false,
            metadata: None,
            happenings: Vec::new(),
            changes: Vec::new(),
            spending: Vec::new(),
            allowance: None,
        };
        self.sessions.entry(id).or_insert(session)
    }

    fn new() -> Self {
        let project = Project {
            id: "project".into(),
            path: "/project".into(),
            label: "project".into(),
        };
        Self {
            caller: Caller::Operator,
            user: None,
            declared_models: Vec::new(),
            published: Vec::new(),
            scope: Some(Scope {
                directory: project.path.clone(),
                root: project.path.clone(),
                project: Some(project.clone()),
                by_project_id: false,
            }),
            is_own_scope: true,
            awake_since: 0,
            call_id: "call".to_owned(),
            other_calls: Vec::new(),
            // 2030-01-01T00:00:00Z
            now: 1_893_456_000_000,
            config: BTreeMap::new(),
            log: Vec::new(),
            notices: Vec::new(),
            failure_details: Value::Null,
            projects: vec![project],
            preferences: Preferences {
                default_model: None,
                default_variant: None,
                default_agent: None,
                favorite_models: Vec::new(),
                recent_models: Vec::new(),
            },
            models: Vec::new(),
            agents: Vec::new(),
            commands: Vec::new(),
            defaults: Selection::NONE,
            inventories: Vec::new(),
            sessions: BTreeMap::new(),
            worktrees: Vec::new(),
            files: BTreeMap::new(),
            skipped_files: Vec::new(),
            storage_limit: 64 << 20,
            storage: BTreeMap::new(),
            project_storage: BTreeMap::new(),
            deployment_storage: BTreeMap::new(),
            authority: OPERATOR.to_owned(),
            ended_authorities: BTreeMap::new(),
            wakeup_authorities: BTreeMap::new(),
            wakeups: BTreeMap::new(),
            publications: Vec::new(),
            generations: VecDeque::new(),
            action_results: VecDeque::new(),
            invoked: Vec::new(),
            invoked_by: Vec::new(),
            responses: VecDeque::new(),
            requests: Vec::new(),
            evaluations: VecDeque::new(),
            screenshot: Vec::new(),
            page_events: Vec::new(),
            is_streamed: false,
            last_event_id: None,
            events: Vec::new(),
            confirms_loop_files: false,
            dirty_worktrees: Vec::new(),
            role_model: None,
            receipts: VecDeque::new(),
            asked: Vec::new(),
            standings: BTreeMap::new(),
            connectors: BTreeMap::new(),
            connector_answers: VecDeque::new(),
            tool_calls: Vec::new(),
            random_calls: 0,
        }
    }

    fn turn(&self, session_id: &str) -> &Turn {
        self.sessions
            .get(session_id)
            .map_or(&Turn::Absent, |session| &session.turn)
    }

    fn is_due(&self, moment: &Moment) -> bool {
        match moment {
            Moment::At(time) => *time <= self.now,
            Moment::SessionStops(id) => self.turn(id).is_over(),
            Moment::SessionStopsOrBlocks(id) => {
                let turn = self.turn(id);
                turn.is_over() || matches!(turn, Turn::Waiting(_))
            }
        }
    }

    fn why_ended(&self, authority: &str) -> Option<String> {
        authority
            .split(JOINED)
            .find_map(|name| self.ended_authorities.get(name).cloned())
    }

    fn authority_of(&self, wakeup: &str) -> &str {
        self.wakeup_authorities
            .get(wakeup)
            .map_or(OPERATOR, String::as_str)
    }

    fn take_due_wakeup(&mut self) -> Option<(String, Wakeup)> {
        let (name, _) = self.wakeups.iter().find(|(name, wakeup)| {
            self.is_due(&wakeup.moment) || self.why_ended(self.authority_of(name)).is_some()
        })?;
        let name = name.clone();
        self.wakeups.remove_entry(&name)
    }
}

thread_local!(static HOST: RefCell<Host> = RefCell::new(Host::new()));

/// Reads or changes this thread's host.
pub fn with<T>(change: impl FnOnce(&mut Host) -> T) -> T {
    HOST.with_borrow_mut(change)
}

/// Calls an action by its full name, as the host would.
///
/// # Errors
/// The action's failure.
pub fn call(family: fn() -> Family, action: &str, input: Value) -> Result<Value> {
    let output = family().invoke(action, &input.to_string())?;
    Ok(serde_json::from_str(&output)?)
}

/// Fires the wake-ups that are due, and those that they make due. For one whose authority has
/// ended, the trigger is called in its place.
///
/// # Errors
/// The first failure. That wake-up stays set, as it would on the real host.
pub fn fire_wakeups(family: fn() -> Family) -> Result<()> {
    while let Some((name, wakeup)) = with(Host::take_due_wakeup) {
        let caller =
            with(|host| std::mem::replace(&mut host.caller, Caller::Component("self".into())));
        let result = fire(&family(), &name, &wakeup);
        with(|host| host.caller = caller);
        if let Err(failure) = result {
            with(|host| _ = host.wakeups.entry(name).or_insert(wakeup));
            return Err(failure);
        }
    }
    Ok(())
}

fn fire(family: &Family, name: &str, wakeup: &Wakeup) -> Result<String> {
    let authority = with(|host| host.authority_of(name).to_owned());
    let Some(reason) = with(|host| host.why_ended(&authority)) else {
        return acting_as(authority, || family.invoke(&wakeup.action, &wakeup.input));
    };
    let Some(action) = family.action_on_authority_ended() else {
        return Ok(String::new());
    };
    let input = json!({"wakeup": name, "reason": reason}).to_string();
    acting_as(OPERATOR.to_owned(), || family.invoke(&action, &input))
}

/// Runs `work` with the authority of that name.
pub fn acting_as<T>(authority: impl Into<String>, work: impl FnOnce() -> T) -> T {
    let before = with(|host| std::mem::replace(&mut host.authority, authority.into()));
    let output = work();
    with(|host| host.authority = before);
    output
}
