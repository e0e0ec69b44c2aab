use chamberlain_sdk::asks::Receipt;
use chamberlain_sdk::call::Caller;
use chamberlain_sdk::sessions::{Message, Role};
use chamberlain_sdk::{Code, Result, fake};
use serde_json::{Value, json};

fn offer(actions: Value) -> Result<Value> {
    fake::with(|host| host.caller = Caller::Component("session".into()));
    fake::call(
        crate::family,
        "client.offer",
        json!({"promptId": "msg_1", "actions": actions}),
    )
}

fn invoke_after(prompt_id: &str, input: Value) -> Result<Value> {
    fake::with(|host| {
        let session = host.add_session("map");
        session.messages.push(Message {
            id: prompt_id.into(),
            role: Role::User,
            created_at: 0,
            completed_at: None,
            model: None,
            text: "Show the harbour".into(),
        });
        host.caller = Caller::Agent(session.info.id.clone());
        host.receipts = [Receipt::Answered(r#"{"shown":true}"#.into())].into();
    });
    fake::call(
        crate::family,
        "client.invoke",
        json!({"name": "zoom", "input": input}),
    )
}

#[test]
fn an_application_is_asked_only_what_fits_the_offer_of_the_newest_prompt() {
    let parameters = json!({"type": "object", "properties": {"level": {"type": "integer"}}, "required": ["level"]});
    offer(json!([{"name": "zoom", "parameters": parameters}])).unwrap();

    let wrong = invoke_after("msg_1", json!({"level": "far"})).unwrap_err();
    assert_eq!(wrong.code, Code::InvalidInput);
    assert!(wrong.message.contains("level"), "{}", wrong.message);
    assert_eq!(
        invoke_after("msg_2", json!({"level": 3})).unwrap_err().code,
        Code::NotFound
    );
    assert_eq!(fake::with(|host| host.asked.len()), 0);

    assert_eq!(
        invoke_after("msg_1", json!({"level": 3})).unwrap()["result"],
        json!({"shown": true})
    );
}

#[test]
fn an_offer_that_is_wrong_anywhere_stores_nothing() {
    let with = |parameters: Value| json!([{"name": "zoom", "parameters": parameters}]);
    // Any JSON object with unknown members is a valid schema, so this one would load.
    let on_disk = concat!(
        "file://",
        env!("CARGO_MANIFEST_DIR"),
        "/../../package.json#/devDependencies"
    );
    for actions in [
        json!([{"name": "zoom"}, {"name": "zoom"}]),
        json!([{"name": "two words"}]),
        with(json!({"type": "thing"})),
        with(json!({"$ref": on_disk})),
    ] {
        assert_eq!(
            offer(actions.clone()).unwrap_err().code,
            Code::InvalidInput,
            "{actions}"
        );
    }
    assert!(fake::with(|host| host.storage.is_empty()));
}

#[test]
fn an_offer_is_forgotten() {
    offer(json!([{"name": "zoom"}])).unwrap();
    fake::with(|host| host.now += 3 * 86_400_000);
    fake::fire_wakeups(crate::family).unwrap();
    assert!(fake::with(|host| host.storage.is_empty()));
}
