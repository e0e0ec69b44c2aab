//! The command line.

use std::process::Stdio;

use end_to_end::process::{Signal, signal};
use end_to_end::*;

use crate::shared;

on_both_lines!(attach_opens_opencodes_own_terminal_ui);

/// Runs a command on a terminal until it has shown the text.
fn shows_on_a_terminal(server: &Server, words: &str, expected: &str) {
    let screen = tempfile::NamedTempFile::new_in(&server.root).unwrap();
    let mut script = process::guarded("script");
    script
        .args([
            "-qfc",
            &format!("stty cols 200 rows 50; \"$CHAMBERLAIN\" {words}"),
        ])
        .arg(screen.path());
    script
        .env_clear()
        .envs(server.environment())
        .env("TERM", "xterm")
        .env("CHAMBERLAIN", tool("CHAMBERLAIN"))
        .current_dir(&server.project);
    let mut guardian = script
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    until(|| String::from_utf8_lossy(&std::fs::read(screen.path()).unwrap()).contains(expected));
    guardian.wait().unwrap();
}

fn attach_opens_opencodes_own_terminal_ui(line: Line) {
    let session = shared(line).ok(
        "session.create",
        json!({"prompt": "followable", "wait": true}),
    );
    shows_on_a_terminal(
        shared(line),
        &format!("attach {}", text(&session["sessionId"])),
        "followable",
    );
    shared(line).cli("attach ses_absent").fails(2, "no session");
}

#[test]
fn a_spinner_says_what_a_wait_is_for() {
    shows_on_a_terminal(
        shared(Line::Two),
        "session create --wait --prompt 'SLEEP 5000'",
        "Waiting for the answer in ses_",
    );
}

#[test]
fn a_result_has_three_forms_and_terminal_codes_stay_text() {
    let server = shared(Line::Two);
    let create = |flags: &str| {
        server.cli_with_input(
            &format!("session create --prompt-file - --wait --last-assistant{flags}"),
            "\u{feff}- item \u{1b}[2J",
        )
    };
    assert_has(create("").ok(), "ECHO - item \\u{1b}[2J");
    assert_eq!(create(" --json").json()["status"], "ok");
    let quiet = create(" -q").ok();
    let (id, answer) = quiet.split_once('\n').unwrap();
    assert_eq!(answer, "ECHO - item \u{1b}[2J");
    assert_has(server.cli("session list --limit=100").ok(), id);
    assert_eq!(
        server
            .cli(&format!(
                "call session.status --input {} --json",
                json!({"sessionId": id})
            ))
            .json()["sessionStatus"]["type"],
        "idle"
    );
}

#[test]
fn exit_codes_are_openchambers() {
    let server = shared(Line::Two);
    server
        .cli("session create --prompt x --model no/pe")
        .fails(2, "no/pe");
    server
        .cli("session status --session ses_absent --json")
        .fails(2, "\"code\": \"not-found\"");
    server.cli("session send --prompt x").fails(2, "--session");
    server
        .cli("session list --limit many")
        .fails(2, "whole number");
    server
        .cli("session list --frobnicate")
        .fails(1, "--frobnicate");
    server
        .cli_with_input("session create --prompt - --wait", "FAIL 400")
        .fails(1, "sessionId: ses_");
    server
        .cli(&format!("projects --server {}", server.model.site.url("")))
        .fails(1, "CHAMBERLAIN_TOKEN");
}

#[test]
fn ctrl_c_cancels_and_says_which_session_goes_on() {
    let server = shared(Line::Two);
    let child = server
        .command(&[
            "session",
            "create",
            "--wait",
            "--prompt",
            "HOLD interrupted",
        ])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    until(|| !server.model.turns_about("HOLD interrupted").is_empty());
    signal(child.id(), Signal::INT);
    Printed::from(child.wait_with_output().unwrap()).fails(130, "sessionId: ses_");
    server.model.release("interrupted");
}

#[test]
fn help_completions_and_doctor_need_no_server() {
    let server = Server::new(Line::Two);
    assert_has(server.cli("schedule create --help").ok(), "--timezone");
    assert_has(server.cli("completions bash").ok(), "--last-assistant");
    assert_has(
        server.cli("doctor").ok(),
        "start one with `chamberlain serve`",
    );
}

#[test]
fn the_action_reference_is_current() {
    let written = std::fs::read_to_string(repository_file("docs/actions.md")).unwrap();
    assert!(
        Server::new(Line::Two).cli("reference").ok() == written.trim(),
        "run `make reference`"
    );
}

#[test]
fn a_near_miss_is_understood_or_corrected() {
    let server = crate::shared(Line::Two);
    server.cli("sesion list").fails(2, "'session'");
    server.cli("session folow").fails(2, "'follow'");
    assert_eq!(
        server.cli("project list").ok(),
        server.cli("projects list").ok()
    );
    assert_has(server.cli("projects add .").ok(), "Already there");
}

#[test]
fn a_secret_that_was_wrapped_over_two_lines_draws_a_warning() {
    let server = Server::new(Line::Two);
    server.install_rogue("v1");
    let set = "component secret rogue key --host example.com";
    let warning = "the further lines were not used";
    assert_lacks(
        server.cli_with_input(set, "open-sesame\r\n\r\n").err,
        warning,
    );
    let wrapped = server.cli_with_input(set, "open-sesame\nsecond-half\n");
    assert_has(&wrapped.err, warning);
    assert_lacks(&wrapped.err, "second-half");
}
