//! An OpenAI-compatible model whose answers the prompt dictates. These lines of a prompt are
//! obeyed:
//!
//! | Line | Effect |
//! |---|---|
//! | `SLEEP 1500` | Waits that many milliseconds first |
//! | `HOLD name` | Waits until the test calls [`Model::release`] |
//! | `FAIL 400` | Answers with that status, and an error that quotes the key and a URL |
//! | `CALL tool {…}` | Calls the tool, then answers `RESULT` and its output |
//! | `THEN tool {…}` | Calls this one after the call before it. There may be several |
//! | `SAY "…"` | Answers with that JSON string, after any calls |
//! | `LEARN {…}` | The review of this session finds that lesson |
//! | `DRIP 20 50` | Reasons, and then says `w0 w1 …`: 20 words, one every 50 ms |
//! | `HALF emoji` | Answers with the first half of an emoji, a lone surrogate |
//! | `VERDICTS a b` | What the judge of this goal says, turn by turn. The last one repeats |
//! | `NOTE text` | The judge remarks that, on a line of its own |
//!
//! Anything else is answered with `ECHO` and the prompt.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Reply, Seen, Site, pause};

pub const KEY: &str = "scripted-key";
const REVIEW: &str = "You decide what is worth keeping";
/// Stands for what no Rust string can hold, until the JSON is written.
const HALF_AN_EMOJI: &str = "<half an emoji>";

#[derive(Default)]
struct Script {
    released: Mutex<HashSet<String>>,
    release: Condvar,
    judged: Mutex<HashMap<String, usize>>,
    /// Prompts in plain words, each with the directives that it stands for.
    taught: Mutex<HashMap<String, String>>,
}

pub struct Model {
    pub site: Site,
    script: Arc<Script>,
}

impl Model {
    pub fn start() -> Self {
        let script = Arc::<Script>::default();
        let shared = script.clone();
        Self {
            site: Site::start(move |seen| shared.answer(seen)),
            script,
        }
    }

    pub fn release(&self, name: &str) {
        self.script.released.lock().unwrap().insert(name.to_owned());
        self.script.release.notify_all();
    }

    /// From now on, that prompt is obeyed as these directives. A person can then read the session.
    pub fn teach(&self, prompt: &str, directives: &[String]) {
        let mut taught = self.script.taught.lock().unwrap();
        taught.insert(prompt.to_owned(), in_turn(directives));
    }

    /// The requests of agents' turns whose last message holds the text.
    /// Titles and judges have no tools.
    pub fn turns_about(&self, text: &str) -> Vec<Value> {
        let requests = self
            .site
            .seen()
            .into_iter()
            .filter_map(|seen| serde_json::from_str::<Value>(&seen.body).ok());
        requests
            .filter(|request| has_tools(request) && latest_text(request).contains(text))
            .collect()
    }

    /// The requests that review a session which holds the text.
    pub fn reviews_of(&self, text: &str) -> Vec<Value> {
        let seen = self.site.seen().into_iter();
        seen.filter(|seen| seen.body.contains(REVIEW) && seen.body.contains(text))
            .map(|seen| serde_json::from_str(&seen.body).unwrap())
            .collect()
    }

    /// OpenCode's configuration for this model as its only provider.
    pub fn config(&self) -> Value {
        let models = json!({
            "echo": {
                "name": "Echo",
                "variants": {"high": {"reasoningEffort": "high"}},
                // A thousand tokens of input cost 1.
                "cost": {"input": 1000, "output": 0},
            },
            "other": {"name": "Other"},
        });
        json!({
            "model": "scripted/echo",
            "enabled_providers": ["scripted"],
            "provider": {"scripted": self.provider(KEY, models)},
        })
    }

    pub fn provider(&self, key: &str, models: Value) -> Value {
        json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": self.site.url("/v1"), "apiKey": key},
            "models": models,
        })
    }
}

fn has_tools(request: &Value) -> bool {
    request["tools"]
        .as_array()
        .is_some_and(|tools| !tools.is_empty())
}

/// What was said since the model last spoke.
fn latest_text(request: &Value) -> String {
    let messages = request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .take_while(|message| message["role"] == "user" || message["role"] == "tool");
    let mut texts: Vec<String> = messages.map(message_text).collect();
    texts.reverse();
    texts.join("\n")
}

fn message_text(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n"),
        content => content.as_str().unwrap_or_default().to_owned(),
    }
}

fn directive<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines()
        .rev()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
}

impl Script {
    fn answer(&self, seen: &Seen) -> Reply {
        if seen.header("authorization") != format!("Bearer {KEY}") {
            return Reply::new(
                401,
                "application/json",
                json!({"error": {"message": "wrong key"}}),
            );
        }
        if seen.path.ends_with("/models") {
            return Reply::new(
                200,
                "application/json",
                json!({"data": [{"id": "echo"}, {"id": "other"}]}),
            );
        }
        let request = self.as_taught(serde_json::from_str(&seen.body).unwrap());
        let text = latest_text(&request);
        let last = request["messages"].as_array().unwrap().last().unwrap();
        if last["role"] == "tool" {
            return match next_call(&request) {
                Some(call) => call_tool(&request, &call),
                None => {
                    let dictated =
                        prompt_with_calls(&request).and_then(|(_, prompt)| dictated(&prompt));
                    say(&request, &dictated.unwrap_or(format!("RESULT {text}")))
                }
            };
        }
        if has_tools(&request) {
            return self.follow_directives(&request, &text);
        }
        if text.contains("You judge whether") {
            return say(&request, &self.next_verdict(&text));
        }
        if text.contains(REVIEW) {
            return say(&request, &lessons_in(&text));
        }
        say(&request, "Scripted title")
    }

    fn as_taught(&self, mut request: Value) -> Value {
        let taught = self.taught.lock().unwrap();
        for message in request["messages"].as_array_mut().unwrap() {
            let text = message_text(message);
            if let Some(directives) = text.lines().find_map(|line| taught.get(line)) {
                message["content"] = json!(directives);
            }
        }
        request
    }

    fn next_verdict(&self, question: &str) -> String {
        let case: Value =
            serde_json::from_str(&question[question.find("{\"objective\"").unwrap()..]).unwrap();
        let objective = case["objective"].as_str().unwrap();
        let verdicts: Vec<&str> = directive(objective, "VERDICTS")
            .unwrap_or("complete")
            .split(' ')
            .collect();
        let round = *self
            .judged
            .lock()
            .unwrap()
            .entry(objective.to_owned())
            .and_modify(|round| *round += 1)
            .or_default();
        let verdict = verdicts[round.min(verdicts.len() - 1)];
        let note = directive(objective, "NOTE")
            .map_or(format!("round {round}"), |note| format!("\n{note}"));
        json!({"verdict": verdict, "note": note}).to_string()
    }

    fn follow_directives(&self, request: &Value, text: &str) -> Reply {
        pause(directive(text, "SLEEP").map_or(0, |time| time.parse().unwrap()));
        if let Some(name) = directive(text, "HOLD") {
            drop(self.release.wait_timeout_while(
                self.released.lock().unwrap(),
                Duration::from_secs(4000),
                |released| !released.contains(name),
            ));
        }
        if let Some((words, pause)) = directive(text, "DRIP").and_then(|drip| drip.split_once(' '))
        {
            return drip(request, words.parse().unwrap(), pause.parse().unwrap());
        }
        if directive(text, "HALF").is_some() {
            return say(request, &format!("cut {HALF_AN_EMOJI}"));
        }
        if let Some(status) = directive(text, "FAIL") {
            let message = format!("scripted failure for {KEY} at http://provider.invalid/v1");
            let error = json!({"error": {"message": message}});
            return Reply::new(status.parse().unwrap(), "application/json", error);
        }
        match directive(text, "CALL") {
            Some(call) => call_tool(request, call),
            None => say(request, &dictated(text).unwrap_or(format!("ECHO {text}"))),
        }
    }
}

fn dictated(prompt: &str) -> Option<String> {
    directive(prompt, "SAY").map(|text| serde_json::from_str(text).unwrap())
}

/// The place and the text of the newest prompt that calls a tool.
fn prompt_with_calls(request: &Value) -> Option<(usize, String)> {
    let messages = request["messages"].as_array().unwrap();
    let place = messages.iter().rposition(|message| {
        message["role"] == "user" && message_text(message).contains("CALL ")
    })?;
    Some((place, message_text(&messages[place])))
}

/// The `THEN` that is due after the tool results so far.
fn next_call(request: &Value) -> Option<String> {
    let (place, prompt) = prompt_with_calls(request)?;
    let results = request["messages"].as_array().unwrap()[place..]
        .iter()
        .filter(|message| message["role"] == "tool");
    let mut calls = prompt.lines().filter_map(|line| line.strip_prefix("THEN "));
    calls.nth(results.count() - 1).map(str::to_owned)
}

fn call_tool(request: &Value, call: &str) -> Reply {
    let (name, arguments) = call.split_once(' ').unwrap();
    let call = json!({
        "index": 0,
        "id": format!("call_{}", fastrand::u64(..)),
        "type": "function",
        "function": {"name": name, "arguments": arguments},
    });
    stream(
        json!({"role": "assistant", "tool_calls": [call]}),
        "tool_calls",
        request,
    )
}

fn lessons_in(question: &str) -> String {
    let messages: Vec<Value> =
        serde_json::from_str(&question[question.find("[{\"from\"").unwrap()..]).unwrap();
    let prompts = messages.iter().filter(|message| message["from"] == "user");
    let lines = prompts.flat_map(|message| crate::text(&message["text"]).lines());
    let lessons = lines.filter_map(|line| serde_json::from_str(line.strip_prefix("LEARN ")?).ok());
    json!({"lessons": lessons.collect::<Vec<Value>>()}).to_string()
}

/// A prompt that makes the agent call an action.
pub fn calling(action: &str, parameters: Value) -> String {
    format!(
        "CALL openchamber {}",
        json!({"action": action, "parameters": parameters})
    )
}

/// A prompt that makes the agent do what each of those would, in turn.
pub fn in_turn(prompts: &[String]) -> String {
    prompts.join("\n").replace("\nCALL ", "\nTHEN ")
}

fn say(request: &Value, text: &str) -> Reply {
    stream(
        json!({"role": "assistant", "content": text}),
        "stop",
        request,
    )
}

fn chunk(choice: Value, usage: Value) -> Value {
    json!({
        "id": "scripted",
        "object": "chat.completion.chunk",
        "created": 0,
        "model": "echo",
        "choices": [choice],
        "usage": usage,
    })
}

/// Each message counts as 300 tokens, so that a conversation's count grows.
fn events(deltas: Vec<Value>, finish: &str, request: &Value) -> Vec<String> {
    let tokens = 300 * request["messages"].as_array().unwrap().len();
    let last = chunk(
        json!({"index": 0, "delta": {}, "finish_reason": finish}),
        json!({"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}),
    );
    let chunks = deltas
        .into_iter()
        .map(|delta| chunk(json!({"index": 0, "delta": delta}), Value::Null));
    let data = chunks
        .chain([last])
        .map(|chunk| chunk.to_string())
        .chain(["[DONE]".to_owned()]);
    data.map(|data| format!("data: {data}\n\n")).collect()
}

fn stream(delta: Value, finish: &str, request: &Value) -> Reply {
    let body = events(vec![delta], finish, request).concat();
    Reply::new(
        200,
        "text/event-stream",
        body.replace(HALF_AN_EMOJI, r"\ud83d"),
    )
}

fn drip(request: &Value, words: usize, pause_ms: u64) -> Reply {
    let mut deltas = vec![json!({"role": "assistant", "reasoning_content": "Thinking"})];
    deltas.extend((0..words).map(|word| json!({"content": format!("w{word} ")})));
    Reply::dripping(
        events(deltas, "stop", request),
        Duration::from_millis(pause_ms),
    )
}
