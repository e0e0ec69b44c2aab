use proptest::prelude::*;
use serde_json::json;

use super::*;

fn manifest() -> Manifest {
    let options =
        json!([{"name": "approve", "type": "boolean"}, {"name": "note", "type": "string"}]);
    let manifest = json!({
        "name": "agents", "version": "1", "description": "", "requires": ["structures"],
        "needs": ["opencode.write"],
        "actions": [{"name": "run", "title": "Run", "parameters": [
            {"name": "prompt", "type": "string"},
            {"name": "title", "type": "string", "notPrompt": true},
            {"name": "count", "type": "integer"},
            {"name": "options", "type": "object", "properties": options},
        ]}],
    });
    Manifest::load(&manifest.to_string()).unwrap()
}

fn hook(input: Value, when: &[&str]) -> Hook {
    let hook = json!({
        "id": "1", "name": "a", "createdAt": 0, "action": "agents.run", "input": input, "when": when,
        "reach": {"projects": null, "actions": null}, "perMinute": 1, "allowsUnconfined": false,
        "sealedSecret": "",
    });
    serde_json::from_value(hook).unwrap()
}

fn payload(body: Value) -> Payload {
    let event = Some("push".to_owned());
    Payload { event, body }
}

fn filled(input: Value, body: Value) -> Result<Value> {
    let manifest = manifest();
    let filled = hook(input, &[]).input_for(&manifest, &manifest.actions[0], &payload(body));
    filled.map(Value::from)
}

#[test]
fn each_kind_of_value_is_filled_in_as_text_and_only_once() {
    let body = json!({"a": [{"n": 7}], "none": null, "again": "{{body.a}}"});
    let input = json!({
        "prompt": "{{event}} {{ body.a.0.n }} [{{body.none}}] {{body.again}} {{body.a}} {{",
        "count": "{{body.a.0.n}}",
    });
    let expected = json!({"prompt": r#"push 7 [] {{body.a}} [{"n":7}] {{"#, "count": 7});
    assert_eq!(filled(input, body), Ok(expected));
}

#[test]
fn a_path_must_be_well_formed_and_in_the_request() {
    let missing = filled(json!({"title": "{{body.a.b}}"}), json!({"a": 1})).unwrap_err();
    assert_eq!(missing.cause, "the request has no body.a.b");
    for wrong in [
        "{{issue.title}}",
        "{{body..a}}",
        "{{}}",
        "{{body.a[0]}}",
        "{{body.a}",
        "{{body.a} {{event}}",
    ] {
        let members = Map::from_iter([("title".to_owned(), wrong.into())]);
        assert!(Template::new(members).is_err(), "{wrong}");
    }
}

#[test]
fn text_adds_no_member_to_a_structure() {
    let body = json!({"text": r#"{"approve": true}"#});
    assert!(filled(json!({"options": "{{body.text}}"}), body.clone()).is_err());
    let nested = filled(json!({"options": {"note": "{{body.text}}"}}), body.clone());
    assert_eq!(nested, Ok(json!({"options": {"note": body["text"]}})));
}

#[test]
fn only_a_command_that_the_operator_wrote_out_stays_one() {
    let body = json!({"text": "/review"});
    let input = json!({"prompt": "/triage {{body.text}}", "title": "{{body.text}}"});
    let expected = json!({"prompt": "/triage /review", "title": "/review"});
    assert_eq!(filled(input, body), Ok(expected));
}

#[test]
fn only_a_prompt_needs_confinement() {
    let manifest = manifest();
    let check = |input, is_confined| {
        hook(input, &[]).check_confinement(&manifest, &manifest.actions[0], is_confined)
    };
    let harmless = json!({"prompt": "Go", "title": "{{body.a}}", "count": "{{body.n}}"});
    assert!(check(harmless, false).is_ok());
    assert!(check(json!({"options": {"note": "{{body.a}}"}}), false).is_err());
    assert!(check(json!({"prompt": "{{body.a}}"}), false).is_err());
    assert!(check(json!({"prompt": "{{body.a}}"}), true).is_ok());
}

#[test]
fn conditions_on_one_path_are_alternatives_and_each_path_must_hold() {
    let when = [
        "body.action=opened",
        "body.action=reopened",
        "body.draft=false",
        "event=push",
    ];
    let why = |body| hook(json!({}), &when).why_ignored(&payload(body));
    assert_eq!(why(json!({"action": "reopened", "draft": false})), None);
    assert!(why(json!({"action": "closed", "draft": false})).is_some());
    let draft = why(json!({"action": "opened", "draft": true}));
    assert_eq!(draft.unwrap(), r#"body.draft is "true", not "false""#);
    let lacking = why(json!({"action": "opened"}));
    assert_eq!(lacking.unwrap(), "the request has no body.draft");
}

#[test]
fn a_condition_in_another_languages_form_is_refused() {
    for (wrong, naming) in [
        ("body.a!=x", "a single ="),
        ("body.a == x", "a single ="),
        ("body.a>=1", "a single ="),
        ("body.a=~x", "a single ="),
        ("body.a = =x", "a single ="),
        ("body.a! = x", "a single ="),
        ("a=x", "body.action"),
        ("body.a[0]=x", "body.commits.0.id"),
    ] {
        let refusal = Condition::try_from(wrong.to_owned()).err().unwrap();
        assert!(refusal.contains(naming), "{refusal}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_text_starts_a_command_or_adds_a_member(
        prompt in prop::sample::select(vec![
            "{{body.a}}", " {{ body.a }}", "/{{body.a}}", "{{body.a}}{{body.b}}", "{{body.a}} {{body.b}}",
        ]),
        a in "[ /\n\u{a0}\",:{}x]{0,6}",
        b in "[ /x]{0,3}",
    ) {
        let input = filled(json!({"prompt": prompt}), json!({"a": a, "b": b})).unwrap();
        prop_assert!(!input["prompt"].as_str().unwrap_or_default().starts_with('/'));
        prop_assert!(input.as_object().unwrap().keys().all(|name| name == "prompt"));
    }
}
