//! `job.investigate`: a job's agent gives a question to a reader, and waits for the answer.

use chamberlain_sdk::sessions::{self, Turn};
use chamberlain_sdk::{Code, Failure, Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::{self, READER};
use crate::report::{job_of_caller, not_running};

pub(crate) const MAX_SECONDS: u32 = 600;
const MAX_READERS: usize = 2;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    /// What to look up. The reader knows nothing else
    #[schemars(length(max = 10_000))]
    prompt: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Answered {
    session_id: String,
    answer: Option<String>,
}

pub(crate) fn investigate(input: Input) -> Result<Answered> {
    let job = job_of_caller()?;
    // Counted first, since an agent may make several calls at once.
    let counted = job.while_running(|job, _| {
        job.run.readers_started += 1;
        if job.run.readers_started > MAX_READERS {
            return Err(Failure::new(
                Code::Denied,
                format!("a job has at most {MAX_READERS} readers"),
            ));
        }
        Ok(())
    });
    counted?.ok_or_else(not_running)?;

    let session_id = READER.create_session(&format!("Reader: {}", job.shown.title))?;
    let recorded = job.while_running(|job, _| {
        job.run.reader_sessions.push(session_id.clone());
        Ok(())
    });
    recorded?.ok_or_else(not_running)?;
    READER.prompt(&session_id, input.prompt)?;
    if let Some(problem) = wait_for_end(&session_id)?.problem() {
        return Err(Failure::failed(format!(
            "the reader has no answer: {problem}"
        )));
    }
    Ok(Answered {
        answer: sessions::get_answer(&session_id, None)?.map(|message| message.text),
        session_id,
    })
}

fn wait_for_end(session_id: &str) -> Result<Turn> {
    let deadline = call::now() + u64::from(MAX_SECONDS) * 1000;
    let mut turn = sessions::get_turn(session_id, None)?;
    while !turn.is_over() {
        let left = deadline.saturating_sub(call::now());
        if left == 0 {
            agent::stop(session_id)?;
            return Err(Failure::new(
                Code::Timeout,
                "the reader has not answered in 10 minutes",
            ));
        }
        if let Turn::Waiting(requests) = &turn {
            agent::refuse(requests)?;
        }
        turn = sessions::wait_for_change(session_id, None, &turn, left as u32)?;
    }
    Ok(turn)
}
