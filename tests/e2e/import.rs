//! `chamberlain import openchamber`.

use end_to_end::*;

fn task(id: &str, schedule: Value) -> Value {
    json!({
        "id": id,
        "name": id,
        "enabled": true,
        "schedule": schedule,
        "execution": {"prompt": "work", "providerID": "scripted", "modelID": "echo"},
    })
}

fn memory(title: &str, flagged: bool) -> Value {
    json!({"id": title, "title": title, "body": "text", "type": "fact", "flagged": flagged})
}

/// OpenChamber's folder, for the server's project and for one that is missing.
fn their_folder(server: &Server) -> String {
    let folder = server.root.join("openchamber");
    std::fs::create_dir_all(folder.join("projects/path_app")).unwrap();
    let tasks = [
        task(
            "weekly",
            json!({
                "kind": "weekly",
                "time": " 14:30",
                "weekdays": [1.0, "3"],
                "timezone": "America/New_York",
            }),
        ),
        task(
            "past",
            json!({"kind": "once", "date": "2020-01-01", "time": "08:00", "timezone": "UTC"}),
        ),
        task(
            "loop:project:digest",
            json!({"kind": "cron", "cron": "0 3 * * *"}),
        ),
        json!(7),
    ];
    let projects = json!([
        {"id": "path_app", "path": server.project},
        {"id": "path_gone", "path": server.root.join("gone")},
    ]);
    let files = [
        (
            "settings.json",
            json!({
                "projects": projects,
                "defaultModel": "scripted/other",
                "agentMemoryToolEnabled": true,
                "privateKey": "hush",
            }),
        ),
        (
            "projects/path_app.json",
            json!({"version": 1, "scheduledTasks": tasks}),
        ),
        (
            "projects/path_gone.json",
            json!({"version": 1, "scheduledTasks": tasks}),
        ),
        (
            "projects/path_app/memory.json",
            json!({"entries": [memory("Local", false)]}),
        ),
        (
            "memory.json",
            json!({"entries": [memory("Shared", false), memory("Flagged", true)]}),
        ),
    ];
    for (name, json) in files {
        std::fs::write(folder.join(name), json.to_string()).unwrap();
    }
    folder.to_string_lossy().into_owned()
}

/// Runs the import, and returns the outcome of each item.
fn import(server: &Server, flags: &str) -> Vec<Value> {
    let folder = their_folder(server);
    let report = server
        .cli(&format!("import openchamber {folder} --json{flags}"))
        .json();
    column(&report["items"], "outcome")
}

/// How many items were imported, already present and refused.
fn count(outcomes: &[Value]) -> [usize; 3] {
    ["imported", "present", "refused"]
        .map(|outcome| outcomes.iter().filter(|each| *each == outcome).count())
}

#[test]
fn it_takes_what_it_can_once_and_reports_the_rest() {
    let mut server = Server::new(Line::Two);
    std::fs::remove_file(server.home.join("settings.json")).unwrap();
    let dry = import(&server, " --dry-run");
    assert!(!server.home.join("settings.json").exists());
    assert_eq!(count(&dry), [7, 0, 5]);
    assert_eq!(import(&server, ""), dry);
    server.start();
    assert_eq!(count(&import(&server, " --enable")), [0, 7, 5]);

    let tasks = server.ok("schedule.list", json!({}))["tasks"].clone();
    assert_eq!(
        (column(&tasks, "enabled"), &tasks[0]["schedule"]["times"]),
        (vec![json!(false)], &json!(["14:30"]))
    );
    assert_eq!(
        column(&server.ok("memory.list", json!({}))["memories"], "title"),
        ["Shared", "Local"]
    );
    assert_eq!(
        server.ok("models.list", json!({}))["defaultModel"],
        "scripted/other"
    );
    assert_lacks(
        std::fs::read_to_string(server.home.join("settings.json")).unwrap(),
        "hush",
    );
}
