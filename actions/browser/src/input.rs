//! The actions that send input to the page: click, type, press and scroll.

use chamberlain_sdk::browser::{self, Modifiers};
use chamberlain_sdk::{Failure, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::page::{self, Position, position};

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Click {
    /// CSS selector
    selector: Option<String>,
    text: Option<String>,
}

pub(crate) fn click(input: Click) -> Result<Position> {
    #[derive(Deserialize)]
    struct Point {
        x: f64,
        y: f64,
    }
    if input.selector.is_some() == input.text.is_some() {
        return Err(Failure::invalid("give either selector or text"));
    }
    let Point { x, y } = page::run("aim", json!(input))?;
    browser::click(x, y)?;
    position()
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Typing {
    /// CSS selector
    selector: String,
    /// May be empty
    #[schemars(extend("verbatim" = true))]
    value: String,
    /// Press Enter afterwards
    #[serde(default)]
    submit: bool,
}

pub(crate) fn type_into(input: Typing) -> Result<Position> {
    match (page::run("focus", json!(input))?, input.value.as_str()) {
        (false, _) => {}
        (true, "") => browser::press("Backspace", Modifiers::empty())?,
        (true, text) => browser::type_text(text)?,
    }
    if input.submit {
        browser::press("Enter", Modifiers::empty())?;
    }
    position()
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Press {
    /// Such as Enter, Escape, ArrowDown or Control+a
    key: String,
}

pub(crate) fn press(input: Press) -> Result<Position> {
    let (key, held) = parse_chord(&input.key)?;
    browser::press(key, held)?;
    position()
}

/// Splits a chord such as `Control+a` into its key and the modifiers that are held.
fn parse_chord(mut written: &str) -> Result<(&str, Modifiers)> {
    let mut held = Modifiers::empty();
    // The key itself may be a plus.
    while let Some((modifier, rest)) = written
        .split_once('+')
        .filter(|(modifier, rest)| !modifier.is_empty() && !rest.is_empty())
    {
        let named: Modifiers = match modifier.to_lowercase().as_str() {
            "alt" | "option" => Modifiers::ALT,
            "control" | "ctrl" => Modifiers::CONTROL,
            "meta" | "cmd" => Modifiers::META,
            "shift" => Modifiers::SHIFT,
            _ => {
                return Err(Failure::invalid(format!(
                    "\"{modifier}\" must be Control, Shift, Alt or Meta"
                )));
            }
        };
        held = held | named;
        written = rest;
    }
    Ok((written, held))
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Up,
    Down,
    Top,
    Bottom,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Scroll {
    direction: Option<Direction>,
    /// CSS selector
    selector: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Scrolled {
    #[serde(flatten)]
    position: Position,
    scroll_y: i64,
    max_scroll_y: i64,
}

pub(crate) fn scroll(input: Scroll) -> Result<Scrolled> {
    if input.direction.is_some() == input.selector.is_some() {
        return Err(Failure::invalid("give either direction or selector"));
    }
    page::run("scroll", json!(input))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chord_may_end_in_a_plus() {
        assert_eq!(
            parse_chord("ctrl+Shift++"),
            Ok(("+", Modifiers::CONTROL | Modifiers::SHIFT))
        );
        assert_eq!(parse_chord("+"), Ok(("+", Modifiers::empty())));
        assert!(parse_chord("Hyper+a").is_err());
    }
}
