//! The work that a soak keeps going, and what must hold of it afterwards. Any call may fail, but
//! what a server has acknowledged stands.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use end_to_end::*;

const TASK_PROMPT: &str = "SLEEP 700\nscheduled work";
const DRIPPED: &str = "w0 w1 w2 w3 w4";
/// A list has the newest 1,000 deliveries, among them some whose answer was lost.
const SURELY_LISTED: usize = 900;

pub(crate) struct Work {
    task: Value,
    hook: Hook,
    answered: AtomicUsize,
    /// Streams that had some text.
    pub(crate) heard: AtomicUsize,
    /// The deliveries that were answered with 202, the oldest first.
    accepted: Mutex<Vec<String>>,
    keys: Mutex<BTreeSet<String>>,
    deleted: Mutex<Vec<Value>>,
    /// When each slot's run began, if it did.
    slots: Mutex<BTreeMap<u64, u64>>,
    pub(crate) missed: Mutex<BTreeSet<u64>>,
}

fn unique(prefix: &str) -> String {
    format!("{prefix}-{}", fastrand::u64(..))
}

impl Work {
    /// The server must have the rogue.
    pub(crate) fn begin(server: &Server) -> Self {
        let task = json!({"name": "soak", "prompt": TASK_PROMPT, "model": server.model_name(), "cron": "*/2 * * * * *"});
        let words = "soak --action rogue.do --project app --per-minute 1000 --allow-unconfined";
        Self {
            task: json!({"taskId": server.ok("schedule.create", task)["task"]["id"]}),
            hook: server.add_hook(words, &json!({"what": "mark", "with": "{{body.id}}"})),
            answered: AtomicUsize::default(),
            heard: AtomicUsize::default(),
            accepted: Mutex::default(),
            keys: Mutex::default(),
            deleted: Mutex::default(),
            slots: Mutex::default(),
            missed: Mutex::default(),
        }
    }

    pub(crate) fn write(&self, server: &Server) {
        let key = unique("key");
        if server
            .call("rogue.do", json!({"what": "put", "with": key}))
            .0
            == 200
        {
            self.keys.lock().unwrap().insert(key);
        }
    }

    pub(crate) fn converse(&self, server: &Server) {
        self.converse_as(
            server,
            &server.token(),
            "session.create",
            json!({"title": "turn"}),
        );
    }

    /// Whether it was answered. A wait must never give another turn's answer.
    pub(crate) fn converse_as(
        &self,
        server: &Server,
        token: &str,
        action: &str,
        input: Value,
    ) -> bool {
        let prompt = unique("turn");
        let turn = json!({"prompt": prompt, "wait": true, "timeout": 30, "lastAssistant": true});
        let (200, result) = server.call_with(token, action, merged(&input, turn)) else {
            return false;
        };
        assert_eq!(
            result["lastAssistantMessage"]["text"],
            format!("ECHO {prompt}")
        );
        self.answered.fetch_add(1, Ordering::Relaxed);
        true
    }

    pub(crate) fn follow_and_delete(&self, server: &Server) {
        if let Some(session) = begin_dripping(server) {
            self.follow_and_delete_session(server, session);
        }
    }

    /// A stream never repeats or garbles a word.
    pub(crate) fn follow_and_delete_session(&self, server: &Server, session: Value) {
        let mut stream = String::new();
        if let Some(mut reader) = server.try_stream("session.follow", session.clone()) {
            _ = reader.read_to_string(&mut stream);
        }
        let events = stream
            .split("\n\n")
            .filter_map(|event| event.split_once("event: text\ndata: "));
        let deltas = events.filter_map(|(_, data)| serde_json::from_str::<Value>(data).ok());
        let heard: String = deltas.map(|data| text(&data["delta"]).to_owned()).collect();
        assert!(DRIPPED.contains(heard.trim()), "the stream said {heard:?}");
        if !heard.is_empty() {
            self.heard.fetch_add(1, Ordering::Relaxed);
        }

        if server.call("session.delete", session.clone()).0 == 200 {
            self.deleted.lock().unwrap().push(session);
        }
    }

    /// Twice, as a sender does that is unsure.
    pub(crate) fn deliver(&self, server: &Server) {
        let id = unique("delivery");
        let statuses = [(); 2].map(|()| self.hook.deliver(server, &id, json!({"id": id})).0);
        if statuses.contains(&202) {
            self.accepted.lock().unwrap().push(id);
        }
    }

    pub(crate) fn note_runs(&self, server: &Server) {
        let (_, listed) = server.call("schedule.runs", merged(&self.task, json!({"limit": 100})));
        for run in listed["runs"].as_array().into_iter().flatten() {
            let Some(slot) = run["scheduledFor"].as_u64() else {
                continue;
            };
            if run["status"] == "missed" {
                self.missed.lock().unwrap().insert(slot);
            }
            if let Some(began) = run["startedAt"].as_u64() {
                let first = *self.slots.lock().unwrap().entry(slot).or_insert(began);
                assert_eq!(first, began, "a slot was claimed twice");
            }
        }
    }

    /// Returns once its last run has ended.
    pub(crate) fn stop_task(&self, server: &Server) {
        server.ok(
            "schedule.toggle",
            merged(&self.task, json!({"disabled": true})),
        );
        until(|| server.ok("schedule.status", json!({}))["runningScheduledTasksCount"] == 0);
    }

    pub(crate) fn resume_task(&self, server: &Server) {
        server.ok(
            "schedule.toggle",
            merged(&self.task, json!({"disabled": false})),
        );
    }

    pub(crate) fn check(&self, servers: &[&Server]) {
        let server = servers[0];
        self.stop_task(server);
        assert_lacks(
            server.ok("schedule.runs", merged(&self.task, json!({"limit": 1000}))),
            "\"running\"",
        );
        self.note_runs(server);
        let slots = self.slots.lock().unwrap().len();
        let prompted: usize = servers
            .iter()
            .map(|host| host.model.turns_about(TASK_PROMPT).len())
            .sum();
        assert!(prompted <= slots, "{prompted} prompts for {slots} slots");

        let deliveries = eventually(|| {
            let listed = server
                .cli("hook deliveries soak --limit 1000 --json")
                .json()["deliveries"]
                .clone();
            let is_open = |state: &Value| state == "queued" || state == "running";
            (!column(&listed, "state").iter().any(is_open)).then_some(listed)
        });
        let stored = server.ok("rogue.do", json!({"what": "keys"}));
        let stored: BTreeSet<String> = serde_json::from_value(stored["result"].clone()).unwrap();
        let keys = self.keys.lock().unwrap();
        assert!(keys.is_subset(&stored), "an acknowledged write is lost");
        let delivered = check_deliveries(&self.accepted.lock().unwrap(), &deliveries, &stored);

        let deleted = self.deleted.lock().unwrap();
        for session in deleted.iter() {
            server.refused(404, "no session", "session.status", session.clone());
        }
        let answered = self.answered.load(Ordering::Relaxed);
        let counts = [keys.len(), answered, deleted.len(), delivered, prompted];
        assert!(!counts.contains(&0), "some work never got done: {counts:?}");
        println!(
            "  {} acknowledged writes kept, {answered} turns answered, {} sessions followed and deleted, \
             {delivered} deliveries run once, {slots} slots claimed, {prompted} prompted",
            keys.len(),
            deleted.len()
        );
    }
}

/// Returns the input that names its session.
pub(crate) fn begin_dripping(server: &Server) -> Option<Value> {
    let (status, created) = server.call(
        "session.create",
        json!({"title": "drip", "prompt": "DRIP 5 100"}),
    );
    (status == 200).then(|| json!({"sessionId": created["sessionId"]}))
}

/// Returns how many have run. Each run of one has left a key that starts with its id.
fn check_deliveries(accepted: &[String], listed: &Value, stored: &BTreeSet<String>) -> usize {
    let runs_of = |id: &str| {
        let start = format!("{id} ");
        let from_there = stored.range(start.clone()..);
        from_there.take_while(|key| key.starts_with(&start)).count()
    };
    for delivery in listed.as_array().unwrap() {
        let runs = runs_of(text(&delivery["senderId"]));
        let least = usize::from(delivery["state"] == "succeeded");
        assert!((least..=1).contains(&runs), "{runs} runs of {delivery}");
    }
    let listed_ids = column(listed, "senderId");
    for id in accepted.iter().rev().take(SURELY_LISTED) {
        assert!(listed_ids.contains(&json!(id)), "the accepted {id} is lost");
    }
    for id in accepted {
        assert!(runs_of(id) <= 1, "{id} ran twice");
    }
    accepted.iter().map(|id| runs_of(id)).sum()
}
