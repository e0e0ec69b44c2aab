//! Who answers for a call, what it may touch, and how it arrived.
//!
//! An authority is made where a caller is verified, or from a mandate that the host has kept.
//! There is no default one, and every method that derives one from another narrows it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    ActionLimit, Actor, Basis, HookRef, Mandate, Place, ProjectLimit, Reach, TokenRef, UserRef,
};
use crate::base::names::FamilyName;

/// How a call arrived.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub(crate) enum Route {
    Http,
    /// From a command or a start-up check, in the process that has the home open.
    Local,
    Mcp,
    /// From a delivery to the hook of that name.
    Hook(String),
    /// From the agent of that session.
    Agent(String),
    /// A nested call.
    Component(FamilyName),
    Wakeup(FamilyName),
    Trigger(FamilyName),
}

impl Route {
    /// The family that the call runs as.
    pub(crate) fn family(&self) -> Option<&FamilyName> {
        match self {
            Self::Component(family) | Self::Wakeup(family) | Self::Trigger(family) => Some(family),
            Self::Http | Self::Local | Self::Mcp | Self::Hook(_) | Self::Agent(_) => None,
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http => formatter.write_str("http"),
            Self::Local => formatter.write_str("local"),
            Self::Mcp => formatter.write_str("mcp"),
            Self::Hook(name) => write!(formatter, "hook:{name}"),
            Self::Agent(session) => write!(formatter, "agent:{session}"),
            Self::Component(family) => write!(formatter, "component:{family}"),
            Self::Wakeup(family) => write!(formatter, "wakeup:{family}"),
            Self::Trigger(family) => write!(formatter, "trigger:{family}"),
        }
    }
}

/// What a family keeps of an authority, to use later: in a wake-up, or sealed in a handle.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub(crate) struct Delegation {
    mandate: Mandate,
    projects: ProjectLimit,
}

impl Delegation {
    pub(crate) fn mandate(&self) -> &Mandate {
        &self.mandate
    }

    pub(crate) fn within(&self, limit: &ProjectLimit) -> Self {
        Self {
            mandate: self.mandate.within_projects(limit),
            projects: self.projects.intersect(limit),
        }
    }

    /// For what follows from work that the agent of that session began, if one did.
    pub(crate) fn begun_by(mut self, origin: Option<&str>) -> Self {
        if let Some(session) = origin {
            self.mandate = self.mandate.begun_by(session);
        }
        self
    }

    /// For work that both have had a say in.
    pub(crate) fn joined_with(&self, other: &Self) -> Self {
        Self {
            mandate: self.mandate.joined_with(&other.mandate),
            projects: self.projects.clone(),
        }
        .within(&other.mandate.reach().projects)
    }

    /// A limit on actions binds a caller and its agents, and not the families that serve them.
    fn into_authority(self, route: Route) -> Authority {
        let reach = Reach::of(self.projects, ActionLimit::All);
        Authority::new(self.mandate, route, reach)
    }
}

/// It is read only from what another host has signed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Authority {
    mandate: Mandate,
    route: Route,
    /// What this call may touch.
    reach: Reach,
    /// Where the caller works. It may name these even if they are in no project.
    own_directories: Vec<PathBuf>,
    /// How many calls enclose this one.
    depth: u8,
    /// This action, or an enclosing one, only reads.
    is_read_only: bool,
    /// It is nested in a call that the operator made in person.
    serves_operator: bool,
    /// What the caller signed in with. Its end ends this call, and not the work that it began.
    credential: Option<Basis>,
    /// The operator, in person, within a user's scope.
    is_visit: bool,
    /// A user's own call whose scope is still to be chosen.
    is_scope_open: bool,
}

/// The ways to make one. Each is for the place that has verified such a caller.
impl Authority {
    fn new(mandate: Mandate, route: Route, reach: Reach) -> Self {
        Self {
            mandate,
            route,
            reach,
            own_directories: Vec::new(),
            depth: 0,
            is_read_only: false,
            serves_operator: false,
            credential: None,
            is_visit: false,
            is_scope_open: false,
        }
    }

    /// The holder of the operator's token.
    pub(crate) fn of_operator() -> Self {
        Self::new(Mandate::OPERATOR, Route::Http, Reach::EVERYTHING)
    }

    /// Whoever can open the home is the operator.
    pub(crate) fn of_home() -> Self {
        Self::new(Mandate::OPERATOR, Route::Local, Reach::EVERYTHING)
    }

    pub(crate) fn of_token(token: TokenRef, reach: Reach, is_bound: bool) -> Self {
        let credential = token.basis();
        let mandate = if is_bound {
            Mandate::bound(
                Actor::Token(token),
                reach.clone(),
                BTreeSet::from([credential.clone()]),
            )
        } else {
            Mandate::unbound(Actor::Token(token))
        };
        Self::new(mandate, Route::Http, reach).signed_in_with(credential)
    }

    /// With `bound_token`, their work also ends with that token.
    pub(crate) fn of_user(user: UserRef, reach: Reach, bound_token: Option<&TokenRef>) -> Self {
        let mut rests_on = BTreeSet::from([user.basis()]);
        rests_on.extend(bound_token.map(TokenRef::basis));
        let mandate = Mandate::bound(Actor::User(user), reach.clone(), rests_on);
        Self {
            is_scope_open: true,
            ..Self::new(mandate, Route::Http, reach)
        }
    }

    /// A hook is bound. With a user, its work is that user's, and ends with either.
    pub(crate) fn of_hook(hook: HookRef, reach: Reach, user: Option<UserRef>) -> Self {
        let route = Route::Hook(hook.name.clone());
        let mut rests_on = BTreeSet::from([hook.basis()]);
        rests_on.extend(user.as_ref().map(UserRef::basis));
        let is_scope_open = user.is_some();
        let actor = user.map_or(Actor::Hook(hook), Actor::User);
        Self {
            is_scope_open,
            ..Self::new(Mandate::bound(actor, reach.clone(), rests_on), route, reach)
        }
    }

    /// The operator's, in that user's place. Anyone else's is returned as it is.
    /// What it sets going ends with the user, unless they are not active anyway.
    pub(crate) fn visiting(self, user: UserRef, is_active: bool) -> Self {
        if !self.is_operator() {
            return self;
        }
        let rests_on = BTreeSet::from_iter(is_active.then(|| user.basis()));
        let mandate = Mandate::bound(Actor::User(user), Reach::EVERYTHING, rests_on);
        Self {
            credential: self.credential,
            is_visit: true,
            is_scope_open: true,
            ..Self::new(mandate, self.route, Reach::EVERYTHING)
        }
    }

    /// Chooses a user's scope, once: a project with the membership in it, or the personal one.
    pub(crate) fn in_scope(mut self, project: Option<(PathBuf, Option<Basis>)>) -> Self {
        if self.is_scope_open
            && let Some((path, membership)) = project
        {
            self.mandate = self.mandate.in_project(path, membership);
        }
        self.is_scope_open = false;
        self
    }

    pub(crate) fn signed_in_with(self, credential: Basis) -> Self {
        Self {
            credential: Some(credential),
            ..self
        }
    }

    /// The agent of `session`, in a turn that has this mandate.
    pub(crate) fn of_agent(turn: Mandate, session: &str) -> Self {
        let reach = turn.reach().clone();
        let route = Route::Agent(session.to_owned());
        Self::new(turn.begun_by(session), route, reach)
    }

    /// The operator answers for a trigger, having granted it in those projects.
    pub(crate) fn of_trigger(family: &FamilyName, projects: ProjectLimit) -> Self {
        let delegation = Delegation {
            mandate: Mandate::OPERATOR,
            projects,
        };
        delegation.into_authority(Route::Trigger(family.clone()))
    }

    /// A trigger about a user's work has their scope and their storage, and no more.
    pub(crate) fn of_users_trigger(
        family: &FamilyName,
        mandate: Mandate,
        projects: &ProjectLimit,
    ) -> Self {
        let delegation = Delegation {
            mandate,
            projects: ProjectLimit::All,
        };
        delegation
            .within(projects)
            .into_authority(Route::Trigger(family.clone()))
    }

    /// For the trigger that hears of the end of a user's work.
    pub(crate) fn of_users_ending(family: &FamilyName, ended: Delegation) -> Self {
        Self::of_users_trigger(family, ended.mandate.resting_on_nothing(), &ended.projects)
    }

    pub(crate) fn of_wakeup(family: &FamilyName, delegation: Delegation) -> Self {
        delegation.into_authority(Route::Wakeup(family.clone()))
    }

    /// Only for a directory that the host knows the caller to work in.
    pub(crate) fn working_in(mut self, directories: impl IntoIterator<Item = PathBuf>) -> Self {
        self.own_directories.extend(directories);
        self
    }
}

/// The ways to narrow one.
impl Authority {
    /// An MCP client has an agent's rights, even with the operator's token.
    pub(crate) fn over_mcp(self) -> Self {
        Self {
            route: Route::Mcp,
            is_visit: false,
            ..self
        }
    }

    pub(crate) fn read_only(self) -> Self {
        Self {
            is_read_only: true,
            ..self
        }
    }

    pub(crate) fn delegation(&self) -> Delegation {
        Delegation {
            mandate: self.mandate.clone(),
            projects: self.reach.projects.clone(),
        }
    }

    /// For a call that `family` makes within this one, with what was delegated to it.
    pub(crate) fn nested(&self, family: &FamilyName, delegation: Delegation) -> Self {
        Self {
            depth: self.depth + 1,
            is_read_only: self.is_read_only,
            serves_operator: self.is_awaited_by_operator(),
            ..delegation.into_authority(Route::Component(family.clone()))
        }
    }
}

impl Authority {
    pub(crate) fn mandate(&self) -> &Mandate {
        &self.mandate
    }

    pub(crate) fn actor(&self) -> &Actor {
        self.mandate.actor()
    }

    pub(crate) fn user(&self) -> Option<&UserRef> {
        self.mandate.user()
    }

    pub(crate) fn credential(&self) -> Option<&Basis> {
        self.credential.as_ref()
    }

    pub(crate) fn is_visit(&self) -> bool {
        self.is_visit
    }

    pub(crate) fn is_scope_open(&self) -> bool {
        self.is_scope_open
    }

    /// It comes from whoever holds the token or the secret, and not from their agent or a family.
    pub(crate) fn is_direct(&self) -> bool {
        matches!(
            self.route,
            Route::Http | Route::Local | Route::Mcp | Route::Hook(_)
        )
    }

    /// The operator in person, in their own place or in a user's.
    pub(crate) fn has_operators_rights(&self) -> bool {
        self.is_operator() || self.is_visit
    }

    pub(crate) fn route(&self) -> &Route {
        &self.route
    }

    pub(crate) fn projects(&self) -> &ProjectLimit {
        &self.reach.projects
    }

    pub(crate) fn own_directories(&self) -> &[PathBuf] {
        &self.own_directories
    }

    pub(crate) fn depth(&self) -> u8 {
        self.depth
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// The operator in person, and not something that acts for them.
    pub(crate) fn is_operator(&self) -> bool {
        *self.actor() == Actor::Operator && matches!(self.route, Route::Http | Route::Local)
    }

    /// The operator's own call, or one that a family makes to serve it. This gives no rights.
    pub(crate) fn is_awaited_by_operator(&self) -> bool {
        self.has_operators_rights() || self.serves_operator
    }

    /// Someone who answers for the call and makes it themselves: the operator, or a user.
    pub(crate) fn is_person(&self) -> bool {
        self.has_operators_rights() || (self.user().is_some() && self.route == Route::Http)
    }

    /// Whatever's end is this call's end.
    pub(crate) fn bases(&self) -> impl Iterator<Item = &Basis> + Clone {
        self.mandate.rests_on().iter().chain(&self.credential)
    }

    pub(crate) fn may_call(&self, action: &str) -> bool {
        self.reach.actions.admits(action)
    }

    pub(crate) fn reaches(&self, place: &Place) -> bool {
        if self.user().map(|user| &user.id) != place.user.as_ref().map(|user| &user.id) {
            return false;
        }
        if self.is_operator() {
            return true;
        }
        if !self.reach.projects.admits(place.project_path()) {
            return false;
        }
        if self.user().is_some() {
            return self.mandate.project() == place.project_path();
        }
        let is_own =
            |own: &PathBuf| *own == place.directory || place.worktree_of.as_ref() == Some(own);
        place.project.is_some() || self.own_directories.iter().any(is_own)
    }

    /// What a component is told of a caller that is neither the operator, an agent nor a family.
    pub(crate) fn client_name(&self) -> &str {
        match self.actor() {
            Actor::Operator => "mcp",
            Actor::Token(TokenRef { name, .. })
            | Actor::User(UserRef { name, .. })
            | Actor::Hook(HookRef { name, .. }) => name,
        }
    }

    /// The immediate caller, as the audit's `who` has it.
    pub(crate) fn label(&self) -> String {
        if self.has_operators_rights() {
            // A user whom the issuer has given the operator's role is named.
            return match &self.credential {
                Some(user) => format!("operator:{}", user.name),
                None => "operator".to_owned(),
            };
        }
        if let Some(family) = self.route.family() {
            return format!("component:{family}");
        }
        match &self.route {
            Route::Agent(session) => format!("agent:{session}"),
            Route::Hook(name) => format!("hook:{name}"),
            _ => format!("client:{}", self.client_name()),
        }
    }
}
