//! Pages that are built as real ones are. They are in `pages/`.

use end_to_end::*;

use crate::shared;

/// A page of the test's own, on a site that serves `pages/`.
pub(crate) struct Page {
    pub(crate) site: Site,
    pub(crate) scope: Value,
}

impl Page {
    pub(crate) fn open(name: &str) -> Self {
        let site = Site::start(|seen| {
            let file = repository_file(&format!("tests/e2e/pages{}", seen.path));
            Reply::page(std::fs::read_to_string(file).unwrap_or("Arrived".to_owned()))
        });
        let directory = shared(Line::Two).repository(&format!("page-{name}"));
        let page = Self {
            site,
            scope: json!({"directory": directory}),
        };
        page.load(name);
        page
    }

    fn load(&self, name: &str) {
        self.ok(
            "open",
            json!({"url": self.site.url(&format!("/{name}.html"))}),
        );
    }

    pub(crate) fn call(&self, action: &str, input: Value) -> (u16, Value) {
        shared(Line::Two).call(&format!("browser.{action}"), merged(&self.scope, input))
    }

    #[track_caller]
    pub(crate) fn ok(&self, action: &str, input: Value) -> Value {
        let (status, body) = self.call(action, input);
        assert_eq!(status, 200, "{body}");
        body
    }

    pub(crate) fn snapshot(&self) -> Value {
        self.ok("snapshot", json!({}))
    }

    #[track_caller]
    pub(crate) fn click_text(&self, text: &str) -> Value {
        self.ok("click", json!({"text": text}))
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.call("close", json!({}));
    }
}

#[test]
fn web_components_are_read_in_order_and_take_clicks() {
    let page = Page::open("components");
    let snapshot = page.snapshot();
    assert_eq!(
        snapshot["text"],
        "Before\n\nHeading\nMiddle\nBody\nSave\nUnlock\nInner\nOuter\nDark mode\n\nAfter"
    );
    assert_eq!(
        column(&snapshot["elements"], "text"),
        ["Save", "Unlock", "Inner", "Outer", "Dark mode"]
    );
    let titles = ["Saved", "Unlocked", "Inner", "Outer", "Switched"];
    for (selector, title) in column(&snapshot["elements"], "selector")
        .into_iter()
        .zip(titles)
    {
        assert_eq!(
            page.ok("click", json!({"selector": selector}))["title"],
            title
        );
    }
}

#[test]
fn styled_controls_and_links_without_a_box_are_listed_and_take_clicks() {
    let page = Page::open("controls");
    let elements = page.snapshot()["elements"].clone();
    let names = [
        "No box",
        "Floated",
        "Absolute",
        "Newsletter",
        "Express",
        "Accept the terms of use",
        "the terms of use",
        "Upload",
        "Search",
        "Settings",
        "Far below",
    ];
    assert_eq!(column(&elements, "text"), names);
    for id in ["none", "zero", "tiny", "icon"] {
        assert_eq!(
            page.ok("click", json!({"selector": format!("#{id}")}))["title"],
            id
        );
    }
    assert_has(&page.click_text("No box")["url"], "#contents");
}

#[test]
fn a_click_by_text_takes_what_can_be_clicked() {
    let page = Page::open("dialog");
    assert_eq!(
        column(&page.snapshot()["elements"], "selector"),
        ["#confirm"]
    );
    let (status, refusal) = page.call("click", json!({"selector": "#behind"}));
    assert_eq!(status, 409);
    assert_has(refusal, "covered by #box");
    assert_eq!(page.click_text("Delete")["title"], "Confirmed");
    assert_eq!(page.click_text("Accept")["title"], "Banner");
}

#[test]
fn a_pages_own_names_do_not_shadow_the_doms() {
    let page = Page::open("names");
    assert_eq!(
        column(&page.snapshot()["elements"], "text"),
        ["Children", "Send", "Clear"]
    );
    assert_eq!(
        page.ok("inspect", json!({"selector": "form"}))["attributes"]["action"],
        "/sent"
    );
    assert_eq!(
        page.click_text("Send")["url"],
        page.site.url("/sent?children=")
    );
}

#[test]
fn a_capture_says_that_a_scrolling_panel_hides_a_part() {
    let page = Page::open("panel");
    let whole = page.ok("capture", json!({"fullPage": true}));
    assert_eq!(whole["truncated"], true);
    assert_has(&whole["hint"], "scrolling panel");
    assert!(
        page.ok("capture", json!({"selector": "#short"}))
            .get("truncated")
            .is_none()
    );
}

#[test]
fn a_new_window_is_followed_or_reported_and_captures_go_on() {
    let page = Page::open("windows");
    for (label, path) in [("Base", "/base"), ("Named", "/named"), ("Send", "/form?q=")] {
        assert_eq!(page.click_text(label)["url"], page.site.url(path));
        page.load("windows");
    }
    for _ in 0..3 {
        page.click_text("Popup");
        assert_has(
            &page.snapshot()["errors"],
            &format!("closed a new window for {}", page.site.url("/popup")),
        );
        page.ok("capture", json!({"fullPage": true}));
    }
}

#[test]
fn logged_objects_and_formats_are_shown() {
    let logged = column(&Page::open("console").snapshot()["errors"], "message");
    assert_has(
        text(&logged[0]),
        r#"{code: 7, nested: Object} [1, 2] Map(1) {"k" => 1} Error: x"#,
    );
    assert_eq!(logged[1], "save failed with {code: 7} after 3 tries extra");
    assert_has(text(&logged[2]), "null undefined NaN 1n Set(");
}

#[test]
fn typing_fires_key_events() {
    let page = Page::open("keys");
    assert_eq!(
        page.ok("type", json!({"selector": "input", "value": "Bé 1"}))["title"],
        "B,é, ,1: Bé 1"
    );
}

#[test]
fn a_script_that_navigates_runs_once() {
    let server = Server::new(Line::Two);
    server.install_rogue("br");
    let server = server.started();
    let site = Site::start(|_| Reply::page(""));
    let input = json!({"what": "post-and-leave", "with": site.url("/")});
    server.refused(500, "another document", "rogue.do", input);
    assert_eq!(
        site.seen()
            .iter()
            .filter(|seen| seen.method == "POST")
            .count(),
        1
    );
}
