//! `make demo`: plays the main job against a real OpenCode and the scripted model, and exits.

use end_to_end::{Line, Printed, Server, json};

fn main() {
    println!("Starting a server with a real OpenCode and a scripted model, in a temporary folder.");
    let server = Server::running(Line::One);
    let inner = json!({
        "action": "session.create",
        "parameters": {
            "title": "From an agent",
            "prompt": "Hello from an agent",
            "wait": true,
            "lastAssistant": true,
        },
    });
    let through_the_tool = format!("CALL openchamber {inner}");
    let steps: [&[&str]; 6] = [
        &["projects"],
        &["models", "search"],
        &[
            "session",
            "create",
            "--title",
            "From the CLI",
            "--prompt",
            "Hello from the CLI",
            "--wait",
            "--last-assistant",
        ],
        &[
            "session",
            "create",
            "--title",
            "An agent uses the tool",
            "--prompt",
            &through_the_tool,
            "--wait",
            "--last-assistant",
        ],
        &["session", "list", "--with-status"],
        &["audit"],
    ];
    for words in steps {
        let shown: Vec<String> = words.iter().map(|word| quote(word)).collect();
        let printed = Printed::from(server.command(words).output().unwrap()).ok();
        println!("\n$ chamberlain {}\n{printed}", shown.join(" "));
    }
}

fn quote(word: &str) -> String {
    if word.contains(' ') {
        format!("'{word}'")
    } else {
        word.to_owned()
    }
}
