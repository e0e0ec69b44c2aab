//! How a manifest wants a result shown. Paths are member names joined by dots.

use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize, Clone)]
#[serde(tag = "view", rename_all = "lowercase")]
pub(crate) enum View {
    Table {
        rows: String,
        columns: Vec<Cell>,
        #[serde(default)]
        empty: String,
    },
    Fields {
        fields: Vec<Cell>,
    },
    Text {
        path: String,
    },
    Sections {
        rows: String,
        heading: Vec<Cell>,
        text: String,
    },
    /// From a later version of the format.
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize, Serialize, Clone)]
pub(crate) struct Cell {
    pub(crate) label: String,
    pub(crate) path: String,
    /// The value is epoch milliseconds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) time: bool,
    /// The path of the time's zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) zone: Option<String>,
}
