//! The environment of a guest. It holds nothing of the server's, and no secret's value.

use super::Call;
use crate::base::failure::Result;

impl Call {
    /// Its config values, and for each secret the text that stands for it in a request.
    pub(crate) async fn environment(&self) -> Result<Vec<(String, String)>> {
        let mut variables = self.grantee().config.clone();
        let secrets = self.services.store.secrets(self.grantee().name()).await?;
        for name in secrets.into_keys() {
            let placeholder = self.trace.placeholder(&name);
            variables.insert(name, placeholder);
        }
        Ok(variables.into_iter().collect())
    }
}
