//! Finds an action, and says whether a caller may call it.

use super::{Catalog, Family};
use crate::base::failure::{Failure, Reason, Result};
use crate::base::names::ActionName;
use crate::base::text::{listed, shorten};
use crate::rules::manifest::{Action, Audience};
use crate::rules::policy::{Authority, Route};
use crate::rules::settings::Settings;

impl Family {
    pub(crate) fn check_caller(
        &self,
        action: &Action,
        authority: &Authority,
        settings: &Settings,
    ) -> Result<()> {
        let manifest = self.manifest();
        let name = manifest.full_name(action);
        let is_itself = authority.route().family() == Some(&manifest.name);

        if action.audience == Audience::Component && !is_itself {
            let family = &manifest.name;
            return Err(Failure::denied(format!(
                "only the component {family} itself may call {name}"
            )));
        }
        if action.audience == Audience::Operator && !authority.has_operators_rights() {
            return Err(Failure::denied(format!(
                "only the operator may call {name}"
            )));
        }
        if action.audience == Audience::Person && !authority.is_person() {
            return Err(Failure::denied(format!(
                "only a person may call {name}, and no agent, token or component"
            )));
        }
        let is_for_caller = action.audience == Audience::Person || self.is_open(action);
        if !(authority.has_operators_rights() || is_itself || is_for_caller) {
            return Err(Failure::denied(format!(
                "the operator has hidden {name} from agents"
            )));
        }
        if !authority.may_call(&name) {
            let caller = match authority.route() {
                Route::Agent(_) if !authority.mandate().reach().tools.is_all() => "this agent",
                Route::Agent(_) => "the token that this agent works for",
                _ => "this token",
            };
            return Err(Failure::denied(format!("{caller} may not call {name}")));
        }

        if let Some(setting) = manifest.missing_setting(settings) {
            let group = setting.split('.').next().unwrap_or_default();
            return Err(
                Failure::denied(format!("{name} is switched off")).with_fix(format!(
                    r#"the operator can set "{group}": {{"enabled": true}} in settings.json"#
                )),
            );
        }
        let is_through_tool = matches!(authority.route(), Route::Agent(_) | Route::Mcp);
        let switch_applies =
            is_through_tool || (manifest.is_opt_in() && action.audience == Audience::Agents);
        if switch_applies && !manifest.is_switched_on(settings) {
            let switch = manifest.switch();
            return Err(
                Failure::denied(format!("{name} is switched off")).with_fix(format!(
                    "the operator can set {switch} to true in settings.json"
                )),
            );
        }
        Ok(())
    }
}

impl Catalog {
    pub(super) fn find(
        &self,
        name: &str,
        authority: &Authority,
    ) -> Result<(ActionName, &Family, &Action)> {
        if let Some(name) = ActionName::parse(name)
            && let Some(family) = self.family(name.family())
            && let Some(action) = family.manifest().action(name.short())
        {
            return Ok((name, family, action));
        }
        Err(self.explain_missing(name, authority))
    }

    /// The actions that the caller may call now.
    pub(crate) fn callable<'a>(
        &'a self,
        authority: &'a Authority,
        settings: &'a Settings,
    ) -> impl Iterator<Item = (&'a Family, &'a Action)> {
        self.actions()
            .filter(|(family, action)| family.check_caller(action, authority, settings).is_ok())
    }

    fn explain_missing(&self, name: &str, authority: &Authority) -> Failure {
        let prefix = name.split('.').next().unwrap_or_default();
        let name = shorten(name, 80);
        if let Some(why) = self.out_of_service.get(prefix) {
            let cause = format!("{name} cannot be called: the component {prefix} {why}");
            return Failure::invalid(cause).with_reason(Reason::ComponentDisabled);
        }
        let family = self.family(prefix);
        let is_near = |other: &Family| family.is_none() || &*other.manifest().name == prefix;
        let callable = self.actions().filter(|(family, action)| {
            let is_callable = if authority.has_operators_rights() {
                action.audience != Audience::Component
            } else {
                family.is_open(action)
                    || action.audience == Audience::Person && authority.is_person()
            };
            is_near(family) && is_callable
        });
        let known = listed(callable.map(|(family, action)| family.manifest().full_name(action)));
        Failure::invalid(format!("unknown action \"{name}\"; there are {known}"))
            .with_reason(Reason::UnknownAction)
    }
}
