//! A registry whose data is thrown away. It shares only the settings and the compile cache.

use std::sync::Arc;

use super::Registry;
use crate::base::failure::{Doing, Result, blocking};
use crate::capabilities::Services;
use crate::rules::home::Home;
use crate::sandbox::Sandbox;

pub(crate) struct ScratchRegistry {
    pub(crate) registry: Arc<Registry>,
    pub(crate) services: Arc<Services>,
    pub(crate) data: Home,
    _folder: tempfile::TempDir,
}

impl ScratchRegistry {
    pub(crate) async fn open(home: &Home, sandbox: Arc<Sandbox>) -> Result<Self> {
        let (folder, data) = blocking(|| {
            let folder = tempfile::tempdir().doing("make a temporary folder")?;
            let data = Home::at(folder.path())?;
            Ok((folder, data))
        })
        .await?;
        let services = Services::open(home, &data).await?;
        Ok(Self {
            registry: Registry::open(services.clone(), sandbox, &data).await?,
            services,
            data,
            _folder: folder,
        })
    }
}
