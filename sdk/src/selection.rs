//! Checks a model, agent and variant that a caller named. OpenCode itself accepts any.

use std::fmt;
use std::str::FromStr;

use crate::catalog::{Agent, Model};
use crate::{Failure, ModelRef, Result, Selection, catalog};

impl FromStr for ModelRef {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/') {
            Some((provider, model)) if !provider.is_empty() && !model.is_empty() => Ok(Self {
                provider: provider.to_owned(),
                model: model.to_owned(),
            }),
            _ => Err(Failure::invalid(format!(
                "model \"{text}\" must be written as provider/model"
            ))),
        }
    }
}

impl fmt::Display for ModelRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.provider, self.model)
    }
}

/// The models and agents of the scope's directory. An empty list means that they are not known.
pub struct Offer {
    /// The enabled models.
    pub models: Vec<Model>,
    /// The agents.
    pub agents: Vec<Agent>,
}

impl Offer {
    /// Looks both lists up. A lookup that fails gives an empty list, which rejects nothing.
    pub fn look_up() -> Self {
        Self {
            models: catalog::models().unwrap_or_default(),
            agents: catalog::agents().unwrap_or_default(),
        }
    }

    /// The listed model with that id.
    pub fn model(&self, id: &ModelRef) -> Option<&Model> {
        self.models.iter().find(|model| model.id == *id)
    }

    /// The listed agent with that name.
    pub fn agent(&self, name: &str) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.name == name)
    }

    /// Checks each part that `selection` names.
    ///
    /// # Errors
    /// `invalid-input`, naming the part and what would be right.
    pub fn check(&self, selection: &Selection) -> Result<()> {
        if let Some(name) = &selection.agent {
            self.check_agent(name)?;
        }
        let Some(id) = &selection.model else {
            return Ok(());
        };
        if self.models.is_empty() {
            return Ok(());
        }
        let Some(model) = self.model(id) else {
            return Err(Failure::invalid(format!(
                "OpenCode offers no model \"{id}\" here; models.search lists those that it does"
            )));
        };
        if let Some(variant) = &selection.variant
            && !model.variants.contains(variant)
        {
            let known = if model.variants.is_empty() {
                "none".to_owned()
            } else {
                model.variants.join(", ")
            };
            return Err(Failure::invalid(format!(
                "{id} has no variant \"{variant}\"; it has {known}"
            )));
        }
        Ok(())
    }

    fn check_agent(&self, name: &str) -> Result<()> {
        let problem = match self.agent(name) {
            Some(agent) if !agent.primary => "is a subagent",
            None if !self.agents.is_empty() => "is unknown",
            _ => return Ok(()),
        };
        let usable = self
            .agents
            .iter()
            .filter(|agent| agent.primary && !agent.hidden);
        let names: Vec<&str> = usable.map(|agent| agent.name.as_str()).collect();
        Err(Failure::invalid(format!(
            "agent \"{name}\" {problem}; use one of {}",
            names.join(", ")
        )))
    }
}

impl Selection {
    /// Names nothing.
    pub const NONE: Self = Self {
        model: None,
        variant: None,
        agent: None,
    };
}
