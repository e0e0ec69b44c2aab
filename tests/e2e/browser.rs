//! Real Chromium, against pages that the tests serve on loopback.

use end_to_end::process::{self, Signal};
use end_to_end::*;

use crate::shared;

on_both_lines!(each_session_has_its_own_page_and_cookies);

const FORM: &str = r#"<title>Form</title><form action="/sent"><label>Name <input name="name" value="old"></label>
    <select name="size"><option value="s">Small<option value="l">Large</select></form>
    <a href="/slow" target="_blank">Next page</a> <button onclick="this.textContent = event.isTrusted + ' ' + confirm('Sure?')">Ask</button>
    <div id="host"></div><p style="margin-top: 3000px">End</p><img src="/absent">
    <script>
      console.error('logged fault'); document.querySelector = null;
      host.attachShadow({mode: 'open'}).innerHTML = '<button onclick="this.textContent = 1 + 1">Shadow</button>';
      setTimeout(() => document.body.insertAdjacentHTML('afterbegin', '<button id="late">Late</button>'), 700);
    </script>"#;
const COLOURS: &str = r#"<meta name="viewport" content="width=device-width"><body style="margin: 0; height: 20000px; background: #f00">
    <div id="box" style="position: absolute; left: 30px; top: 2000px; width: 100px; height: 50px; background: #00f"></div>"#;

fn site() -> Site {
    Site::start(
        |seen| match seen.path.split_once('?').unwrap_or((&seen.path, "")) {
            ("/form", _) => Reply::page(FORM),
            ("/colours", _) => Reply::page(COLOURS),
            ("/absent", _) => Reply::new(404, "text/plain", "absent"),
            ("/go", url) => Reply::redirect(url),
            ("/embed", url) => Reply::page(format!("<img src='{url}'>")),
            ("/long", _) => Reply::page("<a href=#>link</a> some words ".repeat(3000)),
            ("/hang", _) => Reply::page("<button onclick='for (;;);'>Hang</button>"),
            ("/cookie", value) => Reply::page(format!(
                "<title>[{}]</title><script>document.cookie = 'who={value}'</script>",
                seen.header("cookie")
            )),
            (path, _) => {
                pause(if path == "/slow" { 800 } else { 0 });
                Reply::page(format!("<title>{path}</title>"))
            }
        },
    )
}

/// Calls `browser.*` on a page of the test's own.
fn page(name: &str) -> impl Fn(&str, Value) -> (u16, Value) {
    let scope = json!({"directory": shared(Line::Two).repository(name)});
    move |action, input| shared(Line::Two).call(&format!("browser.{action}"), merged(&scope, input))
}

#[track_caller]
fn ok((status, body): (u16, Value)) -> Value {
    assert_eq!(status, 200, "{body}");
    body
}

fn each_session_has_its_own_page_and_cookies(line: Line) {
    let server = shared(line);
    let site = site();
    let open = json!({"url": site.url("/cookie?operator")});
    server.ok("browser.open", open.clone());
    assert_eq!(
        server.agent(
            "openchamber_web",
            "open",
            json!({"url": site.url("/cookie?agent")})
        )["data"]["title"],
        "[]"
    );
    assert_eq!(server.ok("browser.open", open)["title"], "[who=operator]");
}

#[test]
fn input_is_real_waits_for_the_page_and_stays_data() {
    let browser = page("input");
    let site = site();
    assert_eq!(browser("snapshot", json!({})).0, 409);
    ok(browser("open", json!({"url": site.url("/form")})));
    ok(browser("click", json!({"selector": "#late"})));
    for text in ["Ask", "shadow"] {
        ok(browser("click", json!({"text": text})));
    }
    let snapshot = ok(browser("snapshot", json!({})));
    for part in [
        "true false",
        "\"text\":\"2\"",
        "logged fault",
        "dismissed a dialog",
        "404",
    ] {
        assert_has(&snapshot, part);
    }
    for selector in column(&snapshot["elements"], "selector") {
        assert_eq!(
            ok(browser("inspect", json!({"selector": selector})))["selector"],
            selector
        );
    }
    assert_eq!(
        (
            browser("click", json!({"selector": "#absent"})).0,
            browser("click", json!({"selector": "'); alert(1); ('"})).0
        ),
        (404, 400)
    );
    assert!(
        ok(browser("scroll", json!({"direction": "bottom"})))["scrollY"]
            .as_u64()
            .unwrap()
            > 2000
    );

    assert_eq!(
        ok(browser("click", json!({"text": "Next page"})))["title"],
        "/slow"
    );
    assert_eq!(ok(browser("back", json!({})))["title"], "Form");
    assert_eq!(browser("back", json!({})).0, 409);
    ok(browser(
        "type",
        json!({"selector": "select", "value": "Large"}),
    ));
    ok(browser("type", json!({"selector": "input", "value": ""})));
    assert!(
        ok(browser("inspect", json!({"selector": "input"})))
            .get("value")
            .is_none()
    );
    ok(browser(
        "type",
        json!({"selector": "input", "value": " `${1}`\"é"}),
    ));
    ok(browser("press", json!({"key": "x"})));
    assert_eq!(
        ok(browser("press", json!({"key": "Enter"})))["url"],
        site.url("/sent?name=+%60%24%7B1%7D%60%22%C3%A9x&size=l")
    );

    // With no viewport tag, a phone shows the page zoomed out.
    ok(browser(
        "open",
        json!({"url": site.url("/form"), "viewport": "mobile"}),
    ));
    assert_eq!(
        ok(browser("click", json!({"text": "Next page"})))["title"],
        "/slow"
    );

    ok(browser("open", json!({"url": site.url("/long")})));
    let long = ok(browser("snapshot", json!({})));
    assert!(long["truncated"] == true && long.to_string().len() < 45_000);
    assert_eq!(ok(browser("close", json!({})))["closed"], true);
}

#[test]
fn a_capture_has_the_pages_pixels_and_stays_in_the_project() {
    let browser = page("captures");
    let site = site();
    let root = &shared(Line::Two).root;
    let capture = |input: Value| {
        let saved = ok(browser("capture", input));
        let file = std::fs::File::open(root.join("captures").join(text(&saved["path"]))).unwrap();
        let mut reader = png::Decoder::new(std::io::BufReader::new(file))
            .read_info()
            .unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut pixels).unwrap();
        assert_eq!(
            json!([saved["width"], saved["height"]]),
            json!([frame.width, frame.height])
        );
        (saved, move |x: usize, y: usize| {
            pixels[y * frame.line_size + x * frame.color_type.samples()..][..3].to_vec()
        })
    };
    let (saved, pixel) = capture(
        json!({"url": site.url("/colours"), "viewport": "mobile", "label": "../../Before Fix!"}),
    );
    assert_eq!(
        (&saved["viewport"], pixel(10, 10)),
        (&json!({"width": 390, "height": 844}), vec![255, 0, 0])
    );
    assert!(text(&saved["path"]).starts_with(".openchamber/screenshots/before-fix-2"));
    let (saved, pixel) = capture(json!({"selector": "#box"}));
    assert_eq!(
        (&saved["width"], pixel(0, 0), pixel(99, 49)),
        (&json!(100), vec![0, 0, 255], vec![0, 0, 255])
    );
    let (saved, pixel) = capture(json!({"fullPage": true}));
    assert_eq!(
        (
            &saved["height"],
            &saved["truncated"],
            pixel(40, 2010),
            pixel(40, 8000)
        ),
        (&json!(8192), &json!(true), vec![0, 0, 255], vec![255, 0, 0])
    );

    std::fs::rename(root.join("captures/.openchamber"), root.join("moved")).unwrap();
    std::os::unix::fs::symlink("../moved", root.join("captures/.openchamber")).unwrap();
    assert_eq!(
        (
            browser("capture", json!({})).0,
            root.join("moved/screenshots").read_dir().unwrap().count()
        ),
        (403, 3)
    );
}

#[test]
fn only_allowed_addresses_load() {
    let server = Server::running(Line::Two);
    let site = site();
    let open = |url: String| json!({"url": url});
    server.refused(
        400,
        "http",
        "browser.open",
        open(format!(
            "file://{}",
            server.project.join("README.md").display()
        )),
    );
    server.refused(
        403,
        "own port",
        "browser.open",
        open(server.url.replace("127.0.0.1", "localhost")),
    );
    server.refused(
        403,
        "closed",
        "browser.open",
        open(site.url(&format!("/go?{}/health", server.url))),
    );
    server.ok(
        "browser.open",
        open(site.url(&format!("/embed?{}/health", server.url))),
    );
    assert_has(
        &server.ok("browser.snapshot", json!({}))["errors"],
        "BLOCKED_BY_CLIENT",
    );

    server.settings(json!({"browser": {"allowedHosts": ["localhost"], "maxPages": 1}}));
    server.refused(403, "allowedHosts", "browser.open", open(site.url("/")));
    let allowed = open(site.url("/").replace("127.0.0.1", "localhost"));
    server.ok("browser.open", allowed.clone());
    server.refused(
        429,
        "maxPages",
        "browser.open",
        merged(&allowed, json!({"directory": server.root})),
    );
}

#[test]
fn a_hung_page_and_a_crash_cost_one_call_and_an_idle_browser_exits() {
    let server = Server::running(Line::Two);
    let site = site();
    let open = || server.ok("browser.open", json!({"url": site.url("/hang")}));
    open();
    server.refused(
        504,
        "did not answer",
        "browser.click",
        json!({"text": "Hang"}),
    );
    open();
    for pid in process::named(server.pid(), "chrom") {
        process::signal(pid, Signal::KILL);
    }
    open();
    server.settings(json!({"browser": {"idleSeconds": 1}}));
    until(|| process::named(server.pid(), "chrom").is_empty());
}

#[test]
fn a_remote_browser_is_used_and_without_any_the_tool_is_hidden() {
    let mut server = Server::new(Line::Two);
    let site = site();
    server.settings(json!({"browser": {"path": "/absent/chromium"}}));
    server.start();
    server.refused(
        503,
        "browser.path",
        "browser.open",
        json!({"url": site.url("/")}),
    );
    assert!(server.tool("openchamber_web").is_none());

    let remote = Chromium::start(&server);
    server.settings(
        json!({"browser": {"devtoolsUrl": format!("http://{}:{}", host_name(), remote.port)}}),
    );
    assert_eq!(
        server.ok("browser.capture", json!({"url": site.url("/remote")}))["title"],
        "/remote"
    );
    assert!(process::named(server.pid(), "chrom").is_empty());
}

/// A name for loopback that Chromium refuses as a `Host`, as it does any but `localhost`.
fn host_name() -> String {
    let hosts = std::fs::read_to_string("/etc/hosts").unwrap();
    let lines = hosts
        .lines()
        .filter_map(|line| line.strip_prefix("127.0.0.1"));
    let mut names = lines.flat_map(str::split_whitespace);
    names
        .find(|name| *name != "localhost")
        .unwrap_or("localhost")
        .to_owned()
}
