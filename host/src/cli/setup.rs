//! Gathers a component's config values and secrets, from flags and by asking. A secret's value comes
//! from stdin, because anyone can read a command line.

use super::output::Output;
use super::prompt;
use crate::admin::secrets::{MIN_BYTES, SetSecret};
use crate::admin::settings::SetConfig;
use crate::base::failure::{Failure, Result};
use crate::base::text::shell_word;
use crate::rules::manifest::{ConfigKey, SecretKey};
use crate::rules::policy::hosts::HostPattern;

#[derive(clap::Args, Clone, Default)]
pub(super) struct Given {
    /// A config value. Repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    config: Vec<(String, String)>,
    /// A secret, whose value is the next line of stdin. The host may be left to the manifest. Repeatable
    #[arg(long, value_name = "NAME[@HOST]")]
    secret: Vec<String>,
}

pub(super) fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write it as NAME=VALUE")
}

/// The changes that set a component up.
pub(super) struct Setup {
    family: String,
    pub(super) config: Vec<SetConfig>,
    pub(super) secrets: Vec<SetSecret>,
}

impl Setup {
    pub(super) fn of_flags(family: &str, given: &Given, declared: &[SecretKey]) -> Result<Self> {
        let mut setup = Self {
            family: family.to_owned(),
            config: Vec::new(),
            secrets: Vec::new(),
        };
        for (key, value) in &given.config {
            setup.add_config(key, value.clone());
        }
        for flag in &given.secret {
            let secret = named_by(flag, declared)?;
            let value = read_secret(&question_for(&secret))?;
            setup.add_secret(secret, value);
        }
        Ok(setup)
    }

    /// Asks for each that no flag has given. An empty answer passes over it.
    pub(super) fn ask(&mut self, config: &[ConfigKey], secrets: &[SecretKey]) -> Result<()> {
        for key in config {
            if self.has_config(key) {
                continue;
            }
            let default = key.default.as_ref().map(|default| format!(" [{default}]"));
            let question = format!(
                "{} ({}){}:",
                key.name,
                key.description,
                default.unwrap_or_default()
            );
            let value = prompt::line(&question)?;
            if !value.is_empty() {
                self.add_config(&key.name, value);
            }
        }
        for secret in secrets {
            if self.has_secret(secret) || secret.host.is_none() {
                continue;
            }
            let value = prompt::hidden_line(&question_for(secret))?;
            if !value.is_empty() {
                self.add_secret(secret.clone(), checked(value)?);
            }
        }
        Ok(())
    }

    /// Names the command for each that is required and still missing.
    pub(super) fn remind(&self, output: Output, config: &[ConfigKey], secrets: &[SecretKey]) {
        let family = &self.family;
        for key in config {
            if key.required && key.default.is_none() && !self.has_config(key) {
                output.remark(&format!(
                    "It still needs {} ({}): chamberlain component config {family} {} VALUE",
                    key.name,
                    key.description,
                    shell_word(&key.name)
                ));
            }
        }
        for secret in secrets
            .iter()
            .filter(|secret| secret.required && !self.has_secret(secret))
        {
            output.remark(&format!(
                "It still needs {} ({}): chamberlain component secret {family} {} --host {}{}",
                secret.name,
                secret.description,
                shell_word(&secret.name),
                shell_word(secret.host.as_deref().unwrap_or("HOST")),
                if secret.in_url { " --in-url" } else { "" }
            ));
        }
    }

    fn has_config(&self, key: &ConfigKey) -> bool {
        self.config.iter().any(|set| set.key == key.name)
    }

    fn has_secret(&self, secret: &SecretKey) -> bool {
        self.secrets.iter().any(|set| set.secret == secret.name)
    }

    fn add_config(&mut self, key: &str, value: String) {
        self.config.push(SetConfig {
            name: self.family.clone(),
            key: key.to_owned(),
            value: Some(value),
        });
    }

    fn add_secret(&mut self, secret: SecretKey, value: String) {
        self.secrets.push(SetSecret {
            name: self.family.clone(),
            secret: secret.name,
            host: secret.host.unwrap_or_default(),
            value,
            in_url: secret.in_url,
        });
    }
}

/// The secret that `NAME` or `NAME@HOST` means. It has a host.
fn named_by(flag: &str, declared: &[SecretKey]) -> Result<SecretKey> {
    if flag.contains('=') {
        return Err(
            Failure::invalid("--secret takes NAME or NAME@HOST, and no value")
                .with_fix("give the value on stdin, since anyone can read a command line"),
        );
    }
    let (name, host) = match flag.split_once('@') {
        Some((name, host)) => (name, Some(host)),
        None => (flag, None),
    };
    let declared = declared.iter().find(|secret| secret.name == name);
    let host = host
        .or(declared.and_then(|secret| secret.host.as_deref()))
        .ok_or_else(|| {
            Failure::invalid(format!("the manifest names no host for the secret {name}"))
                .with_fix(format!("write --secret {name}@HOST"))
        })?;
    host.parse::<HostPattern>().map_err(Failure::invalid)?;
    Ok(SecretKey {
        name: name.to_owned(),
        description: declared
            .map_or("a secret", |secret| &secret.description)
            .to_owned(),
        host: Some(host.to_owned()),
        required: true,
        in_url: declared.is_some_and(|secret| secret.in_url),
    })
}

fn question_for(secret: &SecretKey) -> String {
    let host = secret.host.as_deref().unwrap_or_default();
    let how = if secret.in_url { ", also in URLs" } else { "" };
    format!(
        "{} ({}), sent only to {host}{how}:",
        secret.name, secret.description
    )
}

pub(super) fn read_secret(question: &str) -> Result<String> {
    checked(prompt::hidden_line(question)?)
}

fn checked(value: String) -> Result<String> {
    if value.len() < MIN_BYTES {
        return Err(Failure::invalid(format!(
            "give the secret's value on stdin, as one line of at least {MIN_BYTES} bytes"
        )));
    }
    Ok(value)
}
