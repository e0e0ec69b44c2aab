//! `chamberlain token`: makes, lists and revokes limited credentials. Only a token's hash is
//! stored.

use serde_json::{Value, json};

use super::output::{table, time};
use super::{Context, project};
use crate::failure::{Failure, Result};
use crate::home::Home;
use crate::manifest::Audience;
use crate::names::is_name;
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
        } => create(context, &home, &admin, name, &project, &action).await,
        Command::List => list(context, &admin),
        Command::Revoke { name } => revoke(context, &admin, &name).await,
    }
}

async fn create(
    context: &Context,
    home: &Home,
    admin: &Admin,
    name: String,
    projects: &[String],
    actions: &[String],
) -> Result<()> {
    if !is_name(&name) || name == "mcp" {
        return Err(Failure::invalid(
            "a token's name is up to 30 lower-case letters, digits and dashes, and not mcp",
        ));
    }
    let actions = actions
        .iter()
        .map(|action| checked_action(admin, action))
        .collect::<Result<Vec<_>>>()?;
    let secret = format!("chamberlain_{}", Secret::random().expose());
    let projects = project::limit(home, projects)?;
    let actions = if actions.is_empty() {
        None
    } else {
        Some(actions)
    };
    let token = Token {
        name,
        sha256: digest(&secret),
        created_at: crate::clock::now(),
        projects,
        actions,
    };
    admin.store.add_token(&token)?;
    let what = format!(
        "created; projects: {}; actions: {}",
        projects_text(&token),
        actions_text(&token)
    );
    admin.audit_change(&format!("token {}", token.name), "", what);
    context.announce_change().await;
    context
        .output
        .remark("Keep this token now. Only its hash is stored.");
    let result = json!({"name": token.name, "token": secret});
    context.output.result(result, &secret, &secret);
    Ok(())
}

fn list(context: &Context, admin: &Admin) -> Result<()> {
    let tokens = admin.store.tokens()?;
    let human = if tokens.is_empty() {
        "No tokens.".to_owned()
    } else {
        let rows = tokens.iter().map(row);
        table(&["NAME", "CREATED", "PROJECTS", "ACTIONS"], rows)
    };
    let names: Vec<&str> = tokens.iter().map(|token| token.name.as_str()).collect();
    let described: Value = tokens.iter().map(describe).collect();
    context
        .output
        .result(json!({"tokens": described}), &human, &names.join("\n"));
    Ok(())
}

async fn revoke(context: &Context, admin: &Admin, name: &str) -> Result<()> {
    if !admin.store.remove_token(name)? {
        return Err(Failure::not_found(format!(
            "there is no token {name}; `chamberlain token list` shows them"
        )));
    }
    admin.audit_change(&format!("token {name}"), "", "revoked".to_owned());
    context.announce_change().await;
    context.output.done(&format!("Revoked the token {name}."));
    Ok(())
}

fn row(token: &Token) -> Vec<String> {
    vec![
        token.name.clone(),
        time(token.created_at as i64, None),
        projects_text(token),
        actions_text(token),
    ]
}

fn describe(token: &Token) -> Value {
    json!({
        "name": token.name,
        "createdAt": token.created_at,
        "projects": token.projects,
        "actions": action_names(token),
    })
}

fn checked_action(admin: &Admin, name: &str) -> Result<Grant> {
    let grant: Grant = format!("actions={name}")
        .parse()
        .map_err(Failure::invalid)?;
    let family = name.split('.').next().unwrap_or_default();
    let manifest = admin.record(family)?.manifest;
    let open = manifest
        .actions
        .iter()
        .filter(|action| action.audience == Audience::Agents);
    let names: Vec<String> = open.map(|action| manifest.full_name(action)).collect();
    if !names.iter().any(|name| grant.covers_action(name)) {
        return Err(Failure::invalid(format!(
            "a token cannot call {name}; it can call {}",
            listed(names)
        )));
    }
    Ok(grant)
}

fn action_names(token: &Token) -> Option<Vec<String>> {
    let grants = token.actions.as_ref()?;
    let names = grants
        .iter()
        .map(|grant| grant.to_string().replace("actions=", ""));
    Some(names.collect())
}

fn projects_text(token: &Token) -> String {
    match token.projects.paths() {
        Some(paths) => listed(paths.iter().map(|path| path.display())),
        None => "all".to_owned(),
    }
}

fn actions_text(token: &Token) -> String {
    match action_names(token) {
        Some(names) => listed(names),
        None => "all".to_owned(),
    }
}
