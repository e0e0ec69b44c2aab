use chamberlain_sdk::call::{Caller, User};
use chamberlain_sdk::{Code, Result, fake};
use serde_json::{Value, json};

fn call(action: &str, input: Value) -> Result<Value> {
    fake::call(crate::family, &format!("skill.{action}"), input)
}

fn save(name: &str, body: &str) -> Result<Value> {
    call(
        "save",
        json!({"name": name, "description": "Writing: notes", "body": body}),
    )
}

fn sign_in(name: Option<&str>) {
    fake::with(|host| {
        host.caller = name.map_or(Caller::Operator, |name| Caller::Client(name.into()));
        host.user = name.map(|name| User {
            id: format!("id-{name}"),
            name: name.into(),
        });
    });
}

fn import(text: impl Into<Vec<u8>>) -> Result<Value> {
    fake::with(|host| {
        host.files
            .insert("published/notes/SKILL.md".into(), text.into())
    });
    call("import", json!({}))
}

fn briefing() -> String {
    call("brief", json!({})).unwrap()["text"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn a_file_reads_the_same_however_it_was_saved_and_is_exported_as_it_was() {
    let clean = "---\nname: notes\ndescription: >\n  Writing release\n  notes\nlicense: MIT\n---\n\nLead.\n";
    let variants = [
        clean.to_owned(),
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        format!("\n{}", clean.replace("---\n", "--- \n")),
        clean
            .replace("name: notes", "name: \"notes\" # its folder")
            .trim_end()
            .to_owned(),
    ];
    for text in variants {
        import(text.clone()).unwrap();
        let skill = &call("read", json!({"name": "notes"})).unwrap()["skill"];
        assert_eq!(skill["description"], "Writing release notes", "{text:?}");
        assert_eq!(skill["body"], "Lead.", "{text:?}");
        call("export", json!({"overwrite": true})).unwrap();
        assert_eq!(
            fake::with(|host| host.files.remove("notes/SKILL.md")),
            Some(text.into())
        );
    }
}

#[test]
fn a_file_that_is_wrong_is_named_with_its_cause_and_nothing_is_stored() {
    let sound = b"---\nname: first\ndescription: Sound\n---\n".to_vec();
    fake::with(|host| host.files.insert("published/first/SKILL.md".into(), sound));
    let cases: [(&[u8], &str); 6] = [
        (b"Just text", "front matter"),
        (b"---\nname: notes\n---\n", "needs a description"),
        (
            b"---\nname: notes\ndescription: Use when: always\n---\n",
            "line 3",
        ),
        (b"---\nname: ../notes\ndescription: x\n---\n", "lower-case"),
        (
            b"---\nname: first\ndescription: x\n---\n",
            "has the name first too",
        ),
        (b"\xff\xfe-\0-\0-\0", "not UTF-8"),
    ];
    for (text, cause) in cases {
        let message = import(text).unwrap_err().message;
        assert!(
            message.contains("published/notes/SKILL.md") && message.contains(cause),
            "{message}"
        );
    }
    assert!(fake::with(|host| host.deployment_storage.is_empty()));
}

#[test]
fn an_approved_change_keeps_the_further_files_and_the_rest_of_the_front_matter() {
    fake::with(|host| {
        host.files
            .insert("published/notes/forms/a.txt".into(), b"A form".to_vec())
    });
    import("---\nname: notes\ndescription: Old\nlicense: MIT\n---\nOld body\n").unwrap();
    sign_in(Some("first"));
    save("notes", "New body").unwrap();
    assert_eq!(
        call("read", json!({"name": "notes"})).unwrap()["skill"]["body"],
        "Old body"
    );

    sign_in(None);
    let approved = call("approve", json!({"name": "notes"})).unwrap();
    let diff = approved["diff"].as_str().unwrap();
    assert!(
        diff.contains("-Old body") && diff.contains("+New body") && diff.contains(" license: MIT"),
        "{diff}"
    );
    assert_eq!(
        call("read", json!({"name": "notes", "file": "forms/a.txt"})).unwrap()["text"],
        "A form"
    );
    assert!(briefing().contains("Writing: notes"));
}

#[test]
fn a_proposal_is_its_makers_alone_and_a_replaced_one_cannot_be_approved() {
    sign_in(Some("first"));
    let read_by_operator = save("notes", "Harmless").unwrap()["proposalId"].clone();
    save("notes", "Swapped").unwrap();
    sign_in(Some("second"));
    assert_eq!(
        call("proposals", json!({})).unwrap()["proposals"],
        json!([])
    );
    assert_eq!(
        call("reject", json!({"name": "notes"})).unwrap_err().code,
        Code::NotFound
    );

    sign_in(None);
    let approval = call(
        "approve",
        json!({"name": "notes", "proposalId": read_by_operator}),
    );
    assert_eq!(approval.unwrap_err().code, Code::NotFound);
    assert_eq!(briefing(), "");
}

#[test]
fn old_versions_go_with_their_files_and_a_deleted_skill_keeps_its_history() {
    for number in 0..30 {
        save("notes", &format!("Body {number}")).unwrap();
    }
    call("delete", json!({"name": "notes"})).unwrap();
    let versions = call("history", json!({"name": "notes"})).unwrap()["versions"].clone();
    assert_eq!(versions.as_array().unwrap().len(), 20);
    assert_eq!(
        call("read", json!({"name": "notes", "version": 30})).unwrap()["skill"]["body"],
        "Body 29"
    );
    let files = fake::with(|host| {
        host.deployment_storage
            .keys()
            .filter(|key| key.starts_with("file/"))
            .count()
    });
    assert_eq!(files, 19);
    assert_eq!(briefing(), "");
    call("restore", json!({"name": "notes"})).unwrap();
    assert_eq!(
        call("read", json!({"name": "notes"})).unwrap()["skill"]["body"],
        "Body 29"
    );
}

#[test]
fn the_briefing_stays_short_and_says_how_to_find_the_rest() {
    for number in 0..60 {
        let description = "\"é\" ".repeat(200);
        call(
            "save",
            json!({"name": format!("skill-{number}"), "description": description, "body": "x"}),
        )
        .unwrap();
    }
    assert!(briefing().len() < 4000);
    assert!(briefing().contains("more. Find them with skill.list"));
}

#[test]
fn the_operators_agents_see_and_replace_only_their_own_proposals() {
    for session in ["ses_1", "ses_2"] {
        fake::with(|host| host.caller = Caller::Agent(session.into()));
        assert_eq!(
            call("proposals", json!({})).unwrap()["proposals"],
            json!([])
        );
        save("notes", session).unwrap();
    }
    sign_in(None);
    assert_eq!(
        call("proposals", json!({})).unwrap()["message"],
        "2 proposals wait."
    );
}
