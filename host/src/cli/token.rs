//! `chamberlain token`.

use serde_json::{Value, json};

use super::output::{table, time};
use super::{Context, project};
use crate::failure::{Failure, Result};
use crate::manifest::is_name;
use crate::policy::Grant;
use crate::registry::Admin;
use crate::secret::{Secret, digest};
use crate::store::Token;
use crate::text::listed;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make a token with an agent's rights, and print it this once
    Create {
        name: String,
        /// Only in this project, by path, id or label. Repeatable
        #[arg(long)]
        project: Vec<String>,
        /// Only this action, as FAMILY.ACTION or FAMILY.*. Repeatable
        #[arg(long, value_delimiter = ',')]
        action: Vec<String>,
    },
    /// List the tokens and their limits
    List,
    /// End a token at once
    Revoke { name: String },
}

pub(super) async fn run(context: &Context, command: Command) -> Result<()> {
    let home = context.local_home()?;
    let admin = Admin::open(&home)?;
    match command {
        Command::Create {
            name,
            project,
            action,
        } => {
            if !is_name(&name) || name == "mcp" {
                return Err(Failure::invalid(
                    "a token's name is up to 30 lower-case letters, digits and dashes, and not mcp",
                ));
            }
            let actions = action
                .iter()
                .map(|action| checked_action(&admin, action))
                .collect::<Result<Vec<_>>>()?;
            let secret = format!("chamberlain_{}", Secret::random().expose());
            let (projects, actions) = (
                project::limit(&home, &project)?,
                Some(actions).filter(|actions| !actions.is_empty()),
            );
            let token = Token {
                name,
                sha256: digest(&secret),
                created_at: crate::clock::now(),
                projects,
                actions,
            };
            admin.store.add_token(&token)?;
            let [projects, actions] = limits(&token);
            admin.note(
                &format!("token {}", token.name),
                "",
                format!("created; projects: {projects}; actions: {actions}"),
            )?;
            context.announce_change().await;
            context
                .output
                .remark("Keep this token now. Only its hash is stored.");
            context.output.result(
                json!({"name": token.name, "token": secret}),
                &secret,
                &secret,
            );
        }
        Command::List => {
            let tokens = admin.store.tokens()?;
            let rows = tokens.iter().map(|token| {
                [token.name.clone(), time(token.created_at as i64, None)]
                    .into_iter()
                    .chain(limits(token))
                    .collect()
            });
            let human = if tokens.is_empty() {
                "No tokens.".to_owned()
            } else {
                table(&["NAME", "CREATED", "PROJECTS", "ACTIONS"], rows)
            };
            let described = |token: &Token| json!({"name": token.name, "createdAt": token.created_at, "projects": token.projects, "actions": action_names(token)});
            let names = tokens
                .iter()
                .map(|token| token.name.as_str())
                .collect::<Vec<_>>()
                .join("\n");
            context.output.result(
                json!({"tokens": tokens.iter().map(described).collect::<Value>()}),
                &human,
                &names,
            );
        }
        Command::Revoke { name } => {
            if !admin.store.remove_token(&name)? {
                return Err(Failure::not_found(format!(
                    "there is no token {name}; `chamberlain token list` shows them"
                )));
            }
            admin.note(&format!("token {name}"), "", "revoked".to_owned())?;
            context.announce_change().await;
            context.output.done(&format!("Revoked the token {name}."));
        }
    }
    Ok(())
}

fn checked_action(admin: &Admin, name: &str) -> Result<Grant> {
    let grant: Grant = format!("actions={name}")
        .parse()
        .map_err(Failure::invalid)?;
    let manifest = admin
        .record(name.split('.').next().unwrap_or_default())?
        .manifest;
    let open = manifest
        .actions
        .iter()
        .filter(|action| action.audience == crate::manifest::Audience::Agents);
    let names: Vec<String> = open.map(|action| manifest.full_name(action)).collect();
    if names.iter().any(|name| grant.covers_action(name)) {
        Ok(grant)
    } else {
        Err(Failure::invalid(format!(
            "a token cannot call {name}; it can call {}",
            listed(names)
        )))
    }
}

fn action_names(token: &Token) -> Option<Vec<String>> {
    Some(
        token
            .actions
            .as_ref()?
            .iter()
            .map(|grant| grant.to_string().replace("actions=", ""))
            .collect(),
    )
}

fn limits(token: &Token) -> [String; 2] {
    let projects = token
        .projects
        .paths()
        .map(|paths| listed(paths.iter().map(|path| path.display())));
    [projects, action_names(token).map(listed)]
        .map(|limit| limit.unwrap_or_else(|| "all".to_owned()))
}
