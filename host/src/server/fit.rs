//! Makes a result fit an agent's context, and stay valid JSON that says where it was cut.

use serde_json::Value;

/// Long texts give way first, down to about a paragraph. Only then do lists lose items.
const SHORTEST_TEXT: usize = 400;

/// True if anything was cut.
pub(super) fn shrink(value: &mut Value, most_bytes: usize) -> bool {
    let fits = |value: &Value| value.to_string().len() <= most_bytes;
    if fits(value) {
        return false;
    }
    let halves = |from: usize, to: usize| {
        std::iter::successors(Some(from), |bound| Some(bound * 3 / 4))
            .take_while(move |bound| *bound >= to)
    };
    let bounds = halves(most_bytes, SHORTEST_TEXT)
        .map(|text| (text, most_bytes))
        .chain(halves(most_bytes, 1).map(|items| (SHORTEST_TEXT, items)));
    *value = bounds
        .map(|(text, items)| cut(value, text, items))
        .find(fits)
        .unwrap_or_else(|| Value::Object(Default::default()));
    true
}

/// Both ends stay, since the newest may be at either.
fn cut(value: &Value, text_bytes: usize, items: usize) -> Value {
    match value {
        Value::String(text) if text.len() > text_bytes => {
            let (head, tail) = (
                text.floor_char_boundary(text_bytes / 2),
                text.ceil_char_boundary(text.len() - text_bytes / 2),
            );
            format!(
                "{}[… {} bytes cut …]{}",
                &text[..head],
                tail - head,
                &text[tail..]
            )
            .into()
        }
        Value::Array(all) => {
            let (head, tail) = if all.len() > items {
                (items.div_ceil(2), all.len() - items / 2)
            } else {
                (all.len(), all.len())
            };
            let kept = |part: &[Value]| {
                part.iter()
                    .map(|item| cut(item, text_bytes, items))
                    .collect::<Vec<_>>()
            };
            [
                kept(&all[..head]),
                Vec::from_iter(
                    (tail > head).then(|| format!("[… {} items cut …]", tail - head).into()),
                ),
                kept(&all[tail..]),
            ]
            .concat()
            .into()
        }
        Value::Object(members) => members
            .iter()
            .map(|(name, member)| (name.clone(), cut(member, text_bytes, items)))
            .collect(),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_text_is_cut_and_its_neighbours_stay() {
        let mut value = json!({"id": "ses_1", "text": format!("start{}end", "é".repeat(9000))});
        assert!(shrink(&mut value, 2000) && value.to_string().len() <= 2000);
        let text = value["text"].as_str().unwrap();
        assert!(
            value["id"] == "ses_1"
                && text.starts_with("start")
                && text.ends_with("end")
                && text.contains("bytes cut")
        );
    }

    #[test]
    fn a_long_list_keeps_both_ends() {
        let mut value = json!({"rows": (0..5000).collect::<Vec<_>>()});
        assert!(shrink(&mut value, 1000) && value.to_string().len() <= 1000);
        let rows = value["rows"].as_array().unwrap();
        assert_eq!((&rows[0], rows.last().unwrap()), (&json!(0), &json!(4999)));
        assert!(!shrink(&mut value, 1000));
    }
}
