//! A host for unit tests: a real store, sandbox and registry in a temporary home, with the projects
//! `a` and `b` and a fake OpenCode.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use crate::admin::tokens::{CreateToken, RevokeToken};
use crate::admin::{Admin, Operation};
use crate::base::failure::{Code, Result};
use crate::base::names::ActionName;
use crate::capabilities::{Admitted, Call, CallId, Grantee, Scope, Services, Trace};
use crate::registry::{Registry, Request};
use crate::rules::checkouts;
use crate::rules::home::Home;
use crate::rules::manifest::Manifest;
use crate::rules::policy::{Access, Authority, Grants, Limits, Reach, TokenRef};
use crate::sandbox::Sandbox;
use crate::services::audit::Attribution;
use crate::services::opencode::fake::Fake;
use crate::services::store::WritePermit;

/// One engine for all tests, whose compiled code lasts from run to run.
pub(crate) static SANDBOX: LazyLock<Arc<Sandbox>> = LazyLock::new(|| {
    let cache = PathBuf::from(env!("OUT_DIR")).join("test-cache");
    Arc::new(Sandbox::compiling_in_process(cache).unwrap())
});

/// Of a token that no store has.
pub(crate) fn token_authority(name: &str) -> Authority {
    let token = TokenRef {
        id: name.to_owned(),
        name: name.to_owned(),
    };
    Authority::of_token(token, Reach::EVERYTHING, false)
}

pub(crate) fn code<T>(result: Result<T, impl Into<crate::base::failure::Failure>>) -> Option<Code> {
    result.err().map(|failure| failure.into().code)
}

pub(crate) struct Testbed {
    pub(crate) services: Arc<Services>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) opencode: Fake,
    admin: Admin,
    root: tempfile::TempDir,
}

impl Testbed {
    pub(crate) async fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = Home::at(&root.path().join("home")).unwrap();
        let projects = ["a", "b"].map(|name| {
            std::fs::create_dir(root.path().join(name)).unwrap();
            json!({"path": root.path().join(name)})
        });
        std::fs::write(home.settings(), json!({"projects": projects}).to_string()).unwrap();

        let services = Services::open(&home, &home).await.unwrap();
        let registry = Registry::open(services.clone(), SANDBOX.clone(), &home);
        Self {
            registry: registry.await.unwrap(),
            opencode: Fake::connected_to(&services.opencode),
            admin: Admin::of_server(&home, &services, SANDBOX.clone()),
            services,
            root,
        }
    }

    pub(crate) fn project(&self, name: &str) -> String {
        let path = self.root.path().join(name).canonicalize().unwrap();
        path.to_string_lossy().into_owned()
    }

    pub(crate) async fn administer<O: Operation>(&self, operation: O) -> O::Output {
        let output = operation.run(&self.admin).await.unwrap();
        self.registry.catalog.reload().await.unwrap();
        output
    }

    /// With no project or no action, that is not limited.
    pub(crate) async fn bound_token(
        &self,
        name: &str,
        projects: &[&str],
        actions: &[&str],
    ) -> Authority {
        let create = CreateToken {
            name: name.to_owned(),
            projects: projects.iter().map(|name| self.project(name)).collect(),
            actions: actions.iter().map(|action| action.to_string()).collect(),
            bind: true,
            expires: None,
            user: None,
            metrics: false,
        };
        let secret = self.administer(create).await.token;
        self.services
            .accounts
            .authority_of_token(&secret)
            .unwrap()
            .unwrap()
    }

    pub(crate) async fn revoke(&self, name: &str) {
        let name = name.to_owned();
        self.administer(RevokeToken { name }).await;
    }

    /// In the project `a`, unless the input names another.
    pub(crate) async fn invoke(
        &self,
        authority: &Authority,
        action: &str,
        input: Value,
    ) -> Result<Value> {
        let request = Request::new(
            action.to_owned(),
            input,
            authority.clone(),
            Some(self.project("a")),
        );
        Ok(serde_json::from_str(&self.registry.invoke(request).await?).unwrap())
    }

    /// A call of `probe.run` in that project, for a test to make host calls on.
    /// `manifest` has further members, and the family holds all its needs.
    pub(crate) async fn call(
        &self,
        authority: &Authority,
        project: &str,
        mut manifest: Value,
    ) -> Call {
        manifest["name"] = "probe".into();
        manifest["version"] = "1".into();
        manifest["description"] = "".into();
        manifest["actions"] = json!([{"name": "run", "title": "", "scope": "directory"}]);
        let manifest = Manifest::load(&manifest.to_string()).unwrap();
        let mut grants = Grants::default();
        grants.grant_new_needs(&manifest.needs);
        let grantee = Grantee {
            access: Access {
                needs: manifest.needs.clone(),
                granted: grants.granted,
            },
            limits: Limits::default().overridden_by(&manifest.limits),
            manifest: Arc::new(manifest),
            digest: String::new(),
            config: Default::default(),
        };
        let trace = Trace {
            id: CallId::random(),
            action: ActionName::parse("probe.run").unwrap(),
            by: Attribution::of(authority),
            grantee: Arc::new(grantee),
            journal: self.services.journal.clone(),
            tracker: None,
            is_trial: false,
            notes: Default::default(),
        };

        let settings = self.services.settings.current();
        let directory = PathBuf::from(self.project(project));
        let place = checkouts::look_up(&directory, &settings)
            .await
            .unwrap()
            .place;
        let admitted = Admitted {
            trace: Arc::new(trace),
            authority: authority.clone(),
            permit: WritePermit::new(None),
            events: Default::default(),
            scope: Some(Scope {
                place,
                by_project_id: false,
                session: None,
            }),
            settings,
        };
        Call::new(admitted, self.services.clone(), Some(self.registry.clone()))
    }
}
