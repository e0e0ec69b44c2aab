//! What a trivial call costs in Python and in JavaScript, beside one in Rust.

use std::process::Command;

use end_to_end::*;

use crate::{Connection, medians, report};

const PYTHON: &str = r#"
from sdk import Family

family = Family("python", version="1", description="Does nothing")

@family.action("Do nothing")
def nothing():
    return {"done": True}

WitWorld = family.exports()
"#;

const JAVASCRIPT: &str = r#"
import { family } from "./sdk.js";

export const { describe, invoke } = family({
  name: "js",
  version: "1",
  description: "Does nothing",
  actions: [{ name: "nothing", title: "Do nothing", run: () => ({ done: true }) }],
});
"#;

pub(crate) fn measure() {
    let server = Server::new(Line::Two);
    install(&server, "python", "app.py", PYTHON);
    install(&server, "js", "app.js", JAVASCRIPT);
    let server = server.started();
    pause(3000);

    let mut rust = Connection::to_action(&server, "projects.list", json!({}));
    for (family, language) in [("python", "Python"), ("js", "JavaScript")] {
        let mut other = Connection::to_action(&server, &format!("{family}.nothing"), json!({}));
        let rounds: Vec<_> = (0..2000).map(|_| [other.time(), rust.time()]).collect();
        let [time, in_rust] = medians(&rounds);
        report(
            &format!("A trivial call in {language}, over HTTP"),
            format!("{time:.2} ms"),
            format!("{in_rust:.2} ms for `projects.list`"),
            "under 1 ms",
            time < 1.0,
        );
    }
}

/// From the language's template, with that source in place of its own.
fn install(server: &Server, language: &str, file: &str, source: &str) {
    server
        .cli(&format!("component new {language} --lang {language}"))
        .ok();
    let folder = server.project.join(language);
    write(folder.join(file), source);
    // With this user's own environment, which says where packages come from.
    let mut build = Command::new(&server.program);
    build
        .args(["component", "build"])
        .env("CHAMBERLAIN_HOME", &server.home)
        .current_dir(folder);
    let wasm = Printed::from(build.output().unwrap()).ok();
    server.install(wasm);
}
