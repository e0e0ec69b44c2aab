//! `chamberlain hook`: adds, lists and removes inbound hooks, and shows and replays deliveries.

use std::num::NonZeroU32;

use serde_json::json;

use super::action::parse_input_object;
use super::output::{table_or, time};
use super::{Context, project};
use crate::admin::deliveries::{ListDeliveries, Replay};
use crate::admin::hooks::{AddHook, HookInfo, ListHooks, RemoveHook};
use crate::base::failure::Result;
use crate::base::text::shorten;
use crate::cli::help::example;
use crate::rules::hook::Condition;
use crate::services::store::Delivery;

const KEEP_IT: &str = "Give both to the sender. The secret is not shown again.";
/// `--json` has all that is kept of it.
const SHOWN_OUTCOME_BYTES: usize = 160;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Add a hook, and print its URL and its secret this once
    #[command(after_help = example(
        "hook add triage --action session.create --project shop --when body.action=opened \
         --input '{\"title\": \"{{body.issue.title}}\"}'"
    ))]
    Add(Box<Add>),
    /// List the hooks
    #[command(after_help = example("hook list"))]
    List,
    /// Remove a hook with its deliveries, and end the work that it began
    #[command(after_help = example("hook remove triage"))]
    Remove {
        /// The hook's name, from `hook list`
        name: String,
    },
    /// List what has arrived at a hook, and what became of it
    #[command(after_help = example("hook deliveries triage"))]
    Deliveries {
        /// The hook's name, from `hook list`
        name: String,
        /// How many to show. Default: 20
        #[arg(long)]
        limit: Option<u32>,
    },
    /// Make a delivery's call again
    #[command(after_help = example("hook replay triage 12"))]
    Replay {
        /// The hook's name, from `hook list`
        name: String,
        /// Its id, from `hook deliveries`
        delivery: i64,
    },
}

#[derive(clap::Args)]
pub(super) struct Add {
    /// The end of its URL
    name: String,
    /// The action that each request calls
    #[arg(long)]
    action: String,
    /// The project that it works in, by path, id or label. With --user, default: the personal scope
    #[arg(long, required_unless_present = "user")]
    project: Option<String>,
    /// The action's input, or - for stdin. In its strings, {{body.a.b}} is filled in as text
    #[arg(long, value_name = "JSON", default_value = "{}")]
    input: String,
    /// Act only on such requests, as in body.action=opened or event=push. Repeatable
    #[arg(long, value_name = "PATH=VALUE", value_parser = parse_condition)]
    when: Vec<Condition>,
    /// Work as this user, in their confined runtime. Default: as a bound token
    #[arg(long)]
    user: Option<String>,
    /// Let its agents call this too, as FAMILY.ACTION or FAMILY.*. Repeatable
    #[arg(long, value_name = "ACTION", value_delimiter = ',')]
    agent_action: Vec<String>,
    /// Act on this many requests a minute at most. Default: 30
    #[arg(long, value_name = "COUNT")]
    per_minute: Option<NonZeroU32>,
    /// Fill a request's text into a prompt even without --user or shellSandbox
    #[arg(long)]
    allow_unconfined: bool,
}

fn parse_condition(text: &str) -> Result<Condition, String> {
    text.to_owned().try_into()
}

pub(super) async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Add(arguments) => add(context, *arguments).await,
        Command::List => list(context).await,
        Command::Remove { name } => context.change(RemoveHook { name }).await,
        Command::Deliveries { name, limit } => {
            deliveries(context, ListDeliveries { name, limit }).await
        }
        Command::Replay { name, delivery } => context.change(Replay { name, delivery }).await,
    }
}

async fn add(context: &Context, arguments: Add) -> Result<()> {
    let input = parse_input_object(&arguments.input)?;
    let mut projects = project::resolve(context, Vec::from_iter(arguments.project)).await?;
    let add = AddHook {
        name: arguments.name,
        action: arguments.action,
        project: projects.pop(),
        input,
        when: arguments.when,
        user: arguments.user,
        agent_actions: arguments.agent_action,
        per_minute: arguments.per_minute,
        allow_unconfined: arguments.allow_unconfined,
    };
    let added = context.administer(add).await?;
    let human = format!("URL:    {}\nSecret: {}", added.url, added.secret);
    context.output.result(json!(added), &human, &added.secret);
    context.output.remark(KEEP_IT);
    Ok(())
}

async fn list(context: &Context) -> Result<()> {
    let list = context.administer(ListHooks {}).await?;
    let header = ["NAME", "ACTION", "PROJECT", "USER", "WHEN", "URL"];
    let human = table_or("No hooks.", &header, list.hooks.iter().map(hook_row));
    let names: Vec<&str> = list.hooks.iter().map(|hook| hook.name.as_str()).collect();
    context
        .output
        .result(json!(list), &human, &names.join("\n"));
    Ok(())
}

fn hook_row(hook: &HookInfo) -> Vec<String> {
    let when: Vec<String> = hook.when.iter().map(Condition::to_string).collect();
    let project = hook.project.as_ref();
    vec![
        hook.name.clone(),
        hook.action.clone(),
        project
            .map(|path| path.display().to_string())
            .unwrap_or_default(),
        hook.user.clone().unwrap_or_default(),
        when.join(", "),
        hook.url.clone(),
    ]
}

async fn deliveries(context: &Context, wanted: ListDeliveries) -> Result<()> {
    let list = context.administer(wanted).await?;
    let header = ["ID", "RECEIVED", "EVENT", "STATE", "OUTCOME"];
    let rows = list.deliveries.iter().map(delivery_row);
    let human = table_or("No deliveries.", &header, rows);
    let ids: Vec<String> = list
        .deliveries
        .iter()
        .map(|delivery| delivery.id.to_string())
        .collect();
    context.output.result(json!(list), &human, &ids.join("\n"));
    Ok(())
}

fn delivery_row(delivery: &Delivery) -> Vec<String> {
    let outcome = delivery.outcome.as_deref().unwrap_or_default();
    vec![
        delivery.id.to_string(),
        time(delivery.received_at as i64, None),
        delivery.event.clone().unwrap_or_default(),
        delivery.state.as_str().to_owned(),
        shorten(outcome, SHOWN_OUTCOME_BYTES).into_owned(),
    ]
}
