//! Shows a result as its manifest describes.

use serde_json::Value;

use super::output::{table, time};
use crate::base::text::one_line;
use crate::rules::manifest::{Cell, View};

/// The values at a path. A list on the way gives one for each element.
pub(super) fn values_at<'a>(root: &'a Value, path: &str) -> Vec<&'a Value> {
    let steps = path.split('.').filter(|step| !step.is_empty());
    let found = steps.fold(vec![root], |values, step| {
        values
            .into_iter()
            .filter_map(|value| value.get(step))
            .flat_map(elements_or_self)
            .collect()
    });
    found.into_iter().filter(|value| !value.is_null()).collect()
}

fn elements_or_self(value: &Value) -> Vec<&Value> {
    match value.as_array() {
        Some(items) => items.iter().collect(),
        None => vec![value],
    }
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
    let shown = |value: &Value| match value.as_i64() {
        Some(at) if cell.time => time(at, zone),
        _ => plain(value),
    };
    values_at(row, &cell.path)
        .into_iter()
        .map(shown)
        .collect::<Vec<_>>()
        .join(", ")
}

/// A view that has nothing to show is left out. `with_notes` adds what a table says when it is
/// empty.
pub(super) fn render(views: &[View], result: &Value, with_notes: bool) -> String {
    views
        .iter()
        .map(|view| render_view(view, result, with_notes))
        .filter(|part| !part.trim().is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn render_view(view: &View, result: &Value, with_notes: bool) -> String {
    match view {
        View::Table {
            rows,
            columns,
            empty,
        } => {
            let rows = values_at(result, rows);
            if !rows.is_empty() {
                render_table(&rows, columns)
            } else if with_notes {
                empty.clone()
            } else {
                String::new()
            }
        }
        View::Fields { fields } => {
            let rows = fields
                .iter()
                .map(|field| vec![field.label.clone(), cell(result, field)])
                .filter(|row| !row[1].is_empty());
            table(&[], rows)
        }
        View::Text { path } => text_at(result, path),
        View::Sections {
            rows,
            heading,
            text,
        } => values_at(result, rows)
            .into_iter()
            .map(|row| render_section(row, heading, text))
            .collect::<Vec<_>>()
            .join("\n\n"),
        View::Unknown => String::new(),
    }
}

/// A column that is empty in every row is left out.
fn render_table(rows: &[&Value], columns: &[Cell]) -> String {
    let used: Vec<&Cell> = columns
        .iter()
        .filter(|column| rows.iter().any(|row| !cell(row, column).is_empty()))
        .collect();
    let header: Vec<&str> = used.iter().map(|column| column.label.as_str()).collect();
    let cells = rows.iter().map(|row| {
        used.iter()
            .map(|column| cell(row, column))
            .collect::<Vec<_>>()
    });
    table(&header, cells)
}

fn render_section(row: &Value, heading: &[Cell], text_path: &str) -> String {
    let parts: Vec<String> = heading.iter().map(|part| cell(row, part)).collect();
    let heading = one_line(&parts.join("  "));
    format!("── {heading}\n{}", text_at(row, text_path))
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
        let columns = json!([
            {"label": "ID", "path": "id"},
            {"label": "NONE", "path": "x"},
            {"label": "AT", "path": "at", "time": true, "zone": "zone"},
        ]);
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
