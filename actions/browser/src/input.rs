//! The actions that send input to the page: click, hover, type, press and scroll.

use chamberlain_sdk::browser::{self, Modifiers};
use chamberlain_sdk::{Failure, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::frames::{self, Point};
use crate::page::{Position, position, retry_until_ready};

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Aim {
    /// CSS selector
    #[schemars(extend("help" = "The element, as a CSS selector"))]
    selector: Option<String>,
    #[schemars(extend("help" = "The element, by the text that it shows"))]
    text: Option<String>,
}

impl Aim {
    fn point(&self) -> Result<Point> {
        if self.selector.is_some() == self.text.is_some() {
            return Err(Failure::invalid("give either selector or text"));
        }
        retry_until_ready(|| {
            let (document, point) = frames::search("aim", &json!(self))?;
            document.in_page(point)
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Dialogs {
    /// Accept a confirm or prompt that this opens
    #[serde(default)]
    accept_dialog: bool,
    /// Accept a prompt with this
    dialog_text: Option<String>,
}

impl Dialogs {
    fn arm(&self) -> Result<()> {
        if self.accept_dialog || self.dialog_text.is_some() {
            browser::accept_dialogs(Some(self.dialog_text.as_deref().unwrap_or_default()))?;
        }
        Ok(())
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Click {
    #[serde(flatten)]
    aim: Aim,
    #[serde(flatten)]
    dialogs: Dialogs,
}

pub(crate) fn click(input: Click) -> Result<Position> {
    // Moving the pointer can open or close a menu, which shifts what is aimed at.
    let Point { x, y } = input.aim.point()?;
    browser::hover(x, y)?;
    let Point { x, y } = input.aim.point().unwrap_or(Point { x, y });
    input.dialogs.arm()?;
    browser::click(x, y)?;
    position()
}

pub(crate) fn hover(aim: Aim) -> Result<Position> {
    let Point { x, y } = aim.point()?;
    browser::hover(x, y)?;
    position()
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Typing {
    /// CSS selector
    #[schemars(extend("help" = "The element, as a CSS selector"))]
    selector: String,
    /// May be empty
    #[schemars(extend("verbatim" = true))]
    #[schemars(extend("help" = "What it is to hold, which may be empty"))]
    value: String,
    /// Press Enter afterwards
    #[serde(default)]
    submit: bool,
    #[serde(flatten, skip_serializing)]
    dialogs: Dialogs,
}

pub(crate) fn type_into(input: Typing) -> Result<Position> {
    input.dialogs.arm()?;
    match (frames::run("focus", json!(input))?, input.value.as_str()) {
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
    #[serde(flatten)]
    dialogs: Dialogs,
}

pub(crate) fn press(input: Press) -> Result<Position> {
    let (key, held) = parse_chord(&input.key)?;
    input.dialogs.arm()?;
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
    #[schemars(extend("help" = "Where to scroll the page"))]
    direction: Option<Direction>,
    /// CSS selector
    #[schemars(extend("help" = "Scroll to this element, given as a CSS selector"))]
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
    let scrolled: Scrolled = frames::run("scroll", json!(input))?;
    Ok(Scrolled {
        position: position()?,
        ..scrolled
    })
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
