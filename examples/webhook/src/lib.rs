//! Posts JSON to a URL when a session stops or is blocked.
//!
//! The operator sets the config key `url` and grants its host. With the config key `secret` set to
//! `bearer` or `path`, the server adds the secret `token` as a header or at the end of the path.
//! For the path, the secret must be set with `--in-url`.

use chamberlain_sdk::http::{self, Placement, Request};
use chamberlain_sdk::sessions::{self, Turn};
use chamberlain_sdk::storage::{self, Moment};
use chamberlain_sdk::{Action, Failure, Family, NoInput, Result, ScopeRule, Trigger, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

chamberlain_sdk::export!(family);

/// A message that could not be delivered by then is given up.
const MAX_AGE_MS: u64 = 60 * 60 * 1000;

fn family() -> Family {
    Family::new(
        "webhook",
        env!("CARGO_PKG_VERSION"),
        "Post to a URL when a session stops or is blocked",
    )
    .needs(&["wakeups", "opencode.read", "http=*"])
    .trigger(Trigger::SessionStopped, "notice")
    .trigger(Trigger::SessionBlocked, "notice")
    .action(Action::new("test", "Send a test message", test).operator_only())
    .action(
        Action::new("notice", "Queue a message", notice)
            .internal()
            .scope(ScopeRule::Directory),
    )
    .action(Action::new("deliver", "Send a queued message", deliver).internal())
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Noticed {
    #[schemars(extend("namesSession" = true))]
    session_id: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Queued {
    body: String,
    at: u64,
}

/// A trigger fires once. A wake-up is retried with backoff, so the message goes into one.
fn notice(input: Noticed) -> Result<Value> {
    if call::config("url").is_none() {
        return Ok(json!({}));
    }
    let session = sessions::get(&input.session_id)?;
    let turn = sessions::get_turn(&input.session_id, None)?;
    let Some((event, detail)) = event_of(&turn) else {
        // It has gone on already.
        return Ok(json!({}));
    };
    // Chat services show `text`, and read these three characters as markup that can notify
    // everyone.
    let text = format!("{} {event}: {detail}", session.title)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    let body = json!({
        "event": event,
        "sessionId": session.id,
        "title": session.title,
        "directory": session.directory,
        "detail": detail,
        "text": text,
    });
    let queued = Queued {
        body: body.to_string(),
        at: call::now(),
    };
    storage::transact(|transaction| {
        transaction.wake(
            &call::uuid(),
            Moment::At(queued.at),
            "webhook.deliver",
            &queued,
        )
    })?;
    Ok(json!({}))
}

/// The event and its detail, if the turn is blocked or over.
fn event_of(turn: &Turn) -> Option<(&'static str, String)> {
    if let Turn::Waiting(requests) = turn {
        let summaries: Vec<&str> = requests
            .iter()
            .map(|request| request.summary.as_str())
            .collect();
        return Some(("blocked", summaries.join("; ")));
    }
    if !turn.is_over() {
        return None;
    }
    let detail = turn.problem().unwrap_or_else(|| "done".to_owned());
    Some(("stopped", detail))
}

fn deliver(queued: Queued) -> Result<Value> {
    if call::now() > queued.at + MAX_AGE_MS {
        call::log(
            call::Level::Warn,
            "a message is dropped, because it could not be delivered for an hour",
        );
        return Ok(json!({}));
    }
    post(queued.body)
}

fn test(_: NoInput) -> Result<Value> {
    post(json!({"event": "test", "text": "Chamberlain's webhook works."}).to_string())
}

fn post(body: String) -> Result<Value> {
    let url = call::config("url").ok_or_else(|| {
        Failure::invalid("set the URL with `chamberlain component config webhook url URL`")
    })?;
    let placement = match call::config("secret").as_deref() {
        None => None,
        Some("bearer") => Some(Placement::Header((
            "authorization".into(),
            "Bearer ".into(),
        ))),
        Some("path") => Some(Placement::Path),
        Some(_) => {
            return Err(Failure::invalid(
                "the config key secret must be bearer or path",
            ));
        }
    };
    let request = Request {
        method: "POST".into(),
        url,
        headers: vec![("content-type".into(), "application/json".into())],
        body: body.into(),
        secrets: Vec::from_iter(placement.map(|placement| ("token".into(), placement))),
    };
    match http::fetch(&request)?.status {
        status @ 200..300 => Ok(json!({"httpStatus": status})),
        status => Err(Failure::failed(format!("the webhook answered {status}"))),
    }
}

#[cfg(test)]
mod tests {
    use chamberlain_sdk::fake;

    use super::*;

    #[test]
    fn a_message_stays_queued_until_it_is_delivered() {
        fake::with(|host| {
            host.config
                .insert("url".into(), "https://example.com/hook".into());
            host.add_session("<!channel>").turn = Turn::Aborted;
            host.responses.extend([503, 200].map(|status| {
                Ok(http::Response {
                    status,
                    headers: vec![],
                    body: vec![],
                })
            }));
        });
        notice(Noticed {
            session_id: "ses_1".into(),
        })
        .unwrap();
        assert!(fake::fire_wakeups(family).is_err());
        assert!(fake::fire_wakeups(family).is_ok());
        let sent: Value =
            fake::with(|host| serde_json::from_slice(&host.requests[1].body).unwrap());
        assert_eq!(
            sent["text"],
            "&lt;!channel&gt; stopped: the turn was aborted"
        );
    }
}
