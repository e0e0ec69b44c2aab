//! Images and files in a result. They are its member `attachments`, where the action `attaches`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::Value;

use crate::base::failure::{Failure, Result};
use crate::base::text::{one_line, shorten};

const MEMBER: &str = "attachments";
const MAX_ATTACHMENTS: usize = 16;
const MAX_TEXT_BYTES: usize = 200;

/// Those that models take.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Attachment {
    /// A file's name, and never a path.
    pub(crate) name: String,
    pub(crate) media_type: String,
    /// In base64.
    pub(crate) data: String,
    #[serde(skip)]
    index: usize,
}

impl Attachment {
    /// What it has left behind in the result that it was taken from.
    pub(crate) fn description_in<'a>(&self, result: &'a mut Value) -> &'a mut Value {
        &mut result[MEMBER][self.index]
    }

    pub(crate) fn is_image(&self) -> bool {
        IMAGE_TYPES.contains(&self.media_type.as_str())
    }

    pub(crate) fn bytes(&self) -> Result<Vec<u8>> {
        STANDARD
            .decode(&self.data)
            .map_err(|_| Failure::failed(format!("the data of {} is not base64", self.name)))
    }

    fn check(&self) -> Result<usize> {
        if !is_file_name(&self.name) {
            return Err(Failure::failed(format!(
                "{:?} is no plain file name",
                shorten(&self.name, 60)
            )));
        }
        if !is_media_type(&self.media_type) {
            return Err(Failure::failed(format!(
                "the mediaType of {} must be one such as image/png",
                self.name
            )));
        }
        Ok(self.bytes()?.len())
    }
}

fn is_file_name(name: &str) -> bool {
    (1..=MAX_TEXT_BYTES).contains(&name.len())
        && one_line(name) == name
        && !name.starts_with(['.', '-'])
        && !name.contains(['/', '\\'])
}

fn is_media_type(text: &str) -> bool {
    let is_word = |part: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "+-._".contains(c);
        !part.is_empty() && part.chars().all(is_allowed)
    };
    let parts = text.split_once('/');
    text.len() <= MAX_TEXT_BYTES && parts.is_some_and(|(kind, form)| is_word(kind) && is_word(form))
}

/// Takes the attachments out of a result. Each leaves its description behind, with its `size`.
pub(crate) fn take(result: &mut Value) -> Result<Vec<Attachment>> {
    take_where(result, |entry| {
        !is_saved(entry) || entry.get("data").is_some()
    })
}

/// Leaves only their descriptions of those that are in the project too.
pub(crate) fn drop_saved(result: &mut Value) -> Result<()> {
    take_where(result, |entry| {
        is_saved(entry) && entry.get("data").is_some()
    })
    .map(drop)
}

/// Its `path` says where below the scope's root the component has saved it too.
fn is_saved(entry: &Value) -> bool {
    entry["path"].is_string()
}

fn take_where(result: &mut Value, is_wanted: fn(&Value) -> bool) -> Result<Vec<Attachment>> {
    let entries = match result.get_mut(MEMBER) {
        None | Some(Value::Null) => return Ok(Vec::new()),
        Some(Value::Array(entries)) if entries.len() <= MAX_ATTACHMENTS => entries,
        Some(_) => {
            return Err(Failure::failed(format!(
                "{MEMBER} must be a list of at most {MAX_ATTACHMENTS}"
            )));
        }
    };
    let wanted = entries
        .iter_mut()
        .enumerate()
        .filter(|(_, entry)| is_wanted(entry));
    wanted
        .map(|(index, entry)| take_one(index, entry))
        .collect()
}

fn take_one(index: usize, entry: &mut Value) -> Result<Attachment> {
    let attachment = Attachment::deserialize(&*entry).ok();
    let (Some(attachment), Some(members)) = (attachment, entry.as_object_mut()) else {
        return Err(Failure::failed(
            "an attachment must be an object with the texts name, mediaType and data",
        ));
    };
    members.shift_remove("data");
    members.insert("size".to_owned(), attachment.check()?.into());
    Ok(Attachment {
        index,
        ..attachment
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn result(name: &str, media_type: &str, data: &str) -> Value {
        json!({"attachments": [{"name": name, "mediaType": media_type, "data": data}]})
    }

    #[test]
    fn an_attachment_leaves_its_description_behind() {
        let mut result = result("a b.txt", "text/plain", "aGk=");
        assert_eq!(take(&mut result).unwrap()[0].bytes().unwrap(), b"hi");
        let left = json!([{"name": "a b.txt", "mediaType": "text/plain", "size": 2}]);
        assert_eq!(result["attachments"], left);
    }

    #[test]
    fn one_that_could_be_more_than_a_file_is_refused() {
        for name in ["", "../a", "a/b", ".bashrc", "-rf", "a\u{1b}[2J"] {
            assert!(take(&mut result(name, "text/plain", "")).is_err(), "{name}");
        }
        assert!(take(&mut result("a", "text/plain;base64,x", "")).is_err());
        assert!(take(&mut result("a", "text/plain", "not base64")).is_err());
        assert!(take(&mut json!({"attachments": [["a", "a/b", ""]]})).is_err());
    }
}
