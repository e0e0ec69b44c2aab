//! Runs the commands of the tutorial and the guides, and follows the manual's links.

use std::path::Path;
use std::process::Command;

use end_to_end::*;

/// On the line before a block that needs something which a test lacks.
const NOT_RUN: &str = "<!-- not run: ";

/// The page's `sh` blocks, as one script.
fn commands_of(page: &str) -> String {
    let markdown = std::fs::read_to_string(repository_file(page)).unwrap();
    let mut script = String::new();
    let mut lines = markdown.lines();
    let mut before = "";
    while let Some(line) = lines.next() {
        if line == "```sh" && !before.starts_with(NOT_RUN) {
            let block = lines.by_ref().take_while(|line| *line != "```");
            script.extend(block.flat_map(|line| [line, "\n"]));
        }
        before = line;
    }
    script
}

fn follow(page: &str) {
    let server = Server::new(Line::Two);
    server.settings(json!({"defaultModel": "scripted/echo"}));
    let server = server.started();
    let script = commands_of(page).replace("http://127.0.0.1:3000", &server.url);
    assert_has(&script, "chamberlain ");

    let programs = tool("CHAMBERLAIN").parent().unwrap().to_owned();
    let own = server.environment();
    let user_home = std::env::home_dir().unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-e", "-x", "-c", &script])
        .current_dir(&server.project)
        .stdin(std::process::Stdio::null())
        .envs(&own)
        .env("PATH", format!("{}:{}", programs.display(), own["PATH"]))
        .env("CARGO_TARGET_DIR", programs.join("template-target"));
    for (variable, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        bash.env(
            variable,
            std::env::var_os(variable).unwrap_or(user_home.join(default).into()),
        );
    }
    Printed::from(bash.output().unwrap()).ok();
}

#[test]
fn the_tutorial_works() {
    follow("docs/tutorial.md");
}

#[test]
fn each_guide_works() {
    for page in pages_in("docs/guides") {
        follow(&page);
    }
}

fn the_rules_for_ci_let_only_a_change_write(line: Line) {
    let guide = std::fs::read_to_string(repository_file("docs/guides/ci.md")).unwrap();
    let (_, from_rules) = guide.split_once("```json").unwrap();
    let (rules, _) = from_rules.split_once("```").unwrap();
    let server = Server::new(line);
    write(server.project.join("opencode.json"), rules);
    let server = server.started();

    // A turn that asked would time out.
    let run = |agent: &str, prompt: String| {
        let input = json!({"agent": agent, "prompt": prompt, "wait": true, "timeout": 60});
        server.ok("session.create", input);
    };
    let made = server.project.join("made");
    let outside = server.root.join("outside/made");
    run("plan", line.write(&made));
    run("build", line.shell("touch made"));
    run("build", line.write(&outside));
    assert!(!made.exists() && !outside.exists());
    run("build", line.write(&made));
    assert!(made.exists());
}
on_both_lines!(the_rules_for_ci_let_only_a_change_write);

fn pages_in(folder: &str) -> Vec<String> {
    let names = repository_file(folder).read_dir().unwrap();
    let paths = names.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display()));
    paths.filter(|path| path.ends_with(".md")).collect()
}

/// As GitHub makes them from headings.
fn anchors_of(page: &Path) -> Vec<String> {
    let markdown = std::fs::read_to_string(page).unwrap();
    let headings = markdown.lines().filter(|line| line.starts_with('#'));
    let anchors = headings.map(|heading| {
        let mut anchor = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        anchor.retain(|character| character.is_alphanumeric() || "-_".contains(character));
        anchor
    });
    anchors.collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in [".", "docs", "docs/guides"].into_iter().flat_map(pages_in) {
        let path = repository_file(&page);
        let markdown = std::fs::read_to_string(&path).unwrap();
        let links = markdown
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            if !target.exists()
                || !anchor.is_empty() && !anchors_of(&target).contains(&anchor.to_owned())
            {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
