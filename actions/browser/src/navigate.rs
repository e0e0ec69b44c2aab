//! The actions on the page as a whole: open, back, forward, resize and close.

use chamberlain_sdk::browser::{self, Viewport};
use chamberlain_sdk::{Code, Failure, NoInput, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::page::{Position, position};

#[derive(Deserialize, JsonSchema, Clone, Copy)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Device {
    Mobile,
    Tablet,
    Desktop,
    Fill,
}

impl From<Device> for Viewport {
    fn from(device: Device) -> Self {
        let (width, height, mobile) = match device {
            Device::Mobile => (390, 844, true),
            Device::Tablet => (768, 1024, true),
            Device::Desktop => (1440, 900, false),
            // There is no window to fill, so it is the size that a new page has.
            Device::Fill => (1280, 800, false),
        };
        Self {
            width,
            height,
            mobile,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Open {
    /// Absolute http or https
    #[schemars(extend("help" = "The address, with http or https"))]
    url: String,
    #[schemars(extend("help" = "The size of the page. Default: as it is"))]
    viewport: Option<Device>,
}

pub(crate) fn open(input: Open) -> Result<Position> {
    browser::navigate(&input.url, input.viewport.map(Viewport::from))?;
    position()
}

pub(crate) fn back(_: NoInput) -> Result<Position> {
    traverse(-1, "earlier")
}

pub(crate) fn forward(_: NoInput) -> Result<Position> {
    traverse(1, "later")
}

fn traverse(steps: i32, which: &str) -> Result<Position> {
    if !browser::traverse(steps)? {
        return Err(Failure::new(
            Code::Conflict,
            format!("the history has no {which} page"),
        ));
    }
    position()
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Resize {
    #[schemars(extend("help" = "The size of the page"))]
    viewport: Device,
}

pub(crate) fn resize(input: Resize) -> Result<Position> {
    browser::set_viewport(input.viewport.into())?;
    position()
}

#[derive(Serialize)]
pub(crate) struct Closed {
    closed: bool,
}

pub(crate) fn close(_: NoInput) -> Result<Closed> {
    Ok(Closed {
        closed: browser::close()?,
    })
}
