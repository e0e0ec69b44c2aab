//! Counts what a call writes, against its limit and against its user's disk.

use std::sync::Arc;

use crate::base::failure::{Code, Result};
use crate::capabilities::{Call, Trace};
use crate::rules::policy::Limit;
use crate::services::workspaces::Workspaces;

/// What even an empty file or folder takes.
pub(super) const BLOCK_BYTES: u64 = 4096;

#[derive(Clone)]
pub(crate) struct WriteQuota {
    pub(crate) trace: Arc<Trace>,
    workspaces: Arc<Workspaces>,
    user_id: Option<String>,
}

impl Call {
    pub(crate) fn write_quota(&self) -> WriteQuota {
        WriteQuota {
            trace: self.trace.clone(),
            workspaces: self.services.workspaces.clone(),
            user_id: self.user_id().map(str::to_owned),
        }
    }
}

impl WriteQuota {
    /// As [`Self::take`], after measuring the user's disk if that is due.
    pub(super) async fn measure_and_take(&self, bytes: u64) -> Result<()> {
        if let Some(user_id) = &self.user_id {
            self.workspaces.used_bytes(user_id).await?;
        }
        self.take(bytes)
    }

    pub(crate) fn take(&self, bytes: u64) -> Result<()> {
        let grantee = &self.trace.grantee;
        let written = {
            let mut notes = self.trace.notes.lock();
            notes.written_bytes = notes.written_bytes.saturating_add(bytes);
            notes.written_bytes
        };
        if written > grantee.limits.bytes(Limit::WriteMib) as u64 {
            return Err(grantee.exceeded(Code::TooLarge, Limit::WriteMib));
        }
        match &self.user_id {
            Some(user_id) => self.workspaces.take_measured_room(user_id, bytes),
            None => Ok(()),
        }
    }
}
