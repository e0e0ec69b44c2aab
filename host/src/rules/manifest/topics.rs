//! Checks what a manifest says of events: the topics that it publishes, and those that it hears.

use super::{Manifest, Trigger};
use crate::base::text::shorten;
use crate::rules::policy::topics::{is_own_topic, is_topic};

/// Each is a label in the metrics.
const MAX_TOPICS: usize = 32;

pub(super) fn check_published(manifest: &Manifest) -> Result<(), String> {
    if manifest.topics.len() > MAX_TOPICS {
        return Err(format!("it has more than {MAX_TOPICS} topics"));
    }
    let family = &*manifest.name;
    for topic in &manifest.topics {
        if !is_topic(topic) {
            return Err(format!(
                "the topic {:?} must be two names with a dot between them, as {family}.done is",
                shorten(topic, 80)
            ));
        }
        let is_asked = manifest
            .all_needs()
            .any(|need| need.covers_publishing(topic));
        if !is_own_topic(family, topic) && !is_asked {
            return Err(format!(
                "the topic {topic} is not under {family}, so it needs topics.publish={topic} \
                 among the manifest's needs"
            ));
        }
    }
    Ok(())
}

/// The problem follows "the trigger of ACTION".
pub(super) fn check_subscription(manifest: &Manifest, trigger: &Trigger) -> Result<(), String> {
    let Some(topics) = &trigger.topic else {
        return Err("needs a topic, such as run.failed or run.*".to_owned());
    };
    let topics = topics.as_str();
    let is_asked = manifest
        .all_needs()
        .any(|need| need.covers_subscribing(topics));
    if !is_own_topic(&manifest.name, topics) && !is_asked {
        return Err(format!(
            "needs topics.subscribe={topics} among the manifest's needs"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn problem(needs: &[&str], topics: Value, trigger: Value) -> Option<String> {
        let parameters = json!([{"name": "topic", "type": "string"}]);
        let manifest = json!({
            "name": "notes", "version": "1", "description": "", "requires": ["topics"],
            "needs": needs, "topics": topics,
            "triggers": [{"on": "published", "action": "hear", "topic": trigger}],
            "actions": [{"name": "hear", "title": "Hear", "parameters": parameters}],
        });
        Manifest::admit(&manifest.to_string()).err()
    }

    #[test]
    fn only_a_familys_own_topics_need_no_grant() {
        let own = json!(["notes.saved"]);
        assert_eq!(problem(&["wakeups"], own.clone(), json!("notes.*")), None);
        let asked = ["wakeups", "topics.publish=run.*", "topics.subscribe=*"];
        assert_eq!(
            problem(&asked, json!(["run.failed"]), json!("goal.*")),
            None
        );

        let faults = [
            (
                json!(["run.failed"]),
                json!("notes.*"),
                "topics.publish=run.failed",
            ),
            (json!(["saved"]), json!("notes.*"), "two names"),
            (own.clone(), json!("run.*"), "topics.subscribe=run.*"),
            (own.clone(), json!("run"), "must name topics"),
            (own, json!(null), "needs a topic"),
        ];
        for (topics, trigger, naming) in faults {
            let problem = problem(&["wakeups"], topics, trigger).unwrap();
            assert!(problem.contains(naming), "{problem}");
        }
    }
}
