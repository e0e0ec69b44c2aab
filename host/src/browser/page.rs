//! One page, with cookies of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use chromiumoxide::Command;
use chromiumoxide::cdp::browser_protocol::input::{
    self, DispatchKeyEventType, DispatchMouseEventType,
};
use chromiumoxide::cdp::browser_protocol::target::{self, SessionId};
use chromiumoxide::cdp::browser_protocol::{browser, emulation, inspector, log, page};
use chromiumoxide::cdp::js_protocol::runtime;
use parking_lot::Mutex;
use serde_json::Value;
use url::Url;

use super::devtools::{self, DevTools, PATIENCE};
use super::events::{Listener, Load, Observed};
use crate::contract::browser::{Area, Modifiers, PageError, Viewport};
use crate::failure::{Code, Doing, Failure, Result};
use crate::text::shorten;

const LOADING: Duration = Duration::from_secs(30);
/// A page whose images or scripts are still coming after this is used as it is.
const SUBRESOURCES: Duration = Duration::from_secs(5);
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
    main_frame: page::FrameId,
    observed: Arc<Observed>,
    last_used: Mutex<Instant>,
}

/// Dropping it closes its pages and forgets its cookies.
struct Context {
    devtools: DevTools,
    id: browser::BrowserContextId,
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
        let private = target::CreateBrowserContextParams {
            dispose_on_detach: Some(true),
            ..Default::default()
        };
        let context = Context {
            id: devtools.call(None, private).await?.browser_context_id,
            devtools,
        };
        let (devtools, browser_context_id) = (&context.devtools, Some(context.id.clone()));
        let no_downloads =
            browser::SetDownloadBehaviorParams::new(browser::SetDownloadBehaviorBehavior::Deny);
        devtools
            .call(
                None,
                browser::SetDownloadBehaviorParams {
                    browser_context_id: browser_context_id.clone(),
                    ..no_downloads
                },
            )
            .await?;
        let blank = target::CreateTargetParams {
            browser_context_id,
            ..target::CreateTargetParams::new("about:blank")
        };
        let target_id = devtools.call(None, blank).await?.target_id;
        let main_frame = target_id.inner().clone();
        let session = devtools
            .call(
                None,
                target::AttachToTargetParams {
                    target_id,
                    flatten: Some(true),
                },
            )
            .await?
            .session_id;

        let observed = listener.observe(session.clone(), main_frame.clone());
        let page = Self {
            context,
            session,
            main_frame: main_frame.into(),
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
        self.call_within(PATIENCE, command).await
    }

    async fn call_within<C: Command>(&self, patience: Duration, command: C) -> Result<C::Response> {
        *self.last_used.lock() = Instant::now();
        let mut load = self.observed.load.subscribe();
        tokio::select! {
            answer = self.context.devtools.send(Some(&self.session), command) => answer,
            _ = load.wait_for(|load| *load == Load::Dead) => Err(devtools::gone()),
            () = tokio::time::sleep(patience) => Err(self.hung(patience)),
        }
    }

    fn hung(&self, patience: Duration) -> Failure {
        self.observed.set(Load::Dead);
        Code::Timeout.because(format!(
            "the page did not answer within {} s and was closed; open a URL to go on",
            patience.as_secs()
        ))
    }

    /// Waits for a navigation that is under way.
    async fn settle(&self) -> Result<()> {
        let mut load = self.observed.load.subscribe();
        let mut leaves = async |state, patience| {
            tokio::time::timeout(patience, load.wait_for(|load| *load != state))
                .await
                .is_ok()
        };
        if !leaves(Load::Requested, Duration::from_secs(1)).await {
            self.observed.set(Load::Idle);
        }
        if !leaves(Load::Loading, LOADING).await {
            return Err(self.hung(LOADING));
        }
        if !leaves(Load::Parsed, SUBRESOURCES).await {
            self.observed.set(Load::Idle);
        }
        Ok(())
    }

    /// Gives the page's handlers a moment to start a navigation, and waits for that.
    async fn settle_after_input(&self) -> Result<()> {
        let pause = self
            .evaluate_once(
                "() => new Promise((resolve) => setTimeout(resolve, 30))",
                Value::Null,
            )
            .await;
        // A navigation cuts the pause short, with an error.
        if self.is_alive() {
            self.settle().await
        } else {
            pause.map(drop)
        }
    }

    pub(super) async fn navigate(&self, url: &Url) -> Result<()> {
        match self
            .call_within(LOADING, page::NavigateParams::new(url.as_str()))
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

    pub(crate) async fn set_viewport(
        &self,
        Viewport {
            width,
            height,
            mobile,
        }: Viewport,
    ) -> Result<()> {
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

    pub(crate) async fn evaluate(&self, function: &str, argument: Value) -> Result<Value> {
        self.settle().await?;
        match self.evaluate_once(function, argument.clone()).await {
            // The page navigated by itself meanwhile.
            Err(failure) if failure.code == Code::Failed => {
                self.settle().await?;
                self.evaluate_once(function, argument).await
            }
            evaluated => evaluated,
        }
    }

    async fn evaluate_once(&self, function: &str, argument: Value) -> Result<Value> {
        let world = page::CreateIsolatedWorldParams {
            world_name: Some("chamberlain".into()),
            ..page::CreateIsolatedWorldParams::new(self.main_frame.clone())
        };
        let call = runtime::CallFunctionOnParams {
            execution_context_id: Some(self.call(world).await?.execution_context_id),
            arguments: Some(vec![runtime::CallArgument {
                value: Some(argument),
                ..Default::default()
            }]),
            return_by_value: Some(true),
            await_promise: Some(true),
            ..runtime::CallFunctionOnParams::new(function)
        };
        let called = self.call(call).await?;
        match called.exception_details {
            Some(thrown) => {
                let said = thrown
                    .exception
                    .and_then(|exception| exception.description)
                    .unwrap_or(thrown.text);
                Err(Failure::invalid(shorten(
                    said.lines().next().unwrap_or_default(),
                    500,
                )))
            }
            None => Ok(called.result.value.unwrap_or_default()),
        }
    }

    pub(crate) async fn click(&self, x: f64, y: f64) -> Result<()> {
        self.call(input::DispatchMouseEventParams::new(
            DispatchMouseEventType::MouseMoved,
            x,
            y,
        ))
        .await?;
        for kind in [
            DispatchMouseEventType::MousePressed,
            DispatchMouseEventType::MouseReleased,
        ] {
            let event = input::DispatchMouseEventParams::new(kind, x, y);
            self.call(input::DispatchMouseEventParams {
                button: Some(input::MouseButton::Left),
                click_count: Some(1),
                ..event
            })
            .await?;
        }
        self.settle_after_input().await
    }

    pub(crate) async fn type_text(&self, text: &str) -> Result<()> {
        self.call(input::InsertTextParams::new(text))
            .await
            .map(drop)
    }

    pub(crate) async fn press(&self, key: &str, held: Modifiers) -> Result<()> {
        let unknown = || {
            Failure::invalid(format!(
                "{:?} is no key; use one such as Enter, Tab, Escape, ArrowDown or a",
                shorten(key, 40)
            ))
        };
        let key = chromiumoxide::keys::get_key_definition(key).ok_or_else(unknown)?;
        let is_shortcut = held.intersects(Modifiers::ALT | Modifiers::CONTROL | Modifiers::META);
        let text = key
            .text
            .or((key.key.chars().count() == 1).then_some(key.key))
            .filter(|_| !is_shortcut);
        let bits = [
            (Modifiers::ALT, 1),
            (Modifiers::CONTROL, 2),
            (Modifiers::META, 4),
            (Modifiers::SHIFT, 8),
        ];
        let down = if text.is_some() {
            DispatchKeyEventType::KeyDown
        } else {
            DispatchKeyEventType::RawKeyDown
        };
        for (kind, text) in [(down, text), (DispatchKeyEventType::KeyUp, None)] {
            self.call(input::DispatchKeyEventParams {
                modifiers: Some(
                    bits.iter()
                        .filter(|(modifier, _)| held.contains(*modifier))
                        .map(|(_, bit)| bit)
                        .sum(),
                ),
                key: Some(key.key.into()),
                code: Some(key.code.into()),
                text: text.map(Into::into),
                windows_virtual_key_code: Some(key.key_code),
                ..input::DispatchKeyEventParams::new(kind)
            })
            .await?;
        }
        self.settle_after_input().await
    }

    pub(crate) async fn screenshot(&self, area: Option<Area>) -> Result<Vec<u8>> {
        if area.is_some_and(|area| {
            ![area.width, area.height]
                .iter()
                .all(|side| (1.0..=f64::from(MAX_SIDE)).contains(side))
                || area.width * area.height > 7e7
        }) {
            return Err(Failure::invalid(format!(
                "a screenshot has from 1 to {MAX_SIDE} pixels on each side, and 70 million in all"
            )));
        }
        let clip = area.map(
            |Area {
                 x,
                 y,
                 width,
                 height,
             }| page::Viewport {
                x,
                y,
                width,
                height,
                scale: 1.0,
            },
        );
        let capture = page::CaptureScreenshotParams {
            capture_beyond_viewport: Some(clip.is_some()),
            clip,
            ..Default::default()
        };
        let encoded = String::from(self.call_within(LOADING, capture).await?.data);
        base64::engine::general_purpose::STANDARD
            .decode(encoded)
            .doing("decode the screenshot")
    }

    pub(crate) fn errors(&self) -> Vec<PageError> {
        self.observed.errors.lock().iter().cloned().collect()
    }
}
