//! The `job` family: investigations that run in the background, by agents that can only read.

mod agent;
mod job;
mod manage;
mod queue;
mod readers;
mod report;
mod run;
#[cfg(test)]
mod tests;

use chamberlain_sdk::{Action, Cell, Family, Feature, ScopeRule, Trigger, View};

chamberlain_sdk::export!(family);

const JOBS: &[Cell] = &[
    Cell::new("ID", "jobId"),
    Cell::new("STATUS", "status"),
    Cell::time("SUBMITTED", "createdAt"),
    Cell::new("TITLE", "title"),
];
const JOB: &[Cell] = &[
    Cell::new("Job", "job.jobId"),
    Cell::new("Status", "job.status"),
    Cell::new("Session", "job.sessionId"),
    Cell::time("Started", "job.startedAt"),
    Cell::time("Heartbeat", "job.heartbeatAt"),
    Cell::time("Ended", "job.endedAt"),
    Cell::new("Error", "job.error"),
];
const SUBMITTED: &[Cell] = &[Cell::new("Job", "jobId"), Cell::new("Status", "status")];

/// The manifest and actions.
pub fn family() -> Family {
    let family = Family::new(
        "job",
        env!("CARGO_PKG_VERSION"),
        "Have an agent investigate in the background",
    )
    .requires(&[
        Feature::Authority,
        Feature::Claims,
        Feature::Restrictions,
        Feature::Review,
        Feature::Spaces,
        Feature::Users,
    ])
    .enabled_by("jobs.enabled")
    .needs(&[
        "settings",
        "opencode.catalog",
        "opencode.read",
        "opencode.write",
    ])
    // It only refuses.
    .needs(&["opencode.approve"])
    .needs(&["storage", "storage.deployment", "wakeups", "users.triggers"])
    .config(queue::MAX_RUNNING.declared())
    .config(run::MAX_MINUTES.declared())
    .topics(&run::TOPICS)
    .trigger(Trigger::AuthorityEnded, "abandon");
    let groups = [for_callers(), for_its_agent(), internal()];
    groups.into_iter().flatten().fold(family, Family::action)
}

fn for_callers() -> Vec<Action> {
    let submit = Action::new("submit", "Queue a job", manage::submit)
        .description("A read-only investigation in the background. Only if the user asks")
        .example("--prompt 'Why is the nightly build slow?'")
        .scope(ScopeRule::Project)
        .show(View::Fields { fields: SUBMITTED })
        .quiet(&["jobId"]);
    let list = Action::new("list", "List jobs", manage::list)
        .example("--status failed")
        .scope(ScopeRule::Optional)
        .read_only()
        .show(View::Table {
            rows: "jobs",
            columns: JOBS,
            empty: "No jobs.",
        })
        .quiet(&["jobs.jobId"]);
    let status = on_job(Action::new(
        "status",
        "Show a job, and its report",
        manage::status,
    ))
    .read_only()
    .show(View::Text { path: "job.report" });
    let cancel = on_job(Action::new("cancel", "Stop a job", manage::cancel));
    let retry = on_job(Action::new(
        "retry",
        "Queue a job that has not completed again",
        manage::retry,
    ));
    [submit, list, status, cancel, retry]
        .map(Action::unlisted)
        .into()
}

fn on_job(action: Action) -> Action {
    action
        .scope(ScopeRule::Optional)
        .argument("jobId")
        .example("job_4f1c9a7e20b3d865")
        .show(View::Fields { fields: JOB })
        .quiet(&["job.status"])
}

/// Its prompt tells it of them.
fn for_its_agent() -> Vec<Action> {
    let complete = Action::new(
        "complete",
        "For a job's agent: end with a report",
        report::complete,
    )
    .example("--report 'The cache is cold'");
    let fail = Action::new("fail", "For a job's agent: give up", report::fail)
        .example("--reason 'No access'");
    let investigate = Action::new(
        "investigate",
        "For a job's agent: ask a reader",
        readers::investigate,
    )
    .example("--prompt 'Find the open bugs'")
    .scope(ScopeRule::Directory)
    .timeout_seconds(readers::MAX_SECONDS + 180);
    [complete, fail, investigate].map(Action::unlisted).into()
}

/// In the project's own folder, which outlasts the worktree that a job may be submitted from.
fn internal() -> Vec<Action> {
    let actions = [
        Action::new("advance", "Start, watch or tidy up a job", run::advance)
            .timeout_seconds(queue::START_SECONDS),
        Action::new(
            "requeue",
            "Queue a job again, in its own project",
            manage::requeue,
        ),
        Action::new("abandon", "End the job of an ended token", run::abandon),
    ];
    actions
        .map(|action| action.scope(ScopeRule::Project).internal())
        .into()
}
