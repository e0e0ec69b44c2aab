//! The `learning` family: what is worth keeping from a session becomes a memory, or a skill proposal.

mod gate;
mod lessons;
mod review;
#[cfg(test)]
mod tests;

use chamberlain_sdk::{Action, Cell, Family, Feature, ScopeRule, Trigger, View};

chamberlain_sdk::export!(family);

const LESSONS: &[Cell] = &[
    Cell::new("ID", "lessonId"),
    Cell::time("LEARNED", "learnedAt"),
    Cell::new("KIND", "kind"),
    Cell::new("TITLE", "title"),
    Cell::new("SESSION", "sessionId"),
    Cell::new("NOT KEPT, BECAUSE", "problem"),
];
const BUDGET: &[Cell] = &[
    Cell::new("Reviews today", "reviewsToday"),
    Cell::new("Reviews a day", "reviewsPerDay"),
    Cell::new("The last review failed", "lastProblem"),
];

/// The manifest and actions.
pub fn family() -> Family {
    let list = Action::new(
        "list",
        "List what was learned from your sessions",
        lessons::list,
    )
    .example("")
    .for_people()
    .read_only()
    .show(View::Table {
        rows: "lessons",
        columns: LESSONS,
        empty: "Nothing was learned yet.",
    })
    .show(View::Fields { fields: BUDGET })
    .quiet(&["lessons.lessonId"]);
    let undo = Action::new(
        "undo",
        "Take back a memory or a proposal that was learned",
        lessons::undo,
    )
    .example("7c9e41d0")
    .argument("lessonId")
    .for_people()
    .show(View::Text { path: "message" });
    let notice = Action::new(
        "notice",
        "Plan the review of a session that has stopped",
        review::notice,
    )
    .scope(ScopeRule::Directory);
    let review = Action::new("review", "Review a session", review::review).timeout_seconds(300);
    let forget = Action::new("forget", "Delete the mark of an old review", review::forget);

    let family = Family::new(
        "learning",
        env!("CARGO_PKG_VERSION"),
        "Learn from sessions that have stopped",
    )
    .requires(&[
        Feature::Person,
        Feature::Restrictions,
        Feature::Review,
        Feature::Spaces,
        Feature::Users,
    ])
    .enabled_by("learning.enabled")
    .needs(&["opencode.catalog", "opencode.generate", "opencode.read"])
    .needs(&["storage", "wakeups", "users.triggers"])
    .needs(&[
        "actions=memory.read",
        "actions=memory.save",
        "actions=memory.delete",
    ])
    .needs(&[
        "actions=skill.save",
        "actions=skill.reject",
        "actions=skill.history",
    ])
    .config(review::QUIET_SECONDS.declared())
    .config(review::REVIEWS_PER_DAY.declared())
    .trigger(Trigger::SessionStopped, "notice");
    let internal = [notice, review, forget].map(Action::internal);
    [list, undo]
        .into_iter()
        .chain(internal)
        .fold(family, Family::action)
}
