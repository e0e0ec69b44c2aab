//! What a server checks before it is ready. Wake-ups and timers begin only after all has passed.

use std::sync::atomic::Ordering;

use futures::FutureExt;

use super::{App, systemd};
use crate::base::failure::{Code, Failure, Result};
use crate::base::text::one_line;
use crate::capabilities::Services;
use crate::registry::Request;
use crate::rules::home::Home;
use crate::rules::policy::Authority;
use crate::rules::private_variables::database_url;
use crate::services::opencode::Source;

pub(super) fn check_no_data_is_left_behind(home: &Home) -> Result<()> {
    if database_url().is_none() || home.shares_store() || !home.database().exists() {
        return Ok(());
    }
    let cause = format!(
        "the data in {} would not be used",
        home.database().display()
    );
    Err(Code::Conflict.because(cause).with_fix(
        "move it to an empty database with `chamberlain store copy`, or move that file away",
    ))
}

/// Whether the settings and the model file can be had with that OpenCode.
pub(super) fn check_source_fits(source: &Source, services: &Services) -> Result<()> {
    if matches!(source, Source::Attached(_)) && services.settings.current().shell_sandbox.enabled {
        return Err(Failure::invalid(
            "shellSandbox needs an OpenCode that Chamberlain starts; \
             unset OPENCODE_HOST and OPENCODE_SKIP_START, or turn it off",
        ));
    }
    if let Some(models) = &services.models {
        if matches!(source, Source::Attached(_)) {
            return Err(
                Failure::invalid("a model file needs an OpenCode that Chamberlain starts")
                    .with_fix("unset OPENCODE_HOST and OPENCODE_SKIP_START"),
            );
        }
        models.check_keys()?;
    }
    Ok(())
}

impl App {
    pub(super) async fn start_up(
        &self,
        first_start: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        self.warn_of_slips_in_settings();
        self.services.connectors.start().await?;
        tokio::try_join!(first_start, self.registry.catalog.compile_all().map(Ok))?;
        if self.has_users() {
            self.services.runtimes.prove().await?;
        }
        for action in &self.services.settings.current().startup_checks {
            let request = Request::new(
                action.clone(),
                serde_json::Value::Null,
                Authority::of_home(),
                None,
            );
            self.registry.invoke(request).await.map_err(|failure| {
                Failure::failed(format!(
                    "the start-up check {action} failed: {failure}. \
                     Fix that, or take it out of startupChecks"
                ))
            })?;
        }
        if let Some(presence) = &self.presence {
            presence.begin_serving(self).await?;
        }
        self.background
            .spawn(self.registry.clone().run_background(self.host_id.clone()));
        self.started.store(true, Ordering::Relaxed);
        systemd::notify_ready();
        tracing::info!(
            "the console is at {}/; `chamberlain console` signs you in",
            self.public_url()
        );
        tracing::info!("ready");
        Ok(())
    }

    fn warn_of_slips_in_settings(&self) {
        let settings = self.services.settings.current();
        let catalog = self.registry.catalog.current();
        let switches: Vec<&str> = catalog
            .families()
            .flat_map(|family| family.manifest().settings_keys())
            .collect();
        for slip in settings.slips(&switches) {
            tracing::warn!("the setting {}", one_line(&slip));
        }
    }
}
