//! A real Chromium, started on first use, with one private page for each caller.

mod address_policy;
mod console;
mod devtools;
mod events;
mod launch;
mod page;
mod remote;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use chromiumoxide::cdp::browser_protocol::{fetch, target};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use self::address_policy::AddressPolicy;
use self::devtools::DevTools;
pub(crate) use self::events::AcceptingDialogs;
use self::events::Listener;
pub(crate) use self::launch::find;
pub(crate) use self::page::{Page, Script};
use crate::base::contract::browser::Viewport;
use crate::base::failure::{Code, Doing, Reason, Result};
use crate::base::metrics;
use crate::rules::policy::UserRef;
use crate::rules::settings::{Settings, SettingsFile};
use crate::services::guard::Guarded;
use crate::services::http::OwnPorts;
use crate::services::proxy::{Audience, Proxy};

/// At the cap, a page that has been left alone this long makes room for a new one.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// The operator's, and one for all users, whose every connection goes through the proxy.
pub(crate) struct Browsers {
    operators: Browser,
    users: Browser,
}

impl Browsers {
    pub(crate) fn new(settings: &Arc<SettingsFile>, own_ports: &Arc<OwnPorts>) -> Self {
        let browser = |proxy| Browser {
            addresses: Arc::new(AddressPolicy {
                settings: settings.clone(),
                own_ports: own_ports.clone(),
                proxy,
            }),
            running: Arc::default(),
        };
        let proxy = Proxy::new(Audience::Pages, settings.clone(), own_ports.clone());
        Self {
            operators: browser(None),
            users: browser(Some(proxy)),
        }
    }

    pub(crate) fn of(&self, user: Option<&UserRef>) -> &Browser {
        if user.is_some() {
            &self.users
        } else {
            &self.operators
        }
    }

    pub(crate) async fn stop(&self) {
        tokio::join!(self.operators.stop(), self.users.stop());
    }
}

/// Each has one page at most.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct PageOwner {
    pub(crate) user_id: Option<String>,
    pub(crate) family: String,
    /// An agent's session, else what tells one caller from another.
    pub(crate) caller: String,
}

pub(crate) struct Browser {
    addresses: Arc<AddressPolicy>,
    running: Arc<tokio::sync::Mutex<Option<Running>>>,
}

/// Dropping it ends the browser.
struct Running {
    devtools: DevTools,
    listener: Arc<Listener>,
    pages: HashMap<PageOwner, Arc<Page>>,
    process: Option<Guarded>,
    _sweeper: AbortOnDropHandle<()>,
    _proxy: Option<AbortOnDropHandle<()>>,
}

impl Running {
    /// Sees that fewer than `most` pages have an owner that counts.
    fn make_room(&mut self, most: usize, counts: impl Fn(&PageOwner) -> bool) -> Result<()> {
        let counted = self.pages.iter().filter(|(owner, _)| counts(owner));
        if counted.clone().count() < most {
            return Ok(());
        }
        let oldest = counted
            .max_by_key(|(_, page)| page.idle_for())
            .filter(|(_, page)| page.idle_for() > ABANDONED_AFTER);
        let Some((oldest, _)) = oldest else {
            metrics::server_limit_hit("browser.maxPages");
            return Err(Code::Busy.because(format!(
                "all {most} browser pages are in use; \
                 close one, try again in a minute, or raise browser.maxPages"
            )));
        };
        self.pages.remove(&oldest.clone());
        Ok(())
    }
}

pub(crate) fn is_available(settings: &Settings) -> bool {
    settings.browser.devtools_url.is_some() || find(&settings.browser).is_ok()
}

impl Browser {
    /// The owner's page, if it has a living one.
    pub(crate) async fn page(&self, owner: &PageOwner) -> Result<Arc<Page>> {
        let running = self.running.lock().await;
        if let Some(page) = running
            .as_ref()
            .and_then(|running| running.pages.get(owner))
            .filter(|page| page.is_alive())
        {
            return Ok(page.clone());
        }
        let settings = self.addresses.settings.current();
        if settings.browser.devtools_url.is_none() {
            find(&settings.browser)?;
        }
        Err(Code::Conflict.because(
            "no page is open; open a URL first. \
            A page closes when it is left idle, hangs or crashes",
        ))
    }

    /// Loads the URL in the owner's page, which is made if need be.
    pub(crate) async fn open(
        &self,
        owner: &PageOwner,
        url: &str,
        viewport: Option<Viewport>,
    ) -> Result<()> {
        let url = self.addresses.check_address(url).await?;
        let attempt = async || {
            let page = self.page_or_new(owner).await?;
            if let Some(viewport) = viewport {
                page.set_viewport(viewport).await?;
            }
            page.navigate(&url).await
        };
        match attempt().await {
            // The browser or the page had died unnoticed. It is replaced now.
            Err(failure) if failure.reason() == Some(Reason::BrowserGone) => attempt().await,
            opened => opened,
        }
    }

    async fn page_or_new(&self, owner: &PageOwner) -> Result<Arc<Page>> {
        let mut slot = self.running.lock().await;
        let running = match slot.take().filter(|running| running.devtools.is_open()) {
            Some(running) => slot.insert(running),
            None => slot.insert(self.start().await?),
        };
        running.pages.retain(|_, page| page.is_alive());
        if let Some(page) = running.pages.get(owner) {
            return Ok(page.clone());
        }
        let most = self.addresses.settings.current().browser.max_pages;
        if owner.user_id.is_some() {
            // So that one user cannot take them all.
            running.make_room(most.div_ceil(2), |other| other.user_id == owner.user_id)?;
        }
        running.make_room(most, |_| true)?;
        let page = Arc::new(Page::create(running.devtools.clone(), &running.listener).await?);
        running.pages.insert(owner.clone(), page.clone());
        Ok(page)
    }

    async fn start(&self) -> Result<Running> {
        let settings = self.addresses.settings.current();
        let (proxy_address, proxy) = match &self.addresses.proxy {
            Some(proxy) => {
                let listener = TcpListener::bind("127.0.0.1:0")
                    .await
                    .doing("start the proxy")?;
                let address = listener.local_addr().doing("start the proxy")?;
                (Some(address), Some(proxy.clone().serve(listener)))
            }
            None => (None, None),
        };
        let (wire, process) =
            launch::start(&settings.browser, &self.addresses.own_ports, proxy_address).await?;
        let listener = Arc::new(Listener::new(self.addresses.clone()));
        let handler = listener.clone();
        let devtools = DevTools::new(wire, move |event, devtools| handler.handle(event, devtools));
        // On the browser itself, so that frames, workers and redirects pass the address policy too.
        devtools.call(None, fetch::EnableParams::default()).await?;
        // It tells of the windows that pages open.
        devtools
            .call(None, target::SetDiscoverTargetsParams::new(true))
            .await?;
        let sweeper = tokio::spawn(sweep(
            Arc::downgrade(&self.running),
            self.addresses.settings.clone(),
        ));
        Ok(Running {
            devtools,
            listener,
            pages: HashMap::new(),
            process,
            _sweeper: AbortOnDropHandle::new(sweeper),
            _proxy: proxy,
        })
    }

    /// False if the owner had no page.
    pub(crate) async fn close(&self, owner: &PageOwner) -> bool {
        self.running
            .lock()
            .await
            .as_mut()
            .and_then(|running| running.pages.remove(owner))
            .is_some_and(|page| page.is_alive())
    }

    /// Those that any family keeps for the session's agent.
    pub(crate) async fn close_pages_of(&self, session: &str) {
        if let Some(running) = self.running.lock().await.as_mut() {
            running.pages.retain(|owner, _| owner.caller != session);
        }
    }

    async fn stop(&self) {
        let process = self
            .running
            .lock()
            .await
            .take()
            .and_then(|running| running.process);
        if let Some(process) = process {
            process.stop().await;
        }
    }
}

/// Closes idle pages, and the browser once it has been without a page for as long.
async fn sweep(running: Weak<tokio::sync::Mutex<Option<Running>>>, settings: Arc<SettingsFile>) {
    let mut last_used = Instant::now();
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(slot) = running.upgrade() else {
            return;
        };
        let mut slot = slot.lock().await;
        let idle = Duration::from_secs(settings.current().browser.idle_seconds);
        let Some(running) = slot.as_mut() else { return };
        last_used = running
            .pages
            .values()
            .map(|page| page.last_used())
            .fold(last_used, Ord::max);
        running.pages.retain(|_, page| {
            Arc::strong_count(page) > 1 || page.is_alive() && page.idle_for() < idle
        });
        if !running.devtools.is_open() || running.pages.is_empty() && last_used.elapsed() >= idle {
            *slot = None;
        }
    }
}
