//! The fake `browser`. It records what is done to the page.

use super::next;
use crate::Result;
use crate::browser::{Area, Modifiers, PageError, Viewport};
use crate::fake::with;

fn record<T>(event: String, output: T) -> Result<T> {
    with(|host| host.page_events.push(event));
    Ok(output)
}

pub fn navigate(url: &str, _: Option<Viewport>) -> Result<()> {
    record(format!("navigate {url}"), ())
}

pub fn traverse(steps: i32) -> Result<bool> {
    record(format!("traverse {steps}"), true)
}

pub fn set_viewport(viewport: Viewport) -> Result<()> {
    record(
        format!("viewport {}x{}", viewport.width, viewport.height),
        (),
    )
}

pub fn evaluate(_: &str, _: &str) -> Result<String> {
    Ok(with(|host| next(&mut host.evaluations, "evaluations"))?.to_string())
}

pub fn evaluate_with_controls(function: &str, argument: &str) -> Result<String> {
    evaluate(function, argument)
}

pub fn evaluate_in_frame(_: &str, function: &str, argument: &str, _: bool) -> Result<String> {
    evaluate(function, argument)
}

pub fn find_frame(parent: Option<&str>, _: &str, _: &str) -> Result<String> {
    Ok(format!("{}/frame", parent.unwrap_or_default()))
}

pub fn hover(x: f64, y: f64) -> Result<()> {
    record(format!("hover {x},{y}"), ())
}

pub fn accept_dialogs(text: Option<&str>) -> Result<()> {
    record(format!("accept dialogs {}", text.is_some()), ())
}

pub fn click(x: f64, y: f64) -> Result<()> {
    record(format!("click {x},{y}"), ())
}

pub fn type_text(text: &str) -> Result<()> {
    record(format!("type {text}"), ())
}

pub fn press(key: &str, _: Modifiers) -> Result<()> {
    record(format!("press {key}"), ())
}

pub fn screenshot(_: Option<Area>) -> Result<Vec<u8>> {
    record(
        "screenshot".to_owned(),
        with(|host| host.screenshot.clone()),
    )
}

pub fn errors() -> Result<Vec<PageError>> {
    Ok(Vec::new())
}

pub fn close() -> Result<bool> {
    record("close".to_owned(), true)
}
