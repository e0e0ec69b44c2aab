//! What users cost: their tokens, their runtimes' start, the relay, idle ones, and long lists.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::process::{Command, Stdio};
use std::time::Instant;

use end_to_end::*;

use crate::calls::requests_per_second;
use crate::idle::idle_memory;
use crate::{Connection, median, medians, percentile, report};

pub(crate) fn measure() {
    let issuer = Issuer::start();
    let server = issuer
        .server(json!({"users": {"requestsPerMinute": 100_000_000}}))
        .started();
    let user = server.add_user("first");
    jwt_rate(&user, &issuer);
    idle_users(&server);
    relay(&user);
    long_list(&user);
    drop(server);
    cold_start();
}

fn jwt_rate(user: &Caller<'_>, issuer: &Issuer) {
    let server = user.server;
    let tokens = [issuer.token("jwt", "one", json!({})), user.token.clone()];
    let requests = tokens.map(|token| server.raw_call_with(&token, "projects.list", json!({})));
    let rounds = [(); 3].map(|()| {
        requests
            .each_ref()
            .map(|request| requests_per_second(server, request))
    });
    let [with_jwt, with_token] = medians(&rounds);
    let share = 100.0 * with_jwt / with_token;
    report(
        "A user's `projects.list` with a JWT",
        format!("{with_jwt:.0}/s, {share:.0}%"),
        format!("{with_token:.0}/s with a token"),
        "at least 80%",
        share >= 80.0,
    );
}

/// Each has a token, and has made one call.
fn idle_users(server: &Server) {
    let operator = server.caller(&server.token());
    let before = idle_memory(server);
    for number in 0..1000 {
        let name = format!("idle-{number}");
        operator.http(
            "POST",
            "/api/admin/users",
            &json!({"name": name}).to_string(),
        );
        let token = json!({"name": name, "user": name}).to_string();
        let made: Value = operator
            .http("POST", "/api/admin/tokens", &token)
            .1
            .parse()
            .unwrap();
        server
            .caller(text(&made["token"]))
            .ok("session.list", json!({}));
    }
    let more = idle_memory(server) - before;
    report(
        "1,000 idle users",
        format!("{more:.1} MB more"),
        format!("{before:.0} MB with two"),
        "under 10 MB",
        more < 10.0,
    );
}

/// A command that prints the status and the seconds to the first byte of each of 200 answers.
fn timed_model_calls(url: &str, key: &str) -> String {
    let body = json!({"model": "echo", "messages": [{"role": "user", "content": "x"}]});
    format!(
        "curl -sf -w '%{{stderr}}%{{http_code}}:%{{time_starttransfer}} ' -H 'authorization: Bearer {key}' -d '{body}' \
         '{url}/chat/completions?[1-200]' 2>&1 >/dev/null"
    )
}

fn relay(user: &Caller<'_>) {
    let server = user.server;
    let session = user.session(json!({}));
    let runtimes_token = process::descendants(server.pid())
        .into_iter()
        .find_map(|pid| {
            let environment = std::fs::read_to_string(format!("/proc/{pid}/environ")).ok()?;
            let (_, token) = environment.split_once("CHAMBERLAIN_AGENT_TOOL_TOKEN=")?;
            let token = token.split('\0').next()?;
            environment
                .contains("CHAMBERLAIN_USER_RUNTIME")
                .then(|| token.to_owned())
        });
    let inside = timed_model_calls(
        "http://127.0.0.1:29870/relay/team",
        &runtimes_token.unwrap(),
    );
    let outside = timed_model_calls(&server.model.site.url("/v1"), KEY);
    let median_of = |printed: String| {
        let times: Vec<f64> = printed
            .split_whitespace()
            .filter_map(|word| word.strip_prefix("200:")?.parse().ok())
            .collect();
        assert_eq!(times.len(), 200, "{printed}");
        1000.0 * percentile(times, 0.5)
    };
    let relayed = median_of(user.shell(&session, &format!("sleep 3; {inside}")));
    let direct = Command::new("sh")
        .args(["-c", &outside])
        .env_clear()
        .output();
    let direct = median_of(Printed::from(direct.unwrap()).ok());
    report(
        "A model's first token through the relay",
        format!("{relayed:.2} ms, {:.2} ms more", relayed - direct),
        format!("{direct:.2} ms straight from the model"),
        "under 2 ms more",
        relayed - direct < 2.0,
    );
}

/// Copies the host's record of the one session that users have, once for each number.
pub(crate) fn copy_session(server: &Server, Range { start, end }: Range<usize>) {
    let copy = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT {start} UNION SELECT n + 1 FROM numbers WHERE n + 1 < {end})
         INSERT INTO user_sessions
         SELECT id || n, user, project, updated_at - n, 0,
             json_set(session, '$.id', id || n, '$.summary.updatedAt', updated_at - n)
         FROM numbers, (SELECT * FROM user_sessions LIMIT 1)"
    );
    server.sql(&server.home.join("chamberlain.db"), &copy);
}

fn long_list(user: &Caller<'_>) {
    let server = user.server;
    let request = server.raw_call_with(&user.token, "session.list", json!({"limit": 50}));
    let mut connection = Connection::new(server, request);
    let mut time_with_copies = |numbers| {
        copy_session(server, numbers);
        median(101, || connection.time())
    };
    let few = time_with_copies(1..50);
    let many = time_with_copies(50..10_000);
    report(
        "A user's `session.list`, 50 of 10,000",
        format!("{many:.1} ms"),
        format!("{few:.1} ms for 50 of 50"),
        "under 10 ms",
        many < 10.0,
    );
}

fn cold_start() {
    let server = Server::for_team(json!({"users": {"idleSeconds": 1}})).started();
    let user = server.user("first");
    let mut rounds = Vec::new();
    // The first round of each makes OpenCode's database.
    for round in 0..8 {
        let confined = time_to_model(&server, &format!("confined {round}"), |prompt| {
            user.session(json!({"prompt": prompt}))
        });
        until(|| process::named(server.pid(), "bwrap").is_empty());
        let bare = time_to_model(&server, &format!("bare {round}"), |prompt| {
            prompt_bare_opencode(&server, prompt)
        });
        pause(1000);
        rounds.push([confined, bare]);
    }
    let [confined, bare] = medians(&rounds[1..]);
    report(
        "A first prompt on a cold runtime, to the model",
        format!("{confined:.0} ms, {:.2} times", confined / bare),
        format!("{bare:.0} ms for OpenCode alone"),
        "at most 1.3 times",
        confined / bare <= 1.3,
    );
}

/// What `send` returns is kept until the model has the prompt.
fn time_to_model<T>(server: &Server, prompt: &str, send: impl FnOnce(&str) -> T) -> f64 {
    let began = Instant::now();
    let _kept = send(prompt);
    let arrived = eventually(|| {
        let mut requests = server.model.site.seen().into_iter();
        requests
            .find(|seen| seen.body.contains(prompt))
            .map(|seen| seen.at)
    });
    (arrived - began).as_secs_f64() * 1000.0
}

/// Starts an OpenCode, which ends when the result is dropped, and prompts a new session.
fn prompt_bare_opencode(server: &Server, prompt: &str) -> impl Sized + use<> {
    let folder = server.root.join("bare");
    write(folder.join("work/file"), "");
    let mut guardian = process::guarded(server.line.binary())
        .args(["serve", "--port", "0"])
        .current_dir(&folder)
        .env_clear()
        .envs(server.environment())
        .env("HOME", &folder)
        .env("OPENCODE_SERVER_PASSWORD", "password")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(guardian.stdout.take().unwrap())
        .lines()
        .map_while(Result::ok);
    let address =
        lines.find_map(|line| Some(line.split_once("listening on http://")?.1.trim().to_owned()));
    let address = address.unwrap();
    let post = |path: &str, body: Value| -> Value {
        let request = ureq::post(format!("http://opencode:password@{address}{path}"))
            .config()
            .proxy(None)
            .build();
        let mut response = request
            .content_type("application/json")
            .send(body.to_string())
            .unwrap();
        response
            .body_mut()
            .read_to_string()
            .unwrap()
            .parse()
            .unwrap()
    };
    let session = post(
        "/api/session",
        json!({"title": "test", "location": {"directory": folder.join("work")}}),
    );
    post(
        &format!("/api/session/{}/prompt", text(&session["data"]["id"])),
        json!({"text": prompt}),
    );
    let stdin = guardian.stdin.take();
    std::thread::spawn(move || (lines.count(), guardian.wait()));
    stdin
}
