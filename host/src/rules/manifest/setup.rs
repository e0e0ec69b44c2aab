//! What a component wants from the operator before it can work.

use serde::{Deserialize, Serialize};

use super::Manifest;
use crate::base::failure::{Failure, Result};
use crate::base::text::{listed, shell_word, shorten};

#[derive(Deserialize, Serialize, schemars::JsonSchema, Clone)]
pub(crate) struct ConfigKey {
    pub(crate) name: String,
    pub(crate) description: String,
    #[serde(default)]
    pub(crate) required: bool,
    /// What the component reads while the operator has set nothing.
    pub(crate) default: Option<String>,
    /// With it, the value is a whole number from the first to the second.
    pub(crate) range: Option<[u32; 2]>,
}

impl ConfigKey {
    fn check(&self, value: &str) -> Result<()> {
        let Some([least, most]) = self.range else {
            return Ok(());
        };
        if !value
            .trim()
            .parse()
            .is_ok_and(|number: u32| (least..=most).contains(&number))
        {
            let name = &self.name;
            return Err(Failure::invalid(format!(
                "{name} must be a whole number from {least} to {most}"
            )));
        }
        Ok(())
    }
}

#[derive(Deserialize, Serialize, schemars::JsonSchema, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SecretKey {
    pub(crate) name: String,
    pub(crate) description: String,
    /// Where it is meant to go. Without it, the operator names the host.
    pub(crate) host: Option<String>,
    #[serde(default)]
    pub(crate) required: bool,
    #[serde(default)]
    pub(crate) in_url: bool,
}

/// A manifest that declares no config takes any key, and one that declares no secret any secret.
impl Manifest {
    pub(crate) fn check_config(&self, name: &str, value: &str) -> Result<()> {
        if self.secrets.iter().any(|secret| secret.name == name) {
            let command = format!(
                "chamberlain component secret {} {}",
                self.name,
                shell_word(name)
            );
            return Err(Failure::invalid(format!(
                "{name} is a secret, and config is not kept secret"
            ))
            .with_fix(format!("set it with `{command} --host HOST`")));
        }
        self.check_declared("config key", name, self.config.iter().map(|key| &key.name))?;
        let declared = self.config.iter().find(|key| key.name == name);
        declared.map_or(Ok(()), |key| key.check(value))
    }

    pub(crate) fn check_secret_name(&self, name: &str) -> Result<()> {
        self.check_declared("secret", name, self.secrets.iter().map(|key| &key.name))
    }

    fn check_declared<'a>(
        &self,
        what: &str,
        name: &str,
        declared: impl Iterator<Item = &'a String>,
    ) -> Result<()> {
        let declared: Vec<&String> = declared.collect();
        if declared.is_empty() || declared.iter().any(|known| *known == name) {
            return Ok(());
        }
        Err(Failure::invalid(format!(
            "{} has no use for the {what} {}; it declares {}",
            self.name,
            shorten(name, 60),
            listed(declared)
        )))
    }
}
