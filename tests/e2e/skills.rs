//! The `skill` family with real folders and real agents.

use std::fs;

use end_to_end::*;

on_both_lines!(agents_are_told_of_approved_skills_and_only_propose);

const PUBLISHED: &str = "\u{feff}---\r\nname: pdf-forms\r\ndescription: >-\r\n  Filling in\r\n  PDF forms\r\n\
                         metadata:\r\n  version: \"1.0\"\r\n---\r\n\r\nRun scripts/fill.py.\r\n";

fn with_skills(line: Line) -> Server {
    let server = Server::new(line);
    server.settings(json!({"skills": {"enabled": true}}));
    server.started()
}

fn agents_are_told_of_approved_skills_and_only_propose(line: Line) {
    let server = Server::running(line);
    server.refused(
        403,
        r#""skills": {"enabled": true}"#,
        "skill.list",
        json!({}),
    );
    assert_lacks(server.tool("openchamber").unwrap(), "skill");
    server.settings(json!({"skills": {"enabled": true}}));
    until(|| {
        server
            .tool("openchamber")
            .unwrap()
            .to_string()
            .contains("skill.read")
    });

    let skill = json!({"name": "notes", "description": "Writing release notes", "body": "Lead with what changed."});
    assert_eq!(
        server.agent("openchamber", "skill.save", skill)["data"]["status"],
        "proposed"
    );
    assert_has(
        server.agent("openchamber", "skill.approve", json!({"name": "notes"})),
        "only the operator",
    );
    assert_lacks(server.model_request(), "Writing release notes");
    assert_has(
        server.cli("skill proposals").ok(),
        "+Lead with what changed.",
    );
    assert_has(
        server.cli("skill approve notes").ok(),
        "+Lead with what changed.",
    );

    let told = server.model_request();
    assert_has(&told, "Writing release notes");
    assert_lacks(&told, "Lead with");
    assert_has(
        server.agent("openchamber", "skill.read", json!({"name": "notes"})),
        "Lead with",
    );
    assert_has(server.cli("skill history notes").ok(), "agent");

    server.agent("openchamber", "skill.delete", json!({"name": "notes"}));
    server.cli("skill reject notes").ok();
    server.cli("skill read notes").ok();
    server.cli("skill delete notes").ok();
    assert_lacks(server.model_request(), "Writing release notes");
}

#[test]
fn a_published_skill_comes_back_byte_for_byte() {
    let server = with_skills(Line::Two);
    let files: [(&str, &[u8]); 3] = [
        ("SKILL.md", PUBLISHED.as_bytes()),
        ("scripts/fill.py", b"print('filled')\n"),
        ("assets/blank form.pdf", b"%PDF\xff\0"),
    ];
    let outside = server.root.join("published");
    for folder in [
        outside.join("skills"),
        server.project.join(".opencode/skills"),
    ] {
        for (path, bytes) in files {
            write(folder.join("pdf-forms").join(path), bytes);
        }
    }
    assert_has(
        server
            .cli(&format!("skill import {}", outside.display()))
            .ok(),
        "added",
    );
    assert_has(
        server.cli("skill import .opencode/skills").ok(),
        "unchanged",
    );
    assert_has(server.cli("skill list").ok(), "Filling in PDF forms");
    assert_eq!(
        server
            .cli("skill read pdf-forms --file scripts/fill.py -q")
            .ok(),
        "print('filled')"
    );

    let exported = server.project.join("out/pdf-forms");
    write(exported.join("SKILL.md"), "my own");
    server
        .cli("skill export out")
        .fails(1, "exists and differs");
    assert!(!exported.join("scripts").exists());
    server.cli("skill export out --overwrite").ok();
    for (path, bytes) in files {
        assert_eq!(fs::read(exported.join(path)).unwrap(), bytes);
    }

    std::os::unix::fs::symlink(server.home.join("token"), exported.join("notes.txt")).unwrap();
    server
        .cli("skill import out")
        .fails(2, "notes.txt is a link");
    assert_eq!(
        server
            .call_with(&server.new_token("script"), "skill.import", json!({}))
            .0,
        403
    );
}
