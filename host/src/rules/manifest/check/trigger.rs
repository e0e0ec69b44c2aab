//! Checks that a trigger's action takes what its event gives, and that the manifest asks for the
//! rights that the trigger needs.

use super::Checked;
use crate::base::text::shorten;
use crate::rules::manifest::{Audience, Event, Manifest, Trigger, topics};
use crate::rules::policy::{Grant, Right};

pub(super) fn check_trigger(manifest: &Manifest, trigger: &Trigger) -> Checked {
    let Some(action) = manifest.action(&trigger.action) else {
        return Err(format!(
            "a trigger names the unknown action {:?}",
            shorten(&trigger.action, 40)
        ));
    };
    let problem = |what: &str| format!("the trigger of {} {what}", manifest.full_name(action));
    if matches!(action.audience, Audience::Operator | Audience::Person) {
        return Err(problem(
            "runs as the component, so the action cannot be operator-only or for people",
        ));
    }
    let require_parameter = |name: &str| {
        if action.parameter(name).is_none() {
            return Err(problem(&format!("needs the parameter {name}")));
        }
        Ok(())
    };
    let rights: &[Right] = match trigger.event {
        Event::Start => &[Right::Wakeups],
        Event::Every { seconds } => {
            if seconds == 0 {
                return Err(problem("must pause a second or more"));
            }
            &[Right::Wakeups]
        }
        Event::AuthorityEnded => {
            require_parameter("wakeup")?;
            require_parameter("reason")?;
            &[Right::Wakeups]
        }
        Event::Published => {
            require_parameter("topic")?;
            topics::check_subscription(manifest, trigger).map_err(|what| problem(&what))?;
            &[Right::Wakeups]
        }
        Event::Briefing => {
            if !action.read_only {
                return Err(problem("needs a read-only action"));
            }
            &[Right::Briefing]
        }
        Event::SessionStopped | Event::SessionBlocked | Event::AgentPrompted => {
            require_parameter("sessionId")?;
            if trigger.event == Event::AgentPrompted {
                require_parameter("agentSessionId")?;
            }
            &[Right::Wakeups, Right::Read]
        }
    };
    for right in rights {
        let need = Grant::from(*right);
        if !manifest.needs.contains(&need) {
            return Err(problem(&format!("needs {need} among the manifest's needs")));
        }
    }
    Ok(())
}
