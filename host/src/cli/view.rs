//! Shows a result as its manifest describes.

use serde_json::Value;

use super::output::{table, time};
use crate::manifest::{Cell, View};
use crate::text::one_line;

/// The values at a path. A list on the way gives one for each element.
pub(super) fn values_at<'a>(root: &'a Value, path: &str) -> Vec<&'a Value> {
    let spread = |value: &'a Value| {
        value
            .as_array()
            .map_or(vec![value], |items| items.iter().collect())
    };
    let steps = path.split('.').filter(|step| !step.is_empty());
    let found = steps.fold(vec![root], |values, step| {
        values
            .into_iter()
            .filter_map(|value| value.get(step))
            .flat_map(spread)
            .collect()
    });
    found.into_iter().filter(|value| !value.is_null()).collect()
}

pub(super) fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

fn cell(row: &Value, cell: &Cell) -> String {
    let zone = cell
        .zone
        .as_ref()
        .and_then(|path| values_at(row, path).first()?.as_str());
    let shown = |value: &Value| {
        value
            .as_i64()
            .filter(|_| cell.time)
            .map_or_else(|| plain(value), |at| time(at, zone))
    };
    values_at(row, &cell.path)
        .into_iter()
        .map(shown)
        .collect::<Vec<_>>()
        .join(", ")
}

/// A view that has nothing to show is left out. `with_notes` adds what a table says when it is empty.
pub(super) fn render(views: &[View], result: &Value, with_notes: bool) -> String {
    let parts = views.iter().map(|view| match view {
        View::Table {
            rows,
            columns,
            empty,
        } => match values_at(result, rows) {
            rows if rows.is_empty() => {
                empty
                    .clone()
                    .split_off(if with_notes { 0 } else { empty.len() })
            }
            rows => {
                let used: Vec<&Cell> = columns
                    .iter()
                    .filter(|column| rows.iter().any(|row| !cell(row, column).is_empty()))
                    .collect();
                let header: Vec<&str> = used.iter().map(|column| column.label.as_str()).collect();
                table(
                    &header,
                    rows.iter()
                        .map(|row| used.iter().map(|column| cell(row, column)).collect()),
                )
            }
        },
        View::Fields { fields } => table(
            &[],
            fields
                .iter()
                .map(|field| vec![field.label.clone(), cell(result, field)])
                .filter(|row| !row[1].is_empty()),
        ),
        View::Text { path } => text_at(result, path),
        View::Sections {
            rows,
            heading,
            text,
        } => {
            let heading = |row: &Value| {
                one_line(
                    &heading
                        .iter()
                        .map(|part| cell(row, part))
                        .collect::<Vec<_>>()
                        .join("  "),
                )
            };
            values_at(result, rows)
                .into_iter()
                .map(|row| format!("── {}\n{}", heading(row), text_at(row, text)))
                .collect::<Vec<_>>()
                .join("\n\n")
        }
        View::Unknown => String::new(),
    });
    parts
        .filter(|part| !part.trim().is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

pub(super) fn text_at(root: &Value, path: &str) -> String {
    values_at(root, path)
        .into_iter()
        .map(plain)
        .collect::<Vec<_>>()
        .join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_table_drops_empty_columns_and_shows_times_in_their_zone() {
        let columns = json!([{"label": "ID", "path": "id"}, {"label": "NONE", "path": "x"}, {"label": "AT", "path": "at", "time": true, "zone": "zone"}]);
        let views: Vec<View> =
            serde_json::from_value(json!([{"view": "table", "rows": "rows", "columns": columns}]))
                .unwrap();
        let shown = render(
            &views,
            &json!({"rows": [{"id": "a\nb", "at": 0, "zone": "+09:00"}]}),
            true,
        );
        assert_eq!(shown, "ID   AT\na b  1970-01-01 09:00:00 +09");
    }
}
