//! Calls actions in this process, as the operator, for a command that has found no server.

use std::sync::Arc;

use serde_json::Value;

use crate::base::failure::Result;
use crate::capabilities::Services;
use crate::registry::{Registry, Request};
use crate::rules::home::Home;
use crate::rules::policy::Authority;
use crate::sandbox::Sandbox;
use crate::services::audit::Audit;

pub(super) struct LocalRegistry {
    registry: Arc<Registry>,
    audit: Arc<Audit>,
}

impl LocalRegistry {
    pub(super) async fn open(home: &Home) -> Result<Self> {
        let services = Services::open(home, home).await?;
        let audit = services.audit.clone();
        let sandbox = Arc::new(Sandbox::new(home.cache())?);
        let registry = Registry::open(services, sandbox, home).await?;
        Ok(Self { registry, audit })
    }

    /// Returns the result as JSON text.
    pub(super) async fn invoke(&self, action: String, input: Value) -> Result<String> {
        let request = Request::new(action, input, Authority::of_home(), None);
        self.registry.invoke(request).await
    }

    /// Call it after the last action, since no server is there to write the audit.
    pub(super) async fn flush_audit(&self) -> Result<()> {
        self.audit.flush_or_set_aside().await
    }
}
