//! Times a call through the registry beside the same guest code called bare, for `make bench`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Registry, Request};
use crate::contract::call::Caller;
use crate::failure::{Doing, Failure, Result};
use crate::policy::Principal;

impl Registry {
    /// The median time of a bare call and of a whole one. They alternate, so that noise hits both.
    pub(crate) async fn time_against_bare(
        self: &Arc<Self>,
        action: &str,
        rounds: usize,
    ) -> Result<[Duration; 2]> {
        let family_name = action.split('.').next().unwrap_or_default();
        let family = self.catalog().family(family_name).cloned();
        let family = family.ok_or_else(|| Failure::invalid(format!("unknown action {action}")))?;
        let program = family.program().await?;
        let mut bare = Vec::new();
        let mut whole = Vec::new();
        for _ in 0..rounds.max(1) {
            let call = self.isolated_call(family.grantee.clone(), action);
            let began = Instant::now();
            self.sandbox
                .invoke_bare(&program, call)
                .await
                .doing("make a bare call")?;
            bare.push(began.elapsed());

            let began = Instant::now();
            self.invoke(Request::new(
                action.to_owned(),
                Value::Null,
                Principal::new(Caller::Operator),
                None,
            ))
            .await?;
            whole.push(began.elapsed());
        }
        Ok([median(bare), median(whole)])
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
