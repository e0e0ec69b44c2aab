//! A component's requests, through `http` and through `wasi:http`, to servers on loopback.

use end_to_end::*;

use crate::ways::{Rogue, Way, on_both_ways};

on_both_ways!(
    every_hop_needs_its_grant,
    a_secret_stays_with_its_host_and_is_never_shown,
    a_redirect_keeps_the_method_and_a_read_only_action_only_gets,
);

fn grant(rogue: &Rogue, host: &str) {
    rogue
        .server
        .cli(&format!("component grant rogue http={host}"))
        .ok();
}

fn set_secret(rogue: &Rogue, flags: &str) {
    let command = format!("component secret rogue key {flags}");
    rogue.server.cli_with_input(&command, "open-sesame\n").ok();
}

fn echoing_site() -> Site {
    Site::start(|seen| match seen.path.split_once("/go?") {
        Some((_, url)) => Reply::redirect(url),
        None if seen.path == "/huge" => Reply::page("x".repeat(9 << 20)),
        None => Reply::page(format!("saw [{}]", seen.header("x-key"))),
    })
}

fn every_hop_needs_its_grant(way: Way) {
    let rogue = Rogue::start(way);
    let server = &rogue.server;
    let site = echoing_site();
    let other = echoing_site();
    let command = format!("grant rogue http={}", site.host);
    rogue.is_refused(403, &command, "fetch", &site.url("/"));
    grant(&rogue, "*");
    rogue.is_refused(403, "not a public address", "fetch", &site.url("/"));
    assert!(site.seen().is_empty());
    until(|| {
        server
            .cli("audit --kind denial")
            .ok()
            .contains("not a public address")
    });

    grant(&rogue, &site.host);
    assert_eq!(rogue.does("fetch", &site.url("/")), "saw []");
    assert_eq!(site.seen()[0].header("accept-encoding"), "");
    rogue.is_refused(413, "data-mib", "fetch", &site.url("/huge"));
    let by_way_of_site = |url: &str| site.url(&format!("/go?{url}"));
    rogue.is_refused(403, &other.host, "fetch", &by_way_of_site(&other.url("/")));
    let file = format!("file://{}", server.project.join("README.md").display());
    rogue.is_refused(400, "only http", "fetch", &by_way_of_site(&file));

    let log = server.log();
    let (_, opencode) = log.split_once("url=http://").unwrap();
    for (own, name) in [
        (
            server.url.trim_start_matches("http://"),
            "Chamberlain's own port",
        ),
        (opencode.split('/').next().unwrap(), "OpenCode's own port"),
    ] {
        grant(&rogue, own);
        rogue.is_refused(
            403,
            name,
            "fetch",
            &by_way_of_site(&format!("http://{own}/health")),
        );
    }
}

fn a_secret_stays_with_its_host_and_is_never_shown(way: Way) {
    let rogue = Rogue::start(way);
    let server = &rogue.server;
    let site = echoing_site();
    let other = echoing_site();
    grant(&rogue, &site.host);
    grant(&rogue, &other.host);
    let in_header = "fetch-with-secret";
    let in_url = "fetch-with-secret-in-url";
    if way == Way::Imports {
        rogue.is_refused(404, "component secret rogue key", in_header, &site.url("/"));
    }
    set_secret(&rogue, &format!("--host https://{}", site.host));
    rogue.is_refused(403, "sent only to https://", in_header, &site.url("/"));
    assert!(site.seen().is_empty());

    set_secret(&rogue, &format!("--host {}", site.host));
    assert_eq!(rogue.does(in_header, &site.url("/")), "saw [[secret]]");
    assert_eq!(site.seen()[0].header("x-key"), "open-sesame");
    let elsewhere = site.url(&format!("/go?{}", other.url("/")));
    assert_eq!(rogue.does(in_header, &elsewhere), "saw []");
    rogue.is_refused(403, "sent only to", in_header, &other.url("/"));
    rogue.is_refused(403, "--in-url", in_url, &site.url("/"));

    set_secret(&rogue, &format!("--in-url --host {}", site.host));
    rogue.does(in_url, &site.url("/"));
    assert_eq!(site.seen().last().unwrap().path, "/?text=open-sesame");

    // What stood for the secret in one call is plain text in the next.
    let environment = server.ok("rogue.do", json!({"what": "environment", "wasi": true}));
    let path = format!("/?text={}", text(&environment["result"]["key"]));
    rogue.does("fetch", &site.url(&path));
    assert_eq!(site.seen().last().unwrap().path, path);
    let shown = [
        path,
        server.log(),
        server.cli("audit").ok(),
        server.cli("component secret rogue").ok(),
    ];
    assert_lacks(shown.concat(), "open-sesame");
}

fn a_redirect_keeps_the_method_and_a_read_only_action_only_gets(way: Way) {
    let rogue = Rogue::start(way);
    let site = Site::start(|seen| match seen.path[1..].parse() {
        Ok(status) => Reply::redirect("/end").with_status(status),
        Err(_) => Reply::page(format!("{} {}", seen.method, seen.body)),
    });
    grant(&rogue, &site.host);
    for (method, status, arrives_as) in [
        ("PUT", 301, "PUT body"),
        ("PATCH", 302, "PATCH body"),
        ("DELETE", 302, "DELETE body"),
        ("POST", 302, "GET "),
        ("PUT", 303, "GET "),
        ("POST", 307, "POST body"),
    ] {
        let with = format!("{method} {}", site.url(&format!("/{status}")));
        assert_eq!(rogue.does("send", &with), arrives_as, "{with}");
    }
    rogue
        .server
        .ok("rogue.look", rogue.input("fetch", &site.url("/end")));
    let post = rogue.input("send", &format!("POST {}", site.url("/end")));
    rogue.call_is_refused(403, "read-only", "rogue.look", post);
}
