use chamberlain_sdk::asks::{Receipt, Subject};
use chamberlain_sdk::connectors::{Tool, Trust};
use chamberlain_sdk::{Code, Result, fake};
use serde_json::{Value, json};

fn with_tools(tools: impl IntoIterator<Item = (String, Trust)>) {
    let tools = tools.into_iter().map(|(name, trust)| Tool {
        name,
        description: "First line\nSecond line".into(),
        input_schema: r#"{"type":"object"}"#.into(),
        digest: "digest".into(),
        trust,
    });
    fake::with(|host| host.connectors.insert("records".into(), tools.collect()));
}

fn call(trust: Trust, receipt: Option<Receipt>, answer: Value) -> Result<Value> {
    with_tools([("erase".to_owned(), trust)]);
    fake::with(|host| {
        host.receipts.extend(receipt);
        host.connector_answers = [Ok(answer)].into();
    });
    let input = json!({"connector": "records", "tool": "erase", "arguments": {"id": 7}});
    fake::call(crate::family, "connector.call", input)
}

#[test]
fn a_tool_that_is_not_trusted_runs_only_when_that_very_call_is_allowed() {
    for trust in [Trust::None, Trust::Changed] {
        for receipt in [
            Receipt::Refused("No".into()),
            Receipt::Expired,
            Receipt::Unattended,
        ] {
            assert!(call(trust, Some(receipt), json!({})).is_err());
        }
    }
    assert_eq!(fake::with(|host| host.tool_calls.len()), 0);

    call(Trust::None, Some(Receipt::Allowed), json!({})).unwrap();
    let (_, subject) = fake::with(|host| host.asked.pop()).unwrap();
    assert_eq!(
        subject,
        Subject::Permission(r#"records erase {"id":7}"#.into())
    );
    assert_eq!(fake::with(|host| host.tool_calls.len()), 1);
}

#[test]
fn a_tools_own_error_is_a_failure_and_its_images_are_attachments() {
    let error = json!({"isError": true, "content": [{"type": "text", "text": "No such record"}]});
    let failure = call(Trust::ReadOnly, None, error).unwrap_err();
    assert_eq!(failure.code, Code::Failed);
    assert!(failure.message.ends_with("No such record"));

    let image = json!({"content": [{"type": "image", "mimeType": "image/png", "data": "AAEC"}]});
    let called = call(Trust::ReadOnly, None, image).unwrap();
    assert_eq!(called["content"][0]["attachment"], "content-1.png");
    assert_eq!(called["content"][0]["data"], Value::Null);
    assert_eq!(called["attachments"][0]["data"], "AAEC");
}

#[test]
fn pages_give_every_tool_once() {
    with_tools((0..45).map(|number| (format!("tool{number}"), Trust::None)));
    let mut names = Vec::new();
    let mut cursor = json!("0");
    while !cursor.is_null() {
        let input = json!({"connector": "records", "cursor": cursor});
        let page = &fake::call(crate::family, "connector.list", input).unwrap()["connectors"][0];
        names.extend(
            page["tools"]
                .as_array()
                .unwrap()
                .iter()
                .map(|tool| tool["name"].clone()),
        );
        cursor = page["nextCursor"].clone();
    }
    assert_eq!(
        names,
        (0..45)
            .map(|number| json!(format!("tool{number}")))
            .collect::<Vec<_>>()
    );
}
