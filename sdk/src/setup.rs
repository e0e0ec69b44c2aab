//! What a component wants from the operator, who is asked for it at install.

use serde::Serialize;

/// A value that [`call::config`](crate::call::config) reads. It is also an environment variable.
#[derive(Serialize)]
#[must_use]
pub struct Config {
    name: &'static str,
    description: &'static str,
    required: bool,
    default: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    range: Option<[u32; 2]>,
}

impl Config {
    /// One that may stay unset.
    pub fn new(name: &'static str, description: &'static str) -> Self {
        Self {
            name,
            description,
            required: false,
            default: None,
            range: None,
        }
    }

    /// The host refuses the family's calls until it is set.
    pub fn required(self) -> Self {
        Self {
            required: true,
            ..self
        }
    }

    /// What is read while the operator has set nothing.
    pub fn or(self, default: &'static str) -> Self {
        Self {
            default: Some(default.to_owned()),
            ..self
        }
    }
}

/// A config key that holds a whole number. The host refuses to set it to anything else.
pub struct Number {
    /// The key.
    pub name: &'static str,
    /// What the operator is told of it.
    pub description: &'static str,
    /// What is read while the operator has set nothing.
    pub default: u32,
    /// The least and the most.
    pub range: [u32; 2],
}

impl Number {
    /// For [`Family::config`](crate::Family::config).
    pub fn declared(&self) -> Config {
        Config {
            default: Some(self.default.to_string()),
            range: Some(self.range),
            ..Config::new(self.name, self.description)
        }
    }

    /// Its value now.
    pub fn get(&self) -> u32 {
        let value = crate::call::config(self.name);
        value
            .and_then(|value| value.trim().parse().ok())
            .unwrap_or(self.default)
    }
}

/// A secret that the host puts into the component's requests. The component never sees it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Secret {
    name: &'static str,
    description: &'static str,
    host: Option<&'static str>,
    required: bool,
    in_url: bool,
}

impl Secret {
    /// One that may stay unset, and whose host the operator names.
    pub fn new(name: &'static str, description: &'static str) -> Self {
        Self {
            name,
            description,
            host: None,
            required: false,
            in_url: false,
        }
    }

    /// The host that it is meant for.
    pub fn host(self, host: &'static str) -> Self {
        Self {
            host: Some(host),
            ..self
        }
    }

    /// The operator is reminded of it until it is set.
    pub fn required(self) -> Self {
        Self {
            required: true,
            ..self
        }
    }

    /// It has to go into the URL, and not only into a header.
    pub fn in_url(self) -> Self {
        Self {
            in_url: true,
            ..self
        }
    }
}
