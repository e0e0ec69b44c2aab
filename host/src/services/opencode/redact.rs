//! Takes secrets out of error texts, the only free text of OpenCode's own that is passed on.

use crate::base::text::shorten;

/// The first line, without URLs, the `known` secrets, and words that look like keys.
pub(crate) fn scrub(text: &str, known: &[&str]) -> String {
    // Later lines hold stack traces and whole config files.
    let mut line = text
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty())
        .unwrap_or_default()
        .to_owned();
    for secret in known.iter().filter(|secret| secret.len() >= 4) {
        line = line.replace(secret, "[secret]");
    }
    let line = without_urls(&line);
    let pieces = line.split_inclusive(|c| !is_key_character(c));
    let masked: String = pieces.map(mask_key).collect();
    shorten(&masked, 500).into_owned()
}

fn is_key_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_*+=".contains(c)
}

/// `piece` is a word and the separator after it.
fn mask_key(piece: &str) -> String {
    let word = piece.trim_end_matches(|c| !is_key_character(c));
    let is_id = ["ses_", "msg_", "per_", "que_"]
        .iter()
        .any(|prefix| word.starts_with(prefix));
    let looks_random = word
        .split('-')
        .any(|run| run.len() >= 20 && run.contains(|c: char| c.is_ascii_digit() || c == '*'));
    if looks_random && !is_id {
        piece.replacen(word, "[secret]", 1)
    } else {
        piece.to_owned()
    }
}

pub(crate) fn without_urls(text: &str) -> String {
    let words = text.split_inclusive(char::is_whitespace);
    words
        .map(|word| {
            if word.contains("://") {
                word.replacen(word.trim_end(), "[url]", 1)
            } else {
                word.to_owned()
            }
        })
        .collect()
}

/// For OpenCode's own output, which quotes its configuration when that is broken.
pub(super) fn scrub_output(line: &str) -> String {
    let pieces: Vec<&str> = line
        .split('"')
        .enumerate()
        .map(|(index, piece)| if index % 2 == 0 { piece } else { "…" })
        .collect();
    scrub(&pieces.join("\""), &[])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_urls_and_later_lines_go() {
        let error = "Bad key hunter22 or sk-a1b2c3d4e5f6g7h8i9j0k1l2, \
                     see https://llm.test/v1?k=1 for claude-sonnet-4-5-20250929\n at stack";
        assert_eq!(
            scrub(error, &["hunter22"]),
            "Bad key [secret] or [secret], see [url] for claude-sonnet-4-5-20250929"
        );
        assert_eq!(
            scrub_output(r#"bad config: "apiKey": "short""#),
            r#"bad config: "…": "…""#
        );
    }
}
