//! `chamberlain import openchamber`.

use end_to_end::*;

/// OpenChamber's folder, for the server's project and for one that is missing.
fn their_folder(server: &Server) -> String {
    let folder = server.root.join("openchamber");
    std::fs::create_dir_all(folder.join("projects/path_app")).unwrap();
    let task = |id: &str, schedule: Value| json!({"id": id, "name": id, "enabled": true, "schedule": schedule, "execution": {"prompt": "work", "providerID": "scripted", "modelID": "echo"}});
    let tasks = [
        task(
            "weekly",
            json!({"kind": "weekly", "time": " 14:30", "weekdays": [1.0, "3"], "timezone": "America/New_York"}),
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
    let memory = |title: &str, flagged: bool| json!({"id": title, "title": title, "body": "text", "type": "fact", "flagged": flagged});
    let projects = json!([{"id": "path_app", "path": server.project}, {"id": "path_gone", "path": server.root.join("gone")}]);
    let files = [
        (
            "settings.json",
            json!({"projects": projects, "defaultModel": "scripted/other", "agentMemoryToolEnabled": true, "privateKey": "hush"}),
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
    files
        .iter()
        .for_each(|(name, json)| std::fs::write(folder.join(name), json.to_string()).unwrap());
    folder.to_string_lossy().into_owned()
}

#[test]
fn it_takes_what_it_can_once_and_reports_the_rest() {
    let mut server = Server::new(Line::Two);
    std::fs::remove_file(server.home.join("settings.json")).unwrap();
    let import = |server: &Server, flags: &str| {
        column(
            &server
                .cli(&format!(
                    "import openchamber {} --json{flags}",
                    their_folder(server)
                ))
                .json()["items"],
            "outcome",
        )
    };
    let count = |outcomes: &[Value]| {
        ["imported", "present", "refused"]
            .map(|outcome| outcomes.iter().filter(|each| *each == outcome).count())
    };

    let dry = import(&server, " --dry-run");
    assert!(!server.home.join("settings.json").exists());
    assert_eq!((count(&dry), import(&server, "")), ([7, 0, 5], dry));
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
