//! Backups of a running server, restores on another machine, and secrets at rest.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use end_to_end::*;

on_both_lines!(a_live_backup_brings_back_tasks_and_sessions);

const SECRET: &str = "a-secret-of-some-length";
const KEY_VARIABLE: &str = "CHAMBERLAIN_KEY_FILE";

/// A machine whose home holds nothing but compiled components.
fn fresh(line: Line) -> Server {
    let server = Server::new(line);
    fs::remove_file(server.home.join("settings.json")).unwrap();
    server
}

fn back_up(server: &Server, file: &Path) -> Value {
    server
        .cli(&format!("backup {} --json", file.display()))
        .json()
}

fn restore(server: &Server, file: &Path) -> Printed {
    server.cli(&format!("restore {}", file.display()))
}

fn opencode_database(server: &Server) -> PathBuf {
    server.root.join("user/.local/share/opencode/opencode.db")
}

fn holds_secret(server: &Server) -> bool {
    let files = server.home.read_dir().unwrap();
    let mut contents = files.filter_map(|entry| fs::read(entry.unwrap().path()).ok());
    contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(SECRET))
}

fn a_live_backup_brings_back_tasks_and_sessions(line: Line) {
    let server = Server::running(line);
    let task = json!({"name": "kept", "prompt": "x", "model": "scripted/echo", "daily": "03:00"});
    server.ok("schedule.create", task);
    let turn = json!({"prompt": "remember me", "wait": true});
    let session = json!({"sessionId": server.ok("session.create", turn)["sessionId"]});

    let file = server.root.join("backup.tar.gz");
    assert_eq!(back_up(&server, &file)["warnings"], json!([]));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    restore(&server, &file).fails(1, "is not empty");

    let mut other = fresh(line);
    assert_has(restore(&other, &file).ok(), "OpenCode's sessions are in");
    assert!(!other.home.join("host-id").exists());
    other.start();
    assert_eq!(other.token(), server.token());
    let listed = other.ok("schedule.list", json!({"directory": server.project}));
    assert_eq!(column(&listed["tasks"], "name"), ["kept"]);
    assert_has(other.ok("session.messages", session), "ECHO remember me");
}

#[test]
fn a_users_session_goes_on_in_its_workspace_in_another_home() {
    let server = Server::for_team(json!({})).started();
    let user = server.user("first");
    let session = user.session(json!({}));
    let command = "echo kept > files/note; ln -s note files/link; mkfifo files/pipe";
    user.shell(&session, command);
    // Another user's spoilt database does not stop the backup.
    let spoilt = server.user("second").folder();
    write(spoilt.join("opencode/data/opencode/opencode.db"), [7; 4096]);

    let file = server.root.join("backup.tar.gz");
    let warnings = back_up(&server, &file)["warnings"].clone();
    assert_eq!(warnings.as_array().unwrap().len(), 1, "{warnings}");
    assert_has(warnings, "not a database");

    let mut other = fresh(Line::Two);
    other.env.insert("TEAM_KEY".into(), KEY.into());
    restore(&other, &file).ok();
    other.start();
    let user = other.caller(&user.token);
    let read = user.shell(&session, "echo $(readlink files/link) $(cat files/link)");
    assert_has(read, "note kept");
}

#[test]
fn nothing_is_overwritten_and_a_damaged_archive_writes_nothing() {
    let server = Server::new(Line::Two);
    server.new_token("ci");
    let database = opencode_database(&server);
    fs::create_dir_all(database.parent().unwrap()).unwrap();
    server.sql(&database, "CREATE TABLE t AS SELECT 'archived'");
    let file = server.root.join("backup.tar.gz");
    back_up(&server, &file);
    let again = format!("backup {}", file.display());
    server.cli(&again).fails(1, "name a new file");

    let other = fresh(Line::Two);
    let damaged = server.root.join("damaged.tar.gz");
    let mut bytes = fs::read(&file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0xff;
    write(&damaged, bytes);
    restore(&other, &damaged).fails(1, "is damaged");
    // That is the cache.
    assert_eq!(other.home.read_dir().unwrap().count(), 1);
    assert!(!opencode_database(&other).exists());

    write(opencode_database(&other), "in use");
    let printed = restore(&other, &file);
    assert_has(&printed.err, "is left alone");
    printed.ok();
    assert_eq!(fs::read(opencode_database(&other)).unwrap(), b"in use");
    let spare = other.home.join("opencode.restored.db");
    assert_eq!(other.sql(&spare, "SELECT * FROM t"), "archived");
    assert_has(other.cli("token list").ok(), "ci");
}

#[test]
fn a_key_encrypts_stored_secrets_and_stays_out_of_backups() {
    let mut server = Server::new(Line::Two);
    server.install(component("rogue"));
    let set = "component secret rogue key --host example.com";
    server.cli_with_input(set, SECRET).ok();
    assert!(holds_secret(&server));

    let key = server.home.join("key");
    write(&key, format!("{}\r\n", "AB".repeat(32)));
    let named = key.display().to_string();
    server.env.insert(KEY_VARIABLE.into(), named);
    server.cli("token list").ok();
    assert!(!holds_secret(&server));
    server.cli_with_input(set, SECRET).ok();
    assert!(!holds_secret(&server));

    let file = server.root.join("backup.tar.gz");
    back_up(&server, &file);
    let mut other = fresh(Line::Two);
    restore(&other, &file).ok();
    assert!(!other.home.join("key").exists());
    assert_has(other.cli("component secret rogue").ok(), "example.com");
    other.cli_with_input(set, SECRET).fails(1, KEY_VARIABLE);
    other.cli("serve --port 0").fails(1, KEY_VARIABLE);
    assert_has(other.cli("doctor").out, KEY_VARIABLE);

    other.env = server.env.clone();
    other.cli_with_input(set, SECRET).ok();
    write(&key, "cd".repeat(32));
    other.cli("serve --port 0").fails(1, "is not that of");
}

#[test]
fn hooks_and_channels_outlast_encryption_and_a_restore_and_no_user_reads_the_key() {
    let mut server = Server::for_team(json!({}));
    let tools = server.root.join("tools");
    let key = tools.join("key");
    write(&key, "ab".repeat(32));
    write(tools.join("note"), "lent");
    server.settings(json!({"users": {"read": [tools]}}));
    server.start();
    let site = Site::start(|_| Reply::page("ok"));
    let grant = format!("component grant notify http={}", site.host);
    server.cli(&grant).ok();
    server.ok("notify.add", json!({"name": "ops", "url": site.url("/")}));
    let words = "in --action notify.send --project app";
    let hook = server.add_hook(words, &json!({"name": "ops", "text": "{{body.text}}"}));

    let named = key.display().to_string();
    server.env.insert(KEY_VARIABLE.into(), named);
    server.cli("token list").fails(1, "restart the server");
    server.stop(process::Signal::TERM);
    server.start();
    let user = server.user("first");
    let read = format!("cat {0}/note {0}/key", tools.display());
    let printed = user.shell(&user.session(json!({})), &read);
    assert_has(&printed, "lent");
    assert_lacks(printed, "abab");

    let file = server.root.join("backup.tar.gz");
    back_up(&server, &file);
    let mut other = fresh(Line::Two);
    other.env = server.env.clone();
    restore(&other, &file).ok();
    other.start();
    assert_eq!(hook.deliver(&other, "1", json!({"text": "again"})).0, 202);
    assert_has(&eventually(|| site.seen().pop()).body, "again");
}
