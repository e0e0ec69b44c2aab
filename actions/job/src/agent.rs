//! The sessions of a job and of its readers. The host holds each to its list of tools and actions.

use chamberlain_sdk::catalog::{self, Role};
use chamberlain_sdk::lifecycle::{self, Approval, Delivery, Terms};
use chamberlain_sdk::restrictions::{self, Allowance};
use chamberlain_sdk::sessions::{self, Content, Decision, Prompt, Request};
use chamberlain_sdk::{Code, Failure, Result, Selection, settings};

pub(crate) struct Kind {
    tools: &'static [&'static str],
    actions: &'static [&'static str],
    note: &'static str,
}

pub(crate) const INVESTIGATOR: Kind = Kind {
    tools: &["read", "grep", "glob", "list", "openchamber"],
    actions: &[
        "connector.list",
        "connector.call",
        "connector.resources",
        "connector.read",
        "skill.list",
        "skill.read",
        "job.complete",
        "job.fail",
        "job.investigate",
    ],
    note: "This is a background job. Nobody is there to answer, and you can only read: with read, \
           grep, glob, and connectors' read-only tools. You must end it with the openchamber tool: \
           the action job.complete with the parameter report, or job.fail with reason. A plain \
           answer counts as failure. Up to twice, job.investigate with prompt gives a question to \
           a reader, who has only the connectors.",
};

/// It cannot start another.
pub(crate) const READER: Kind = Kind {
    tools: &["openchamber"],
    actions: &["connector.list", "connector.call"],
    note: "You are a reader for a background job. Nobody is there to answer. You have only \
           connectors' read-only tools, through the openchamber tool: connector.list and \
           connector.call. Answer with what you have found.",
};

const REFUSAL: &str = "This is a background job and nobody is there to answer. Go on without it.";
/// What `session.usage` counts the cost under.
const LABEL: &str = "job";

impl Kind {
    pub(crate) fn create_session(&self, title: &str) -> Result<String> {
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        let allowance = Allowance {
            tools: owned(self.tools),
            actions: owned(self.actions),
        };
        Ok(restrictions::create_session(Some(title), &allowance)?.id)
    }

    /// Returns once the prompt has arrived.
    pub(crate) fn prompt(&self, session_id: &str, text: String) -> Result<()> {
        let preferred = settings::get_preferences()?
            .default_model
            .and_then(|model| model.parse().ok());
        let prompt = Prompt {
            id: sessions::new_prompt_id(),
            content: Content::Text(text),
            note: Some(self.note.to_owned()),
            selection: Selection {
                model: catalog::model_for(Role::Task)?.or(preferred),
                ..Selection::NONE
            },
        };
        let terms = Terms {
            delivery: Delivery::Default,
            label: Some(LABEL.to_owned()),
            approval: Approval::Request,
        };
        let sent = lifecycle::send_with(session_id, &prompt, &terms)?;
        if !sessions::has_arrived(session_id, &sent)? {
            return Err(Failure::failed("its prompt did not appear in its session"));
        }
        Ok(())
    }
}

pub(crate) fn refuse(requests: &[Request]) -> Result<()> {
    let refusal = Decision::Refuse(REFUSAL.to_owned());
    for request in requests {
        sessions::try_reply(&request.session_id, &request.id, &refusal)?;
    }
    Ok(())
}

/// One that has stopped or is gone is left alone.
pub(crate) fn stop(session_id: &str) -> Result<()> {
    let turn = match sessions::get_turn(session_id, None) {
        Err(failure) if matches!(failure.code, Code::NotFound | Code::Denied) => return Ok(()),
        turn => turn?,
    };
    if turn.is_over() {
        return Ok(());
    }
    sessions::abort(session_id)
}
