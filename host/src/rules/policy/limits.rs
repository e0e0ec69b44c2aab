//! How much one component may use.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::failure::{Code, Failure};

#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Debug,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Limit {
    /// All linear memories and tables of a call together
    MemoryMib,
    /// Time that a call spends running. Waiting does not count
    CpuSeconds,
    /// Time that a call lasts, unless its action declares more
    WallSeconds,
    /// A result, and the data of one host call in either direction
    DataMib,
    /// What a call writes to the log. More is dropped
    LogKib,
    /// The family's keys, values and wake-ups
    StorageMib,
    /// What a call writes to files
    WriteMib,
    /// The family's calls at once
    Calls,
}

impl Limit {
    pub(crate) fn default_value(self) -> u32 {
        match self {
            Self::MemoryMib => 128,
            Self::CpuSeconds => 5,
            Self::WallSeconds => 60,
            Self::DataMib => 8,
            Self::LogKib | Self::StorageMib => 64,
            Self::WriteMib => 32,
            // Room for a thousand waits, while 768 of the server's 2,048 stay for other families.
            Self::Calls => 1280,
        }
    }

    /// Names the limit that was hit, and the command that raises it.
    pub(crate) fn exceeded(self, code: Code, family: &str, value: u32) -> Failure {
        let command = format!("chamberlain component limit {family} {self} N");
        code.because(format!("{family} hit its limit {self} = {value}"))
            .with_fix(format!("the operator can raise it with `{command}`"))
    }

    pub(crate) fn check(self, value: u32) -> Result<(), String> {
        let most = match self {
            Self::MemoryMib | Self::WriteMib => 4096,
            Self::CpuSeconds | Self::WallSeconds => 172_800,
            Self::DataMib => 256,
            Self::LogKib | Self::StorageMib => 65_536,
            Self::Calls => 2048,
        };
        if !(1..=most).contains(&value) {
            return Err(format!(
                "the limit {self} must be from 1 to {most}, not {value}"
            ));
        }
        Ok(())
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The limits that differ from their defaults.
#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
pub(crate) struct Limits(pub(crate) BTreeMap<Limit, u32>);

impl Limits {
    pub(crate) fn get(&self, limit: Limit) -> u32 {
        self.0.get(&limit).copied().unwrap_or(limit.default_value())
    }

    pub(crate) fn bytes(&self, limit: Limit) -> usize {
        let unit_shift = if limit == Limit::LogKib { 10 } else { 20 };
        (self.get(limit) as usize) << unit_shift
    }

    pub(crate) fn overridden_by(&self, other: &Self) -> Self {
        let mut merged = self.0.clone();
        for (limit, value) in &other.0 {
            merged.insert(*limit, *value);
        }
        Self(merged)
    }
}
