//! Keeps text from users, agents and components short and harmless.

use std::borrow::Cow;

/// At most `bytes` of the text, and a mark if that is not all.
pub(crate) fn shorten(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes)]).into()
    }
}

/// Escapes what a terminal would obey, or would reorder text by. Line breaks and tabs stay.
pub(crate) fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\t' => safe.push(character),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                safe.extend(character.escape_unicode())
            }
            _ if character.is_control() => safe.extend(character.escape_unicode()),
            _ => safe.push(character),
        }
    }
    safe
}

/// As [`printable`], on one line, so that the text cannot pose as another row or log entry.
pub(crate) fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// The items with commas between them, or `none`.
pub(crate) fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() {
        "none".to_owned()
    } else {
        items.join(", ")
    }
}

/// One word for a POSIX shell.
pub(crate) fn shell_word(text: &str) -> Cow<'_, str> {
    let plain = !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./=:".contains(c));
    if plain {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''")).into()
    }
}

/// Decodes a file as editors save it: UTF-8, or UTF-16 with a byte order mark. The mark stays.
pub(crate) fn decode(bytes: Vec<u8>) -> Result<String, &'static str> {
    let unit = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text; save it as UTF-8"),
    };
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16(&units).map_err(|_| "it is damaged UTF-16 text; save it as UTF-8")
}

/// Puts U+FFFD in place of each `\u` escape that is half a surrogate pair. JavaScript writes those
/// when a text was cut inside an emoji, and no Rust string can hold one.
pub(crate) fn repair_surrogates(json: &mut [u8]) {
    let mut at = 0;
    while let Some(offset) = json.iter().skip(at).position(|byte| *byte == b'\\') {
        at += offset;
        let length = match (code_unit(json, at), code_unit(json, at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 12,
            (Some(0xd800..=0xdfff), _) => {
                json[at + 2..at + 6].copy_from_slice(b"fffd");
                6
            }
            // Past the escaped character, which may be a backslash.
            _ => 2,
        };
        at += length;
    }
}

/// The value of the `\u` escape at that position, if one is there.
fn code_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
    u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_codes_become_text() {
        assert_eq!(
            printable("a\u{1b}[2J\r\nb\u{202e}\r"),
            "a\\u{1b}[2J\nb\\u{202e}\\u{d}"
        );
        assert_eq!(one_line("a\nb"), "a b");
    }

    #[test]
    fn shortening_keeps_whole_characters() {
        assert_eq!(shorten("héllo", 2), "h…");
        assert_eq!(shorten("hi", 2), "hi");
    }

    #[test]
    fn shell_words_are_quoted() {
        assert_eq!(shell_word("a=b"), "a=b");
        assert_eq!(shell_word("it's *"), r"'it'\''s *'");
    }

    #[test]
    fn only_half_a_surrogate_pair_is_replaced() {
        let mut json = br#""\ud83d \uD83D\uDE00 \ude00\ud83d\ud83d\ude00 \\ud83d""#.to_vec();
        repair_surrogates(&mut json);
        let text: String = serde_json::from_slice(&json).unwrap();
        assert_eq!(text, "\u{fffd} 😀 \u{fffd}\u{fffd}😀 \\ud83d");
    }
}
