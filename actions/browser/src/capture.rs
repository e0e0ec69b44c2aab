//! `browser.capture`: the image goes into the project, and is attached unless it is very large.

use chamberlain_sdk::browser::{self, Area, Viewport};
use chamberlain_sdk::files::{self, Existing};
use chamberlain_sdk::{Attachment, Code, Failure, Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::frames::Document;
use crate::navigate::Device;
use crate::page::{Position, position, retry_until_ready};

const FOLDER: &str = ".openchamber/screenshots";
const MAX_SLUG: usize = 48;
const MAX_WIDTH: f64 = 4096.0;
const MAX_HEIGHT: f64 = 8192.0;
/// Providers refuse a larger image, and with it every later request of that session.
const MAX_ATTACHED_BYTES: usize = 3 << 20;
const MAX_ATTACHED_PIXELS: u32 = 8000;

/// How many file names are tried, each a millisecond later than the one before.
const MAX_ATTEMPTS: u64 = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Input {
    /// For the file's name
    #[schemars(extend("help" = "The start of the file's name. Default: page"))]
    label: Option<String>,
    /// Open this first
    #[schemars(extend("help" = "Open this address first"))]
    url: Option<String>,
    #[schemars(extend("help" = "The size of the page. Default: as it is"))]
    viewport: Option<Device>,
    /// Only this element
    #[schemars(extend("help" = "Only this element, given as a CSS selector"))]
    selector: Option<String>,
    #[serde(default)]
    #[schemars(extend("help" = "The whole page, and not only what is in view"))]
    full_page: bool,
}

#[derive(Serialize)]
pub(crate) struct Saved {
    path: String,
    hint: String,
    #[serde(flatten)]
    position: Position,
    width: u32,
    height: u32,
    /// The page or element is larger than an image may be, or a scrolling panel hides a part.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    attachments: Vec<Attachment>,
}

#[derive(Deserialize)]
struct Measured {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
    /// A scrolling panel hides a part of it.
    clipped: bool,
}

pub(crate) fn capture(input: Input) -> Result<Saved> {
    if input.full_page && input.selector.is_some() {
        return Err(Failure::invalid("give selector or fullPage, not both"));
    }
    match (&input.url, input.viewport.map(Viewport::from)) {
        (Some(url), viewport) => browser::navigate(url, viewport)?,
        (None, Some(viewport)) => browser::set_viewport(viewport)?,
        (None, None) => {}
    }
    let wanted: Option<Measured> = if input.full_page || input.selector.is_some() {
        Some(measure(input.selector.as_deref())?)
    } else {
        None
    };
    let is_clipped = wanted.as_ref().is_some_and(|area| area.clipped);
    let truncated = wanted
        .as_ref()
        .is_some_and(|area| area.clipped || area.width > MAX_WIDTH || area.height > MAX_HEIGHT);
    let area = wanted.map(|measured| Area {
        x: measured.x,
        y: measured.y,
        width: measured.width.clamp(1.0, MAX_WIDTH),
        height: measured.height.clamp(1.0, MAX_HEIGHT),
    });

    let position = position()?;
    let image = browser::screenshot(area)?;
    let (width, height) =
        size_of_png(&image).ok_or_else(|| Failure::failed("the browser returned no PNG"))?;
    let path = save(&slug(input.label.as_deref().unwrap_or_default()), &image)?;
    let mut hint = format!(
        "Saving shows the image to nobody. To show it, write ![screenshot]({path}) in your answer."
    );
    if is_clipped {
        hint += " A scrolling panel hides a part: scroll, and capture again.";
    }
    let mut attachments = Vec::new();
    if image.len() <= MAX_ATTACHED_BYTES && width.max(height) <= MAX_ATTACHED_PIXELS {
        let name = path.rsplit('/').next().unwrap_or_default();
        attachments.push(Attachment::new(name, "image/png", &image).saved_at(&path));
    }
    Ok(Saved {
        attachments,
        path,
        hint,
        position,
        width,
        height,
        truncated,
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Earlier {
    /// As browser.capture has returned it
    path: String,
    /// The session that took it. Default: look in the directory
    #[schemars(extend("namesSession" = true, "flags" = ["session"]))]
    #[expect(dead_code, reason = "the host takes the scope from it")]
    session_id: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Shown {
    attachments: [Attachment; 1],
}

/// Only captures, although the family may read every file.
pub(crate) fn show(input: Earlier) -> Result<Shown> {
    let name = input
        .path
        .strip_prefix(FOLDER)
        .and_then(|rest| rest.strip_prefix('/'));
    let Some(name) = name.filter(|name| !name.contains('/')) else {
        return Err(Failure::invalid(format!(
            "a capture's path is {FOLDER}/NAME.png"
        )));
    };
    let image = files::read(&input.path)?;
    size_of_png(&image).ok_or_else(|| Failure::invalid(format!("{name} is no PNG")))?;
    Ok(Shown {
        attachments: [Attachment::new(name, "image/png", &image)],
    })
}

fn measure(selector: Option<&str>) -> Result<Measured> {
    retry_until_ready(|| {
        let (document, arguments) = Document::of(&json!({"selector": selector}))?;
        if !document.is_page() {
            return Err(Failure::invalid(
                "a capture takes a whole frame, and no part of one; give the frame's own selector",
            ));
        }
        document.run("area", &arguments)
    })
}

/// Never overwrites a file: if the name is taken, it tries the next millisecond's.
fn save(slug: &str, image: &[u8]) -> Result<String> {
    let now = call::now();
    for time in now..now + MAX_ATTEMPTS {
        let stamp = jiff::Timestamp::from_millisecond(time as i64)
            .map_err(|error| Failure::failed(error.to_string()))?;
        let stamp = format!("{stamp:.3}")
            .trim_end_matches('Z')
            .replace([':', '.'], "-");
        let path = format!("{FOLDER}/{slug}-{stamp}.png");
        match files::write(&path, image, Existing::Keep) {
            Err(failure) if failure.code == Code::Conflict => {}
            written => return written.map(|()| path),
        }
    }
    Err(Failure::new(
        Code::Conflict,
        "every file name that was tried is taken; give another label",
    ))
}

/// A fragment of a file name, and never a path.
fn slug(label: &str) -> String {
    let words: Vec<&str> = label
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let slug: String = words
        .join("-")
        .to_ascii_lowercase()
        .chars()
        .take(MAX_SLUG)
        .collect();
    if slug.is_empty() {
        "page".to_owned()
    } else {
        slug.trim_end_matches('-').to_owned()
    }
}

/// A PNG starts with its signature and then the chunk that holds its size.
fn size_of_png(image: &[u8]) -> Option<(u32, u32)> {
    if !image.starts_with(b"\x89PNG") {
        return None;
    }
    let number = |at: usize| Some(u32::from_be_bytes(image.get(at..at + 4)?.try_into().ok()?));
    Some((number(16)?, number(20)?))
}

#[cfg(test)]
mod tests {
    use chamberlain_sdk::fake;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn two_captures_in_one_millisecond_both_stay() {
        let paths = [save("page", b"one").unwrap(), save("page", b"two").unwrap()];
        assert_eq!(
            paths,
            ["000", "001"]
                .map(|millisecond| format!("{FOLDER}/page-2030-01-01T00-00-00-{millisecond}.png"))
        );
        assert_eq!(fake::with(|host| host.files[&paths[0]].clone()), b"one");
    }

    proptest! {
        #![proptest_config(Config {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn any_label_gives_a_plain_fragment(label in "(\\PC|[./\\\\\\x00 -]){0,80}") {
            let slug = slug(&label);
            prop_assert!((1..=MAX_SLUG).contains(&slug.len()));
            prop_assert!(!slug.starts_with('-') && !slug.ends_with('-'));
            for byte in slug.bytes() {
                prop_assert!(byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
            }
        }
    }
}
