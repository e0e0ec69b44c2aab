//! `chamberlain token`: makes, lists, rotates and revokes credentials.

use serde_json::json;

use super::output::{table_or, time};
use super::{Context, project};
use crate::admin::tokens::{
    CreateToken, Issued, ListTokens, RevokeToken, RotateOperatorToken, RotateToken, TokenInfo,
};
use crate::base::clock;
use crate::base::failure::Result;
use crate::cli::help::example;

const KEEP_IT: &str = "Keep this token now. Only its hash is stored.";
const NOT_BOUND: &str = "Its limits hold for its own calls only: its agents reach every project and \
    action, and its tasks outlast it. We recommend --bind, which limits those too.";
const BOUND: &str = "Its limits also bind its agents' calls. Their shell is bound only by the \
    setting shellSandbox, and a loop file that they write runs as the operator.";

const METRICS: &str = "It may read /metrics, and nothing else.";
const USERS: &str = "Give it to the user, who signs in with `chamberlain login URL`.";

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make a token with an agent's rights, and print it this once
    #[command(after_help = example("token create ci --bind --action 'session.*' --expires 30d"))]
    Create {
        /// What the audit calls it
        name: String,
        /// Only in this project, by path, id or label. Repeatable
        #[arg(long)]
        project: Vec<String>,
        /// Only this action, as FAMILY.ACTION or FAMILY.*. Repeatable
        #[arg(long, value_delimiter = ',')]
        action: Vec<String>,
        /// Limit its agents, tasks and goals too, and end them with it. Recommended
        #[arg(long)]
        bind: bool,
        /// End it after this long, such as 30d or 12h. Default: never
        #[arg(long, value_name = "TIME")]
        expires: Option<String>,
        /// Sign this user in with it. Default: it acts for the operator, with an agent's rights
        #[arg(long)]
        user: Option<String>,
        /// Make it for Prometheus: it reads /metrics, and calls no action
        #[arg(long, conflicts_with_all = ["project", "action", "user"])]
        metrics: bool,
    },
    /// List the tokens and their limits
    #[command(after_help = example("token list"))]
    List,
    /// Give a token a new secret, and print it. Its sessions and tasks go on
    #[command(after_help = example("token rotate ci --expires 30d"))]
    Rotate {
        /// The token's name. Default: the operator's own token
        name: Option<String>,
        /// End it after this long from now, such as 30d. Default: as before
        #[arg(long, value_name = "TIME", requires = "name")]
        expires: Option<String>,
    },
    /// End a token at once
    #[command(after_help = example("token revoke ci"))]
    Revoke {
        /// The token's name, from `token list`
        name: String,
    },
}

pub(super) async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Create {
            name,
            project,
            action,
            bind,
            expires,
            user,
            metrics,
        } => {
            let projects = project::resolve(context, project).await?;
            let reach = match (&user, bind) {
                _ if metrics => METRICS,
                (Some(_), _) => USERS,
                (None, true) => BOUND,
                (None, false) => NOT_BOUND,
            };
            let create = CreateToken {
                user,
                name,
                projects,
                actions: action,
                bind,
                expires,
                metrics,
            };
            let issued = context.administer(create).await?;

            show(context, &issued, &format!("{KEEP_IT}\n{reach}"));
        }
        Command::Rotate {
            name: Some(name),
            expires,
        } => {
            let issued = context.administer(RotateToken { name, expires }).await?;
            show(context, &issued, KEEP_IT);
        }
        Command::Rotate { name: None, .. } => {
            let issued = context.administer(RotateOperatorToken {}).await?;
            show(
                context,
                &issued,
                "This is the operator's token now, and is in the home's file `token`.",
            );
        }
        Command::List => list(context).await?,
        Command::Revoke { name } => context.change(RevokeToken { name }).await?,
    }
    Ok(())
}

fn show(context: &Context, issued: &Issued, remark: &str) {
    context.output.remark(remark);
    context
        .output
        .result(json!(issued), &issued.token, &issued.token);
}

async fn list(context: &Context) -> Result<()> {
    let list = context.administer(ListTokens {}).await?;
    let header = [
        "NAME", "CREATED", "EXPIRES", "BOUND", "PROJECTS", "ACTIONS", "USER",
    ];
    let human = table_or("No tokens.", &header, list.tokens.iter().map(row));
    let names: Vec<&str> = list
        .tokens
        .iter()
        .map(|token| token.name.as_str())
        .collect();
    context
        .output
        .result(json!(list), &human, &names.join("\n"));
    Ok(())
}

fn row(token: &TokenInfo) -> Vec<String> {
    let expires = match token.expires_at {
        None => "never".to_owned(),
        Some(at) if at <= clock::now() => "expired".to_owned(),
        Some(at) => time(at as i64, None),
    };
    vec![
        token.name.clone(),
        time(token.created_at as i64, None),
        expires,
        if token.bound { "yes" } else { "no" }.to_owned(),
        token.projects_text(),
        token.actions_text(),
        token.user.clone().unwrap_or_default(),
    ]
}
