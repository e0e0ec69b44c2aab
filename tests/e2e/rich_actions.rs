//! Structured parameters, attachments, and declared config and secrets.

use std::path::Path;

use end_to_end::*;

on_both_lines!(an_agent_gives_structures_and_is_shown_images);

fn file() -> String {
    component("rich").display().to_string()
}

fn with_rich(server: Server) -> Server {
    server
        .cli(&format!(
            "component add {} --yes --config url=unused",
            file()
        ))
        .ok();
    server.started()
}

fn order() -> Value {
    json!({"lines": [{"item": "tea", "count": 2}], "delivery": {"posted": {"town": "Hull"}}})
}

#[test]
fn a_structure_is_checked_to_any_depth_and_given_as_json_or_in_a_file() {
    let server = with_rich(Server::new(Line::Two));
    assert_eq!(server.ok("rich.order", order()), order());
    assert_eq!(
        server.ok("rich.order", json!({"lines": []}))["lines"],
        json!([])
    );
    let wrong = json!({"lines": [{"item": "tea", "count": 2}, {"item": "milk", "count": 0}]});
    server.refused(
        400,
        "lines[1].count must be a whole number of 1 or more",
        "rich.order",
        wrong,
    );

    let lines = &order()["lines"];
    write(
        server.project.join("lines.json"),
        format!("\u{feff}{lines:#}\r\n"),
    );
    for flags in [
        &format!("--lines {lines}"),
        &format!("--lines {}", lines[0]),
        "--lines-file lines.json",
    ] {
        let printed = server.cli(&format!("rich order {flags} --delivery collected --json"));
        assert_extends(
            &printed.json(),
            &json!({"lines": lines, "delivery": "collected"}),
        );
    }
    let piped = server.cli_with_input("rich order --lines - --json", &lines.to_string());
    assert_eq!(piped.json()["lines"], *lines);
    server
        .cli("rich order --lines [{item}]")
        .fails(2, "lines is not valid JSON");
    assert_has(
        server.cli("rich order --help").ok(),
        "What is ordered. Takes a list",
    );
}

fn an_agent_gives_structures_and_is_shown_images(line: Line) {
    let mut server = Server::new(line);
    let modalities = json!({"input": ["text", "image"], "output": ["text"]});
    server.opencode["provider"]["scripted"]["models"]["echo"]["modalities"] = modalities;
    let server = with_rich(server);
    // Which leaves room in the shared tool's schema.
    server.cli("component disable schedule").ok();
    assert_eq!(
        server.agent("openchamber", "rich.order", order())["data"],
        order()
    );
    let schema = &server.tool("openchamber").unwrap()["parameters"];
    assert_has(schema, r#""town":{"type":"string"}"#);
    for keyword in ["oneOf", "anyOf", "$ref", "\"type\":["] {
        assert_lacks(schema, keyword);
    }

    server.ask(r#"CALL openchamber {"action": "rich.files"}"#);
    let request = server
        .model
        .site
        .seen()
        .into_iter()
        .rfind(|seen| seen.body.contains("notes.txt"));
    let request = request.unwrap().body;
    assert_has(&request, r#""image_url":{"url":"data:image/"#);
    assert_has(&request, "some notes");
    assert_lacks(&request, r#"\"data\":\"R0lG"#);
}

#[test]
fn mcp_and_the_cli_each_present_attachments_in_their_own_way() {
    let server = with_rich(Server::new(Line::Two));
    let plain = server.ok("rich.files", json!({}));
    assert_eq!(plain["attachments"][1]["data"], "c29tZSBub3Rlcw==");
    server.refused(
        500,
        "no plain file name",
        "rich.files",
        json!({"name": "../.bashrc"}),
    );

    let result = server.mcp_call("rich_files", json!({}));
    let image =
        json!({"type": "image", "mimeType": "image/gif", "data": plain["attachments"][0]["data"]});
    let resource = json!({"uri": "attachment:notes.txt", "mimeType": "text/plain", "blob": "c29tZSBub3Rlcw=="});
    assert_extends(
        &result["content"],
        &json!([{"type": "text"}, image, {"resource": resource}]),
    );
    let described = json!({"name": "notes.txt", "mediaType": "text/plain", "size": 10});
    assert_eq!(result["structuredContent"]["attachments"][1], described);

    write(server.project.join("saved/notes.txt"), "the user's own");
    assert_lacks(server.cli("rich files --save saved").ok(), "c29tZSBub3Rlcw");
    let read = |path: &Path| std::fs::read_to_string(path).unwrap();
    assert_eq!(
        read(&server.project.join("saved/notes.txt")),
        "the user's own"
    );
    assert_eq!(
        read(&server.project.join("saved/2-notes.txt")),
        "some notes"
    );

    let saved = server.cli("rich files").json()["attachments"][1]["savedTo"].clone();
    let saved = Path::new(text(&saved));
    assert!(read(saved) == "some notes" && !saved.starts_with(&server.project));
    std::fs::remove_dir_all(saved.parent().unwrap()).unwrap();
}

#[test]
fn a_capture_is_attached() {
    let site = Site::start(|_| Reply::page("<p>captured"));
    let server = Server::running(Line::Two);
    let input = json!({"url": site.url("/"), "directory": server.project});
    let plain = &server.ok("browser.capture", input.clone())["attachments"][0];
    assert!(
        plain["size"].is_u64() && plain["data"].is_null(),
        "{plain:.300}"
    );
    let folder = server.root.join("captures");
    server
        .cli(&format!("browser capture --save {}", folder.display()))
        .ok();
    assert_eq!(folder.read_dir().unwrap().count(), 1);

    let result = server.mcp_call("browser_capture", input);
    assert_extends(
        &result["content"][1],
        &json!({"type": "image", "mimeType": "image/png"}),
    );
    assert!(
        server
            .project
            .join(text(&result["structuredContent"]["path"]))
            .exists()
    );
}

#[test]
fn add_asks_for_what_the_manifest_declares() {
    let server = Server::running(Line::Two);
    let reminded = server.cli(&format!("component add {} --yes", file()));
    assert_has(&reminded.err, "component config rich url VALUE");
    assert_has(
        &reminded.err,
        "component secret rich token --host localhost",
    );
    server.refused(503, "component config rich url", "rich.report", json!({}));

    let typed = "y\nhttp://localhost/report\n\nopen-sesame\n";
    let shown = server.cli_on_terminal(&format!("component add {}", file()), typed);
    assert_has(&shown, "tone (How to say it) [plainly]:");
    assert_has(
        &shown,
        "token (The receiver's token), sent only to localhost:",
    );
    let details = server.cli("component list rich --json").json();
    assert_eq!(details["config"], json!({"url": "http://localhost/report"}));
    assert_eq!(column(&details["secrets"], "name"), ["token"]);

    let again = format!("component add {} --yes --secret token", file());
    server.cli_with_input(&again, "another-sesame\n").ok();
    server
        .cli("component config rich ulr x")
        .fails(2, "it declares url, tone");
    server
        .cli("component config rich token open-sesame")
        .fails(2, "is a secret");
    let in_the_open = server.cli("component secret rich token open-sesame --host localhost");
    assert_lacks(&in_the_open.err, "open-sesame");
    in_the_open.fails(2, "on stdin");
}

#[test]
fn run_takes_config_and_secrets() {
    let site = Site::start(|_| Reply::page(""));
    let server = Server::new(Line::Two);
    let run = |secret: &str| {
        let flags = format!(
            "--grant http={} --config url={}{secret}",
            site.host,
            site.url("/")
        );
        server.cli_with_input(
            &format!("component run {} report {flags}", file()),
            "open-sesame\n",
        )
    };
    run("").fails(2, "has no secret token");
    run(" --secret token=open-sesame").fails(2, "on stdin");
    run(&format!(" --secret token@{}", site.host)).ok();
    let [seen] = &site.seen()[..] else {
        panic!("one request was to be sent");
    };
    assert_eq!(seen.header("authorization"), "Bearer open-sesame");
    assert_eq!(seen.body, "plainly");
}
