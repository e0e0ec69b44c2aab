//! Shows what a page logged as its console would: formats filled in, and objects with their first
//! members.

use serde_json::Value;

/// `arguments` is the list of remote objects of one console call.
pub(super) fn render(arguments: &Value) -> String {
    let mut rest = arguments.as_array().into_iter().flatten();
    let Some(first) = rest.next() else {
        return String::new();
    };
    let mut parts = match first["value"].as_str() {
        Some(format) => vec![fill_in(format, &mut rest)],
        None => vec![describe(first)],
    };
    parts.extend(rest.map(describe));
    parts.join(" ")
}

fn fill_in<'a>(format: &str, values: &mut impl Iterator<Item = &'a Value>) -> String {
    let mut pieces = format.split('%');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_placeholder = piece.starts_with(['s', 'd', 'i', 'f', 'o', 'O', 'c']);
        let Some(value) = is_placeholder.then(|| values.next()).flatten() else {
            filled.extend(["%", piece]);
            continue;
        };
        // `%c` takes a style, which has no text.
        if !piece.starts_with('c') {
            filled += &describe(value);
        }
        filled += &piece[1..];
    }
    filled
}

fn describe(object: &Value) -> String {
    let preview = &object["preview"];
    let description = object["description"].as_str();
    match object["subtype"].as_str() {
        Some("array" | "typedarray") if preview.is_object() => {
            format!("[{}]", members(preview, false))
        }
        Some("map" | "set") => format!(
            "{} {{{}}}",
            description.unwrap_or_default(),
            entries(preview)
        ),
        None if preview.is_object() => format!("{{{}}}", members(preview, true)),
        _ => match (&object["value"], description) {
            (Value::String(text), _) => text.clone(),
            (_, Some(description)) => description.to_owned(),
            _ if object["type"] == "undefined" => "undefined".to_owned(),
            (value, None) => value.to_string(),
        },
    }
}

fn members(preview: &Value, with_names: bool) -> String {
    let properties = preview["properties"].as_array().into_iter().flatten();
    let shown = properties.map(|property| {
        let value = brief(&property["type"], &property["value"]);
        match property["name"].as_str() {
            Some(name) if with_names => format!("{name}: {value}"),
            _ => value,
        }
    });
    join(shown.collect(), preview)
}

fn entries(preview: &Value) -> String {
    let entries = preview["entries"].as_array().into_iter().flatten();
    let shown = entries.map(|entry| {
        let value = brief(&entry["value"]["type"], &entry["value"]["description"]);
        match entry.get("key") {
            Some(key) => format!("{} => {value}", brief(&key["type"], &key["description"])),
            None => value,
        }
    });
    join(shown.collect(), preview)
}

/// A preview has every value as text, so only its type tells which to quote.
fn brief(kind: &Value, text: &Value) -> String {
    if kind == "string" {
        return text.to_string();
    }
    text.as_str().unwrap_or_default().to_owned()
}

fn join(mut shown: Vec<String>, preview: &Value) -> String {
    if preview["overflow"] == true {
        shown.push("…".to_owned());
    }
    shown.join(", ")
}
