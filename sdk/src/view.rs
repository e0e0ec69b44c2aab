//! How the CLI shows a result. Paths are member names joined by dots, such as `state.nextRunAt`.

use serde::Serialize;

/// One part of what the CLI prints. A part with nothing to show prints nothing.
#[derive(Serialize)]
#[serde(tag = "view", rename_all = "lowercase")]
#[non_exhaustive]
pub enum View {
    /// A row for each element of a list.
    Table {
        /// The path of the list.
        rows: &'static str,
        /// Paths are relative to an element.
        columns: &'static [Cell],
        /// What to say when the list is empty.
        empty: &'static str,
    },
    /// A labelled line for each value.
    Fields {
        /// Absent values are left out.
        fields: &'static [Cell],
    },
    /// A text as it is.
    Text {
        /// The path of the text.
        path: &'static str,
    },
    /// For each element of a list, a heading and then a text.
    Sections {
        /// The path of the list.
        rows: &'static str,
        /// The values that make the heading.
        heading: &'static [Cell],
        /// The path of the text.
        text: &'static str,
    },
}

/// One labelled value.
#[derive(Serialize)]
pub struct Cell {
    label: &'static str,
    path: &'static str,
    time: bool,
    zone: Option<&'static str>,
}

impl Cell {
    /// The value at `path`.
    pub const fn new(label: &'static str, path: &'static str) -> Self {
        Self {
            label,
            path,
            time: false,
            zone: None,
        }
    }

    /// Epoch milliseconds, shown in the reader's zone.
    pub const fn time(label: &'static str, path: &'static str) -> Self {
        Self {
            label,
            path,
            time: true,
            zone: None,
        }
    }

    /// Epoch milliseconds, shown in the zone named at the path `zone`.
    pub const fn time_in(label: &'static str, path: &'static str, zone: &'static str) -> Self {
        Self {
            label,
            path,
            time: true,
            zone: Some(zone),
        }
    }
}
