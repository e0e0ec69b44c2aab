//! Real mouse and keyboard events, which a page cannot tell from a person's.

use chromiumoxide::cdp::browser_protocol::input::{
    self, DispatchKeyEventParams, DispatchKeyEventType, DispatchMouseEventParams,
    DispatchMouseEventType,
};
use chromiumoxide::keys::get_key_definition;
use serde_json::Value;

use super::Page;
use crate::base::contract::browser::Modifiers;
use crate::base::failure::{Failure, Result};
use crate::base::text::shorten;

/// Each key takes milliseconds, so what precedes this many is put in at once, as by pasting.
const MAX_TYPED_CHARACTERS: usize = 200;

const MODIFIER_BITS: [(Modifiers, i64); 4] = [
    (Modifiers::ALT, 1),
    (Modifiers::CONTROL, 2),
    (Modifiers::META, 4),
    (Modifiers::SHIFT, 8),
];

/// Gives the page's handlers a moment to start a navigation.
const PAUSE: &str = "() => new Promise((resolve) => setTimeout(resolve, 30))";

impl Page {
    pub(crate) async fn click(&self, x: f64, y: f64) -> Result<()> {
        let event = |kind| DispatchMouseEventParams::new(kind, x, y);
        self.call(event(DispatchMouseEventType::MouseMoved)).await?;
        for kind in [
            DispatchMouseEventType::MousePressed,
            DispatchMouseEventType::MouseReleased,
        ] {
            self.call(DispatchMouseEventParams {
                button: Some(input::MouseButton::Left),
                click_count: Some(1),
                ..event(kind)
            })
            .await?;
        }
        self.settle_after_input().await
    }

    pub(crate) async fn hover(&self, x: f64, y: f64) -> Result<()> {
        self.call(DispatchMouseEventParams::new(
            DispatchMouseEventType::MouseMoved,
            x,
            y,
        ))
        .await?;
        self.settle_after_input().await
    }

    pub(crate) async fn type_text(&self, text: &str) -> Result<()> {
        let first_typed = text.char_indices().nth_back(MAX_TYPED_CHARACTERS - 1);
        let (pasted, typed) = text.split_at(first_typed.map_or(0, |(at, _)| at));
        if !pasted.is_empty() {
            self.call(input::InsertTextParams::new(pasted)).await?;
        }
        for character in typed.replace("\r\n", "\n").chars() {
            let text = character.to_string();
            // As keys, a line break would submit the form and a tab would leave the field.
            if character.is_control() {
                self.call(input::InsertTextParams::new(text)).await?;
            } else {
                self.send_key(&text, Some(&text), Modifiers::empty())
                    .await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn press(&self, name: &str, held: Modifiers) -> Result<()> {
        let Some(key) = get_key_definition(name) else {
            return Err(Failure::invalid(format!(
                "{:?} is no key; use one such as Enter, Tab, Escape, ArrowDown or a",
                shorten(name, 40)
            )));
        };
        let is_character = key.key.chars().count() == 1;
        let is_shortcut = held.intersects(Modifiers::ALT | Modifiers::CONTROL | Modifiers::META);
        let text = key.text.or(is_character.then_some(key.key));
        self.send_key(key.key, text.filter(|_| !is_shortcut), held)
            .await?;
        self.settle_after_input().await
    }

    /// A key goes down, enters `text` if there is any, and comes up.
    async fn send_key(&self, key: &str, text: Option<&str>, held: Modifiers) -> Result<()> {
        // A character that a US keyboard lacks has no code.
        let definition = get_key_definition(key);
        let bits = MODIFIER_BITS
            .iter()
            .filter(|(modifier, _)| held.contains(*modifier));
        let up = DispatchKeyEventParams {
            modifiers: Some(bits.map(|(_, bit)| bit).sum()),
            key: Some(key.into()),
            code: definition.map(|definition| definition.code.into()),
            windows_virtual_key_code: definition.map(|definition| definition.key_code),
            ..DispatchKeyEventParams::new(DispatchKeyEventType::KeyUp)
        };
        let kind = if text.is_some() {
            DispatchKeyEventType::KeyDown
        } else {
            DispatchKeyEventType::RawKeyDown
        };
        let down = DispatchKeyEventParams {
            r#type: kind,
            text: text.map(Into::into),
            ..up.clone()
        };
        self.call(down).await?;
        self.call(up).await.map(drop)
    }

    async fn settle_after_input(&self) -> Result<()> {
        let pause = self
            .evaluate_now(&self.top_frame(), PAUSE, Value::Null)
            .await;
        // A navigation cuts the pause short, with an error.
        if self.is_alive() {
            self.settle().await
        } else {
            pause.map(drop)
        }
    }
}
