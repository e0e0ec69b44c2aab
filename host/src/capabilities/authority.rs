//! `authority`: the caller's authority as a handle, to act with later. A handle is sealed for its
//! family, so a component can neither read one, nor change one, nor use another's.

use super::{Answer, Call};
use crate::base::contract::authority::Host;
use crate::base::failure::{Failure, Result};
use crate::rules::policy::{Delegation, Right};
use crate::services::sealer::Purpose;

impl Call {
    /// What the handle stands for, else this call's own authority. Either holds only where the
    /// component may run by itself.
    pub(super) fn delegation_for_later(&self, handle: Option<&str>) -> Result<Delegation> {
        self.require(Right::Wakeups)?;
        let delegation = match handle {
            Some(handle) => self.open_handle(handle)?,
            None => self.authority.delegation(),
        };
        Ok(delegation.within(&self.grantee().limit_of(Right::Wakeups)))
    }

    fn handle_for(&self, delegation: &Delegation) -> Result<String> {
        let purpose = Purpose::Handle(self.grantee().name());
        self.services.sealer.seal(purpose, delegation)
    }

    /// A handle is of no use in another user's call, or in another scope of the same user's.
    fn open_handle(&self, handle: &str) -> Result<Delegation> {
        let family = self.grantee().name();
        let opened = self.services.sealer.open(Purpose::Handle(family), handle);
        let delegation: Delegation = opened.ok_or_else(|| {
            self.trace.deny(
                Failure::denied(format!("that is no handle that {family} was given"))
                    .with_fix("use one from authority.get-handle, unchanged"),
            )
        })?;
        let theirs = delegation.mandate();
        let ours = self.authority.mandate();
        if theirs.user() != ours.user() || theirs.project() != ours.project() {
            return Err(self.trace.deny(Failure::denied(
                "that handle is for another's work, or for another scope",
            )));
        }
        Ok(delegation)
    }
}

impl Host for Call {
    async fn get_handle(&mut self) -> Answer<String> {
        Ok(self.handle_for(&self.authority.delegation())?)
    }

    async fn check(&mut self, handle: String) -> Answer<()> {
        let delegation = self.open_handle(&handle)?;
        Ok(self
            .services
            .accounts
            .check(delegation.mandate().rests_on())?)
    }

    async fn narrow(&mut self, handle: String) -> Answer<String> {
        let joined = self
            .open_handle(&handle)?
            .joined_with(&self.authority.delegation());
        Ok(self.handle_for(&joined)?)
    }

    async fn invoke_as(&mut self, handle: String, action: String, input: String) -> Answer<String> {
        let delegation = self.delegation_for_later(Some(&handle))?;
        Ok(self.invoke_nested(delegation, action, &input).await?)
    }
}
