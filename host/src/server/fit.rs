//! Makes a result fit an agent's context, and stay valid JSON that says where it was cut.

use serde_json::Value;

/// Long texts give way first, down to about a paragraph. Only then do lists lose items.
const MIN_TEXT_BYTES: usize = 400;

/// True if anything was cut.
pub(super) fn shrink(value: &mut Value, max_bytes: usize) -> bool {
    let fits = |value: &Value| value.to_string().len() <= max_bytes;
    if fits(value) {
        return false;
    }
    let shorter_texts = decreasing_bounds(max_bytes, MIN_TEXT_BYTES).map(|text| (text, max_bytes));
    let shorter_lists = decreasing_bounds(max_bytes, 1).map(|items| (MIN_TEXT_BYTES, items));
    *value = shorter_texts
        .chain(shorter_lists)
        .map(|(text, items)| cut(value, text, items))
        .find(fits)
        .unwrap_or_else(|| Value::Object(Default::default()));
    true
}

/// Each bound is three quarters of the one before.
fn decreasing_bounds(from: usize, to: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(from), |bound| Some(bound * 3 / 4))
        .take_while(move |bound| *bound >= to)
}

/// Both ends stay, since the newest may be at either.
fn cut(value: &Value, text_bytes: usize, items: usize) -> Value {
    match value {
        Value::String(text) if text.len() > text_bytes => {
            let head = text.floor_char_boundary(text_bytes / 2);
            let tail = text.ceil_char_boundary(text.len() - text_bytes / 2);
            format!(
                "{}[… {} bytes cut …]{}",
                &text[..head],
                tail - head,
                &text[tail..]
            )
            .into()
        }
        Value::Array(all) => {
            let cut_item = |item: &Value| cut(item, text_bytes, items);
            if all.len() <= items {
                return all.iter().map(cut_item).collect();
            }
            let head = items.div_ceil(2);
            let tail = all.len() - items / 2;
            let mut kept: Vec<Value> = all[..head].iter().map(cut_item).collect();
            kept.push(format!("[… {} items cut …]", tail - head).into());
            kept.extend(all[tail..].iter().map(cut_item));
            Value::Array(kept)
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
        assert!(shrink(&mut value, 2000));
        assert!(value.to_string().len() <= 2000);
        let text = value["text"].as_str().unwrap();
        assert_eq!(value["id"], "ses_1");
        assert!(text.starts_with("start"));
        assert!(text.ends_with("end"));
        assert!(text.contains("bytes cut"));
    }

    #[test]
    fn a_long_list_keeps_both_ends() {
        let mut value = json!({"rows": (0..5000).collect::<Vec<_>>()});
        assert!(shrink(&mut value, 1000));
        assert!(value.to_string().len() <= 1000);
        let rows = value["rows"].as_array().unwrap();
        assert_eq!(rows[0], json!(0));
        assert_eq!(rows.last(), Some(&json!(4999)));
        assert!(!shrink(&mut value, 1000));
    }
}
