//! A component's requests, to servers that the test starts on loopback.

use end_to_end::*;

#[test]
fn every_hop_needs_its_grant_and_a_secret_stays_with_its_host() {
    let server = Server::new(Line::Two);
    server
        .cli(&format!("component add {} --yes", server.rogue("v1")))
        .ok();
    let server = server.started();
    let other = Site::start(|seen| Reply::page(format!("other saw [{}]", seen.header("x-key"))));
    let site = Site::start(|seen| match seen.path.split_once("/go?") {
        Some((_, url)) => Reply::redirect(url),
        None if seen.path == "/huge" => Reply::page("x".repeat(9 << 20)),
        None => Reply::page(format!("site saw [{}]", seen.header("x-key"))),
    });
    let fetch = |what: &str, url: String| json!({"what": what, "with": url});
    let grant = |host: &str| {
        server
            .cli(&format!("component grant rogue http={host}"))
            .ok()
    };

    server.refused(
        403,
        &format!("grant rogue http={}", site.host),
        "rogue.do",
        fetch("fetch", site.url("/")),
    );
    grant("*");
    server.refused(
        403,
        "not a public address",
        "rogue.do",
        fetch("fetch", site.url("/")),
    );
    server.refused(
        400,
        "only http",
        "rogue.do",
        fetch(
            "fetch",
            format!("file://{}", server.project.join("README.md").display()),
        ),
    );
    assert!(site.seen().is_empty());
    grant(&site.host);
    assert_eq!(
        server.ok("rogue.do", fetch("fetch", site.url("/")))["result"],
        "site saw []"
    );
    server.refused(
        413,
        "data-mib",
        "rogue.do",
        fetch("fetch", site.url("/huge")),
    );
    let elsewhere = site.url(&format!("/go?{}", other.url("/")));
    server.refused(
        403,
        &other.host,
        "rogue.do",
        fetch("fetch", elsewhere.clone()),
    );

    let opencode = server
        .log()
        .split("url=http://")
        .nth(1)
        .unwrap()
        .split('/')
        .next()
        .unwrap()
        .to_owned();
    for (own, name) in [
        (
            server.url.trim_start_matches("http://"),
            "Chamberlain's own port",
        ),
        (&opencode, "OpenCode's own port"),
    ] {
        grant(own);
        server.refused(
            403,
            name,
            "rogue.do",
            fetch("fetch", site.url(&format!("/go?http://{own}/health"))),
        );
    }

    grant(&other.host);
    server.refused(
        404,
        "component secret rogue key",
        "rogue.do",
        fetch("fetch-with-secret", site.url("/")),
    );
    server
        .cli_with_input(
            &format!("component secret rogue key --host {}", site.host),
            "open-sesame\n",
        )
        .ok();
    assert_eq!(
        server.ok("rogue.do", fetch("fetch-with-secret", site.url("/")))["result"],
        "site saw [[secret]]"
    );
    assert_eq!(site.seen().last().unwrap().header("x-key"), "open-sesame");
    assert_eq!(
        server.ok("rogue.do", fetch("fetch-with-secret", elsewhere))["result"],
        "other saw []"
    );
    server.refused(
        403,
        "sent only to",
        "rogue.do",
        fetch("fetch-with-secret", other.url("/")),
    );
    server.refused(
        403,
        "--in-url",
        "rogue.do",
        fetch("fetch-with-secret-in-url", site.url("/")),
    );
    server
        .cli_with_input(
            &format!("component secret rogue key --in-url --host {}", site.host),
            "open-sesame\n",
        )
        .ok();
    server.ok("rogue.do", fetch("fetch-with-secret-in-url", site.url("/")));
    assert_eq!(site.seen().last().unwrap().path, "/?text=open-sesame");
    assert_lacks(
        server.log() + &server.cli("audit").ok() + &server.cli("component secret rogue").ok(),
        "open-sesame",
    );
}

#[test]
fn a_redirect_keeps_the_method_and_a_secret_keeps_its_scheme() {
    let server = Server::new(Line::Two);
    let site = Site::start(|seen| match seen.path[1..].parse() {
        Ok(status) => Reply::redirect("/end").with_status(status),
        Err(_) => Reply::page(format!("{} {}", seen.method, seen.body)),
    });
    server
        .cli(&format!("component add {} --yes", server.rogue("v1")))
        .ok();
    server
        .cli(&format!("component grant rogue http={}", site.host))
        .ok();
    let set_secret = format!("component secret rogue key --host https://{}", site.host);
    server.cli_with_input(&set_secret, "open-sesame\n").ok();
    let server = server.started();
    let over_http = json!({"what": "fetch-with-secret", "with": site.url("/end")});
    server.refused(403, "sent only to https://", "rogue.do", over_http);
    assert!(site.seen().is_empty());

    for (method, status, arrives_as) in [
        ("PUT", 301, "PUT body"),
        ("PATCH", 302, "PATCH body"),
        ("DELETE", 302, "DELETE body"),
        ("POST", 302, "GET "),
        ("PUT", 303, "GET "),
        ("POST", 307, "POST body"),
    ] {
        let with = format!("{method} {}", site.url(&format!("/{status}")));
        let sent = server.ok("rogue.do", json!({"what": "send", "with": with}));
        assert_eq!(sent["result"], arrives_as, "{with}");
    }
}
