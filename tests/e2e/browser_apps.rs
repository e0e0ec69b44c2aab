//! What real applications need: frames, menus, uploads, dialogs and a development certificate.

use std::path::Path;
use std::process::Command;

use end_to_end::*;

use crate::browser_pages::Page;

#[test]
fn frames_of_any_site_are_read_and_take_input() {
    let page = Page::open("frames");
    page.ok("wait", json!({"text": "deep"}));
    let selectors = column(&page.snapshot()["elements"], "selector");
    assert_eq!(
        selectors,
        [
            "#other |> #card",
            "#other |> button",
            "#other |> #inner |> button"
        ]
    );

    page.ok("type", json!({"selector": selectors[0], "value": "4242"}));
    page.click_text("Pay");
    until(|| page.snapshot()["title"] == "Paid 4242");
    page.ok("click", json!({"selector": selectors[2]}));
    page.ok("wait", json!({"text": "Reached"}));
    assert_eq!(page.call("click", json!({"selector": "p |> a"})).0, 400);
}

#[test]
fn menus_selects_uploads_and_dialogs_work() {
    let page = Page::open("app");
    page.ok("hover", json!({"text": "Products"}));
    assert_has(&page.click_text("Shoes")["url"], "#shoes");

    let select = |values| page.call("select", json!({"selector": "#sizes", "values": values}));
    assert_eq!(select(["Medium", "l"]).1["title"], "m,l");
    assert_has(select(["Medium", "Huge"]).1, "Small, Medium, Large");

    let directory = Path::new(text(&page.scope["directory"]));
    write(directory.join("notes/größe.txt"), "é");
    write(directory.join(".env"), "SECRET=1");
    let upload = |path: &str| {
        page.call("upload", json!({"selector": "#photo", "paths": [path]}))
            .0
    };
    assert_eq!(
        [".env", "../app/README.md", "notes/größe.txt"].map(upload),
        [403, 403, 200]
    );
    page.ok("wait", json!({"text": "Uploaded größe.txt text/plain é"}));
    assert_eq!(
        page.call("wait", json!({"selector": "#never", "timeout": 1}))
            .0,
        504
    );

    assert_eq!(
        page.ok("click", json!({"text": "Delete", "acceptDialog": true}))["title"],
        "true"
    );
    assert_eq!(page.click_text("Delete")["title"], "false");
    assert_eq!(
        page.ok("click", json!({"text": "Rename", "dialogText": "New"}))["title"],
        "New"
    );
}

/// Serves a page over TLS with a certificate of its own, until it is dropped.
struct SecureSite {
    _server: process::Helper,
    url: String,
}

impl SecureSite {
    fn start(folder: &Path, name: &str) -> Self {
        let make = format!(
            "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout {name}.key -out {name}.pem"
        );
        Printed::from(
            Command::new("openssl")
                .args(make.split(' '))
                .current_dir(folder)
                .output()
                .unwrap(),
        )
        .ok();

        let port = process::free_port();
        let serve = format!(
            "openssl s_server -quiet -www -accept 127.0.0.1:{port} -cert {name}.pem -key {name}.key"
        );
        Self {
            _server: process::Helper::listening_on(port, folder, &serve),
            url: format!("https://127.0.0.1:{port}/"),
        }
    }
}

#[test]
fn only_a_listed_certificate_is_trusted_and_chromium_has_no_port() {
    let server = Server::new(Line::Two);
    let listed = SecureSite::start(&server.root, "listed");
    let other = SecureSite::start(&server.root, "other");
    server.settings(json!({"browser": {"trustedCertificates": [server.root.join("listed.pem")]}}));
    let server = server.started();
    server.ok("browser.open", json!({"url": listed.url}));
    server.refused(500, "ERR_CERT", "browser.open", json!({"url": other.url}));

    let command_lines: String = process::named(server.pid(), "chromium")
        .iter()
        .flat_map(|pid| std::fs::read_to_string(format!("/proc/{pid}/cmdline")))
        .collect();
    assert_has(&command_lines, "--remote-debugging-pipe");
    assert_lacks(&command_lines, "--remote-debugging-port");
}
