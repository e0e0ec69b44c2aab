//! One page, with cookies of its own. A page that hangs is closed, so no call waits for it twice.

mod frames;
mod input;
mod script;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use chromiumoxide::Command;
use chromiumoxide::cdp::browser_protocol::target::{self, SessionId};
use chromiumoxide::cdp::browser_protocol::{browser, emulation, inspector, log, page};
use chromiumoxide::cdp::js_protocol::runtime;
use parking_lot::Mutex;
use url::Url;

use self::frames::Frame;
pub(crate) use self::script::Script;
use super::devtools::{self, COMMAND_TIMEOUT, DevTools};
use super::events::{AcceptingDialogs, Listener, Load, Observed};
use crate::base::contract::browser::{Area, PageError, Viewport};
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::text::shorten;

const LOAD_TIMEOUT: Duration = Duration::from_secs(30);
/// A page whose images or scripts are still coming after this is used as it is.
const SUBRESOURCE_TIMEOUT: Duration = Duration::from_secs(5);
/// Chromium's largest texture.
const MAX_SIDE: u32 = 16_384;
const FIRST_VIEWPORT: Viewport = Viewport {
    width: 1280,
    height: 800,
    mobile: false,
};

pub(crate) struct Page {
    context: Context,
    session: SessionId,
    main_frame: String,
    /// The frames that scripts have found, by id. No other can be named.
    frames: Mutex<HashMap<String, Frame>>,
    observed: Arc<Observed>,
    last_used: Mutex<Instant>,
}

/// Dropping it closes its pages and forgets its cookies.
struct Context {
    devtools: DevTools,
    id: browser::BrowserContextId,
}

impl Context {
    /// Its pages cannot download.
    async fn create(devtools: DevTools) -> Result<Self> {
        let private = target::CreateBrowserContextParams {
            dispose_on_detach: Some(true),
            ..Default::default()
        };
        let id = devtools.call(None, private).await?.browser_context_id;
        let context = Self { devtools, id };
        let no_downloads = browser::SetDownloadBehaviorParams {
            browser_context_id: Some(context.id.clone()),
            ..browser::SetDownloadBehaviorParams::new(browser::SetDownloadBehaviorBehavior::Deny)
        };
        context.devtools.call(None, no_downloads).await?;
        Ok(context)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.devtools.tell(
            None,
            target::DisposeBrowserContextParams::new(self.id.clone()),
        );
    }
}

impl Page {
    pub(super) async fn create(devtools: DevTools, listener: &Listener) -> Result<Self> {
        let context = Context::create(devtools).await?;
        let blank = target::CreateTargetParams {
            browser_context_id: Some(context.id.clone()),
            ..target::CreateTargetParams::new("about:blank")
        };
        let target_id = context.devtools.call(None, blank).await?.target_id;
        let main_frame = target_id.inner().clone();
        let attach = target::AttachToTargetParams {
            target_id,
            flatten: Some(true),
        };
        let session = context.devtools.call(None, attach).await?.session_id;

        let observed = listener.observe(session.clone(), main_frame.clone());
        let page = Self {
            context,
            session,
            main_frame,
            frames: Mutex::default(),
            observed,
            last_used: Mutex::new(Instant::now()),
        };
        tokio::try_join!(
            page.call(page::EnableParams::default()),
            page.call(runtime::EnableParams::default()),
            page.call(log::EnableParams::default()),
            page.call(inspector::EnableParams::default()),
            page.call(emulation::SetFocusEmulationEnabledParams::new(true)),
            page.set_viewport(FIRST_VIEWPORT),
        )?;
        Ok(page)
    }

    pub(super) fn is_alive(&self) -> bool {
        self.context.devtools.is_open() && *self.observed.load.borrow() != Load::Dead
    }

    pub(super) fn last_used(&self) -> Instant {
        *self.last_used.lock()
    }

    pub(super) fn idle_for(&self) -> Duration {
        self.last_used().elapsed()
    }

    async fn call<C: Command>(&self, command: C) -> Result<C::Response> {
        self.call_within(COMMAND_TIMEOUT, command).await
    }

    async fn call_within<C: Command>(&self, timeout: Duration, command: C) -> Result<C::Response> {
        let answer = self.context.devtools.send(Some(&self.session), command);
        self.await_answer(timeout, answer).await
    }

    async fn await_answer<T>(
        &self,
        timeout: Duration,
        answer: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        *self.last_used.lock() = Instant::now();
        let mut load = self.observed.load.subscribe();
        tokio::select! {
            answer = answer => answer,
            _ = load.wait_for(|load| *load == Load::Dead) => Err(devtools::gone()),
            () = tokio::time::sleep(timeout) => Err(self.hung(timeout)),
        }
    }

    fn hung(&self, timeout: Duration) -> Failure {
        self.observed.set(Load::Dead);
        Code::Timeout.because(format!(
            "the page did not answer within {} s and was closed; open a URL to go on",
            timeout.as_secs()
        ))
    }

    /// Waits for a navigation that is under way.
    async fn settle(&self) -> Result<()> {
        let mut load = self.observed.load.subscribe();
        let mut leaves = async |state, timeout| {
            tokio::time::timeout(timeout, load.wait_for(|load| *load != state))
                .await
                .is_ok()
        };
        if !leaves(Load::Requested, Duration::from_secs(1)).await {
            self.observed.set(Load::Idle);
        }
        if !leaves(Load::Loading, LOAD_TIMEOUT).await {
            return Err(self.hung(LOAD_TIMEOUT));
        }
        if !leaves(Load::Parsed, SUBRESOURCE_TIMEOUT).await {
            self.observed.set(Load::Idle);
        }
        Ok(())
    }

    pub(super) async fn navigate(&self, url: &Url) -> Result<()> {
        match self
            .call_within(LOAD_TIMEOUT, page::NavigateParams::new(url.as_str()))
            .await?
            .error_text
            .as_deref()
        {
            // The browser shows its own page for an error status with an empty body.
            None | Some("" | "net::ERR_HTTP_RESPONSE_CODE_FAILURE") => self.settle().await,
            Some("net::ERR_BLOCKED_BY_CLIENT") => Err(Failure::denied(format!(
                "{url} redirects to an address that is closed"
            ))),
            Some(error) => Err(Failure::failed(format!(
                "{} did not load: {error}",
                shorten(url.as_str(), 200)
            ))),
        }
    }

    pub(crate) async fn traverse(&self, steps: i32) -> Result<bool> {
        let history = self
            .call(page::GetNavigationHistoryParams::default())
            .await?;
        let entry = usize::try_from(history.current_index + i64::from(steps))
            .ok()
            .and_then(|index| history.entries.get(index));
        let Some(entry) = entry.filter(|entry| entry.url.starts_with("http")) else {
            return Ok(false);
        };
        self.observed.set(Load::Requested);
        self.call(page::NavigateToHistoryEntryParams::new(entry.id))
            .await?;
        self.settle().await.map(|()| true)
    }

    pub(crate) async fn set_viewport(&self, viewport: Viewport) -> Result<()> {
        let Viewport {
            width,
            height,
            mobile,
        } = viewport;
        if ![width, height]
            .iter()
            .all(|side| (1..=MAX_SIDE / 4).contains(side))
        {
            return Err(Failure::invalid(format!(
                "each side of the viewport must be from 1 to {} pixels",
                MAX_SIDE / 4
            )));
        }
        self.call(emulation::SetDeviceMetricsOverrideParams::new(
            width, height, 1.0, mobile,
        ))
        .await
        .map(drop)
    }

    pub(crate) async fn screenshot(&self, area: Option<Area>) -> Result<Vec<u8>> {
        if area.is_some_and(|area| !fits_an_image(area)) {
            return Err(Failure::invalid(format!(
                "a screenshot has from 1 to {MAX_SIDE} pixels on each side, and 70 million in all"
            )));
        }
        let clip = area.map(|area| page::Viewport {
            x: area.x,
            y: area.y,
            width: area.width,
            height: area.height,
            scale: 1.0,
        });
        let capture = page::CaptureScreenshotParams {
            capture_beyond_viewport: Some(clip.is_some()),
            clip,
            ..Default::default()
        };
        let encoded = String::from(self.call_within(LOAD_TIMEOUT, capture).await?.data);
        base64::engine::general_purpose::STANDARD
            .decode(encoded)
            .doing("decode the screenshot")
    }

    pub(crate) fn accept_dialogs(&self, answer: String) -> AcceptingDialogs {
        AcceptingDialogs::new(self.observed.clone(), answer)
    }

    pub(crate) fn errors(&self) -> Vec<PageError> {
        self.observed.errors.lock().iter().cloned().collect()
    }
}

fn fits_an_image(area: Area) -> bool {
    let sides = 1.0..=f64::from(MAX_SIDE);
    sides.contains(&area.width) && sides.contains(&area.height) && area.width * area.height <= 7e7
}
