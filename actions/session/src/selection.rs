//! Chooses the model, variant and agent of a prompt.

use chamberlain_sdk::selection::Offer;
use chamberlain_sdk::settings::Preferences;
use chamberlain_sdk::{ModelRef, Result, Selection, catalog, settings};

/// The free model that OpenCode offers with no login.
const FALLBACK_MODEL: &str = "opencode/big-pickle";

/// What was asked for comes first, then what the session last used, then the defaults.
pub(crate) fn resolve(asked: Selection, last: Selection) -> Result<Selection> {
    let offer = Offer::look_up();
    offer.check(&asked)?;
    let preferences = settings::get_preferences()?;
    let defaults = catalog::defaults().unwrap_or(Selection::NONE);

    let agents = [
        last.agent,
        preferences.default_agent.clone(),
        defaults.agent,
    ];
    let agent = asked.agent.or_else(|| choose_agent(&offer, agents));
    let agent_choice: Choice = agent
        .as_deref()
        .and_then(|name| offer.agent(name))
        .map(|agent| (agent.model.clone(), agent.variant.clone()))
        .unwrap_or_default();
    let (model, variant) = match asked.model {
        Some(model) => {
            let variant = last.variant.filter(|_| last.model.as_ref() == Some(&model));
            (Some(model), variant)
        }
        None => choose_model(
            &offer,
            [
                (last.model, last.variant),
                preferred(preferences),
                agent_choice,
                (defaults.model, defaults.variant),
            ],
        ),
    };
    let offered = model.as_ref().and_then(|id| offer.model(id));
    let inherited =
        variant.filter(|variant| offered.is_none_or(|model| model.variants.contains(variant)));
    let selection = Selection {
        model,
        variant: asked.variant.or(inherited),
        agent,
    };
    // A variant that was named alone can only be checked now that its model is known.
    offer.check(&selection)?;
    Ok(selection)
}

type Choice = (Option<ModelRef>, Option<String>);

fn preferred(preferences: Preferences) -> Choice {
    let model: Option<ModelRef> = preferences
        .default_model
        .and_then(|model| model.parse().ok());
    (model, preferences.default_variant)
}

fn choose_agent(offer: &Offer, candidates: [Option<String>; 3]) -> Option<String> {
    let mut named = candidates.into_iter().flatten();
    if offer.agents.is_empty() {
        return named.next();
    }
    let visible = offer
        .agents
        .iter()
        .filter(|agent| !agent.hidden)
        .map(|agent| agent.name.clone());
    named
        .chain(["build".to_owned()])
        .chain(visible)
        .find(|name| offer.agent(name).is_some_and(|agent| agent.primary))
}

fn choose_model(offer: &Offer, candidates: [Choice; 4]) -> Choice {
    let mut named = candidates.into_iter().filter(|(model, _)| model.is_some());
    let Some(first) = offer.models.first() else {
        return named.next().unwrap_or_default();
    };
    let mut all = named.chain([(FALLBACK_MODEL.parse().ok(), None)]);
    all.find(|(model, _)| model.as_ref().is_some_and(|id| offer.model(id).is_some()))
        .unwrap_or((Some(first.id.clone()), None))
}
