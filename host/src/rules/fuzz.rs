//! No text makes a parser panic, and what one accepts can be used and stored.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::hook::{Hook, Payload};
use super::manifest::{Manifest, schema, tool};
use super::policy::Grant;
use crate::mutations::{config, mutated};

fn manifest() -> Value {
    json!({
        "name": "agents", "version": "1", "description": "Runs", "requires": ["structures"],
        "needs": ["opencode.write", "files.read=docs/**", "wakeups"],
        "actions": [{"name": "run", "title": "Run", "parameters": [
            {"name": "prompt", "type": "string"},
            {"name": "count", "type": "integer"},
            {"name": "options", "type": "object", "properties": [{"name": "note", "type": "string"}]},
        ]}],
    })
}

fn texts<const N: usize>(samples: [&str; N]) -> impl Strategy<Value = String> + use<N> {
    mutated(samples.map(str::to_owned).into())
}

fn manifests() -> impl Strategy<Value = String> {
    mutated(
        crate::registry::built_in_manifests()
            .map(str::to_owned)
            .collect(),
    )
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_manifest_that_is_admitted_loads_and_describes_its_actions(json in manifests()) {
        if Manifest::admit(&json).is_ok() {
            let manifest = Manifest::load(&json).unwrap();
            let offered = Vec::from_iter(manifest.actions.iter().map(|action| (&manifest, action)));
            prop_assert!(tool::tools(&offered).iter().all(|tool| tool.bytes() > 0));
            for action in &manifest.actions {
                prop_assert_eq!(&schema::of_input(action.parameters.iter())["type"], "object");
                _ = action.check_input(json!({}), true);
            }
        }
    }

    #[test]
    fn a_grant_is_read_back_as_it_is_written(text in texts([
        "opencode.read", "files.read=docs/**/*.md", "files.write={a,b}/[x-z]?", "actions=session.*",
        "http=*.example.com:8443", "http=[::1]:80", "topics.subscribe=run.*",
    ])) {
        if let Ok(grant) = text.parse::<Grant>() {
            prop_assert_eq!(grant.to_string().parse::<Grant>(), Ok(grant));
        }
    }

    #[test]
    fn a_hooks_template_fills_only_its_own_members(
        template in texts(["{{event}}: {{ body.a.0.n }} {{body.text}} {{", "{{body}}"]),
        condition in texts(["body.a.0.n=7", "event=push"]),
        text in texts(["{{body.a}} \", \"count\": 1"]),
    ) {
        let hook = json!({
            "id": "1", "name": "a", "createdAt": 0, "action": "agents.run", "input": {"prompt": template},
            "when": [condition], "reach": {"projects": null, "actions": null}, "perMinute": 1,
            "allowsUnconfined": false, "sealedSecret": "",
        });
        let manifest = Manifest::load(&manifest().to_string()).unwrap();
        let payload = Payload { event: Some("push".to_owned()), body: json!({"a": [{"n": 7}], "text": text}) };
        if let Ok(hook) = serde_json::from_value::<Hook>(hook) {
            prop_assert!(serde_json::from_value::<Hook>(json!(hook)).is_ok());
            if let Ok(input) = hook.input_for(&manifest, &manifest.actions[0], &payload) {
                prop_assert!(input.iter().all(|(name, value)| name == "prompt" && value.is_string()));
            }
        }
    }
}
