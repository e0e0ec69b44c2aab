//! Makes, rotates and revokes tokens. Only a limited token's hash is stored, so its secret is in one
//! answer and nowhere else.

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Done, Operation, users};
use crate::base::clock;
use crate::base::failure::{Code, Doing, Failure, Result, blocking};
use crate::base::names::{is_name, random_id};
use crate::base::secret::{Secret, digest};
use crate::base::text::{listed, shorten};
use crate::registry::{Installations, Record};
use crate::rules::manifest::Audience;
use crate::rules::policy::{ActionLimit, Grant, ProjectLimit, Reach, TokenRef};
use crate::services::store::{Configuration, Edit, Token};

/// No token of an issuer starts so.
pub(crate) const TOKEN_PREFIX: &str = "chamberlain_";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TokenInfo {
    pub(crate) name: String,
    /// It lasts through a rotation, and is never used again.
    pub(crate) id: String,
    pub(crate) created_at: u64,
    pub(crate) expires_at: Option<u64>,
    /// Its limits also bind its agents, tasks and goals.
    pub(crate) bound: bool,
    /// Null for all.
    pub(crate) projects: ProjectLimit,
    /// Null for all.
    pub(crate) actions: Option<Vec<String>>,
    /// The user whom it signs in.
    pub(crate) user: Option<String>,
    /// It may only read `/metrics`.
    #[serde(default)]
    pub(crate) metrics: bool,
}

impl TokenInfo {
    fn of(token: &Token) -> Self {
        let patterns = token.reach.actions.patterns();
        Self {
            name: token.identity.name.clone(),
            id: token.identity.id.clone(),
            created_at: token.created_at,
            expires_at: token.expires_at,
            bound: token.is_bound,
            user: token.user.as_ref().map(|user| user.name.clone()),
            metrics: token.reach.is_for_metrics(),
            projects: token.reach.projects.clone(),
            actions: patterns.map(|patterns| patterns.into_iter().map(str::to_owned).collect()),
        }
    }

    pub(crate) fn projects_text(&self) -> String {
        match self.projects.paths() {
            Some(paths) => listed(paths.iter().map(|path| path.display())),
            None => "all".to_owned(),
        }
    }

    pub(crate) fn actions_text(&self) -> String {
        if self.metrics {
            return "none (reads /metrics)".to_owned();
        }
        self.actions.as_ref().map_or("all".to_owned(), listed)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TokenList {
    pub(crate) tokens: Vec<TokenInfo>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Issued {
    pub(crate) name: String,
    /// The secret, which is never shown again.
    pub(crate) token: String,
    pub(crate) expires_at: Option<u64>,
}

/// List the limited tokens
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ListTokens {}

impl Operation for ListTokens {
    const METHOD: Method = Method::GET;
    const PATH: &str = "/api/admin/tokens";
    type Output = TokenList;

    async fn run(self, admin: &Admin) -> Result<TokenList> {
        let stored = admin.store.configuration().await?.tokens;
        Ok(TokenList {
            tokens: stored.iter().map(TokenInfo::of).collect(),
        })
    }
}

/// Make a token with an agent's rights
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct CreateToken {
    pub(crate) name: String,
    /// Only in these projects, by id, label or absolute path.
    #[serde(default)]
    pub(crate) projects: Vec<String>,
    /// Only these actions, each as `FAMILY.ACTION` or `FAMILY.*`.
    #[serde(default)]
    pub(crate) actions: Vec<String>,
    /// Its limits also bind its agents, tasks and goals, and those end with it. Recommended.
    #[serde(default)]
    pub(crate) bind: bool,
    /// How long it lasts, such as `30d` or `12h`.
    pub(crate) expires: Option<String>,
    /// The name of the user whom it signs in.
    pub(crate) user: Option<String>,
    /// It may only read `/metrics`.
    #[serde(default)]
    pub(crate) metrics: bool,
}

impl Operation for CreateToken {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/tokens";
    type Output = Issued;

    async fn run(self, admin: &Admin) -> Result<Issued> {
        let name = self.name;
        if !is_name(&name) || name == "mcp" {
            return Err(Failure::invalid(
                "a token's name is up to 30 lower-case letters, digits and dashes, and not mcp",
            ));
        }
        let has_limits = !self.projects.is_empty() || !self.actions.is_empty();
        if self.metrics && (has_limits || self.user.is_some()) {
            return Err(Failure::invalid("a token for metrics calls no action")
                .with_fix("leave out its projects, actions and user"));
        }
        let installations = admin.installations().await?;
        let actions = self
            .actions
            .iter()
            .map(|action| checked_action(&installations, action, self.user.is_some()));
        let actions = ActionLimit::to(actions.collect::<Result<_>>()?);
        let projects = admin.project_limit(self.projects).await?;
        let reach = if self.metrics {
            Reach::METRICS
        } else {
            Reach::of(projects, actions)
        };

        let secret = new_secret();
        let token = Token {
            identity: TokenRef {
                id: random_id(),
                name: name.clone(),
            },
            sha256: digest(&secret),
            created_at: clock::now(),
            expires_at: self.expires.as_deref().map(expiry).transpose()?,
            reach,
            // `/metrics` finds the reach in the mandate, which only a bound token's has.
            is_bound: self.bind || self.metrics,
            user: None,
        };
        admin
            .reconfigure(|configuration| {
                if find(configuration, &name).is_ok() {
                    return Err(Code::Conflict
                        .because(format!("a token named {name} exists"))
                        .with_fix("revoke or rotate it, or choose another name"));
                }
                let user = self
                    .user
                    .as_ref()
                    .map(|name| users::find_present(configuration, name))
                    .transpose()?;
                let token = Token {
                    user: user.map(|user| user.identity.clone()),
                    ..token.clone()
                };
                Ok((vec![Edit::PutToken(token)], ()))
            })
            .await?;

        let info = TokenInfo::of(&token);
        let how = if info.bound {
            "created, bound"
        } else {
            "created"
        };
        let what = format!(
            "{how}{}; projects: {}; actions: {}",
            self.user
                .map(|user| format!(" for {user}"))
                .unwrap_or_default(),
            info.projects_text(),
            info.actions_text()
        );
        admin.audit_token(&name, &what);
        Ok(Issued {
            name,
            token: secret,
            expires_at: token.expires_at,
        })
    }
}

/// Change a token's secret. Its sessions, tasks and goals go on
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RotateToken {
    pub(crate) name: String,
    /// How long it lasts from now. Without it, the expiry stays.
    pub(crate) expires: Option<String>,
}

impl Operation for RotateToken {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/tokens/{name}/rotate";
    type Output = Issued;

    async fn run(self, admin: &Admin) -> Result<Issued> {
        let name = self.name;
        let new_expiry = self.expires.as_deref().map(expiry).transpose()?;
        let secret = new_secret();
        let rotated = admin.reconfigure(|configuration| {
            let mut token = find(configuration, &name)?.clone();
            token.sha256 = digest(&secret);
            token.expires_at = new_expiry.or(token.expires_at);
            if token.has_expired(clock::now()) {
                return Err(Failure::invalid(format!("the token {name} has expired"))
                    .with_fix("give it more time with --expires"));
            }
            let expires_at = token.expires_at;
            Ok((vec![Edit::PutToken(token)], expires_at))
        });
        let expires_at = rotated.await?;
        admin.audit_token(&name, "rotated");
        Ok(Issued {
            name,
            token: secret,
            expires_at,
        })
    }
}

/// Change the operator's own token
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RotateOperatorToken {}

impl Operation for RotateOperatorToken {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/operator-token/rotate";
    type Output = Issued;

    async fn run(self, admin: &Admin) -> Result<Issued> {
        let home = admin.home.clone();
        let secret = Secret::random();
        if let Some(shared) = admin.store.shared() {
            shared.replace_operator_token(&secret).await?;
        }
        let secret = blocking(move || home.write_token(&secret).map(|()| secret)).await?;
        admin.audit_change("operator's token", "", "rotated");
        Ok(Issued {
            name: "operator".to_owned(),
            token: secret.expose().to_owned(),
            expires_at: None,
        })
    }
}

/// End a token at once, with its running calls
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RevokeToken {
    pub(crate) name: String,
}

impl Operation for RevokeToken {
    const METHOD: Method = Method::DELETE;
    const PATH: &str = "/api/admin/tokens/{name}";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let name = &self.name;
        admin
            .reconfigure(|configuration| {
                find(configuration, name)?;
                Ok((vec![Edit::RemoveToken(name.clone())], ()))
            })
            .await?;
        admin.audit_token(name, "revoked");
        Ok(Done {
            message: format!("Revoked the token {name}."),
        })
    }
}

impl Admin {
    fn audit_token(&self, name: &str, what: &str) {
        self.audit_change(&format!("token {name}"), "", what);
    }
}

fn new_secret() -> String {
    format!("{TOKEN_PREFIX}{}", Secret::random().expose())
}

fn find<'a>(configuration: &'a Configuration, name: &str) -> Result<&'a Token> {
    let mut tokens = configuration.tokens.iter();
    tokens
        .find(|token| token.identity.name == name)
        .ok_or_else(|| {
            Failure::not_found(format!("there is no token {}", shorten(name, 80)))
                .with_fix("`chamberlain token list` shows them")
        })
}

/// The time at which a token that lasts that long from now ends.
fn expiry(lifetime: &str) -> Result<u64> {
    // The clock by which it will expire, which with several hosts is the database's.
    let now =
        jiff::Timestamp::from_millisecond(clock::now().cast_signed()).doing("read the clock")?;
    let end = lifetime.trim().parse::<jiff::Span>().and_then(|span| {
        now.to_zoned_datetime(jiff::tz::TimeZone::UTC)
            .checked_add(span)
    });
    match end.map(|end| end.timestamp()) {
        Ok(end) if end > now => Ok(end.as_millisecond().unsigned_abs()),
        _ => Err(Failure::invalid(format!(
            "expires must be a length of time such as 30d, 12h or 90m, not {:?}",
            shorten(lifetime, 40)
        ))),
    }
}

pub(super) fn checked_action(
    installations: &Installations,
    name: &str,
    is_users: bool,
) -> Result<Grant> {
    let grant: Grant = format!("actions={name}").parse().map_err(|_| {
        Failure::invalid(format!("{:?} names no action", shorten(name, 80)))
            .with_fix("write it with a dot, as session.list")
    })?;
    let family = name.split('.').next().unwrap_or_default();
    let manifest = Record::named(installations, family)?.manifest;
    let open = manifest.actions.iter().filter(|action| {
        action.audience == Audience::Agents || is_users && action.audience == Audience::Person
    });
    let names: Vec<String> = open.map(|action| manifest.full_name(action)).collect();
    if !names.iter().any(|name| grant.covers_action(name)) {
        return Err(Failure::invalid(format!(
            "a token or a hook cannot call {name}; it can call {}",
            listed(names)
        )));
    }
    Ok(grant)
}
