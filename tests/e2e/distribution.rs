//! Components from a real registry and a web server, with real `oras` and `cosign` on the other side.

use std::process::Command;

use end_to_end::process::{Helper, free_port};
use end_to_end::*;

/// The user `tester`, with the password `open-sesame`.
const PASSWORD_FILE: &str = "tester:$2b$04$nOVIkmpS/6wS6O.t5Fvj4OayzBZIa3GWVdyrX6eI3RgwfMFJMsc3.";

/// Keeps cosign from every service but the registry.
const OFFLINE: &str = "--yes --use-signing-config=false --tlog-upload=false";

struct Registry {
    server: Server,
    host: String,
    _process: Helper,
}

impl Registry {
    fn start() -> Self {
        let server = Server::new(Line::Two);
        let port = free_port();
        let host = format!("127.0.0.1:{port}");
        write(server.root.join("passwords"), PASSWORD_FILE);
        let configuration = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": server.root.join("registry")}},
            "http": {"addr": host},
            "auth": {"htpasswd": {"realm": "test", "path": "passwords"}},
        });
        write(server.root.join("registry.yml"), configuration.to_string());
        let process =
            Helper::listening_on(port, &server.root, "docker-registry serve registry.yml");
        Self {
            server,
            host,
            _process: process,
        }
    }

    fn signed_in(self) -> Self {
        self.run(&format!(
            "oras login --plain-http -u tester -p open-sesame {}",
            self.host
        ));
        self
    }

    /// In the project's folder, where the CLI runs too.
    #[track_caller]
    fn run(&self, words: &str) -> String {
        run_in(&self.server, words)
    }

    /// Returns what cosign signs.
    fn push(&self, variant: &str, tag: &str) -> String {
        let file = self.server.rogue(variant);
        let command = format!(
            "component push {file} oci://{}/tools/rogue:{tag} -q",
            self.host
        );
        self.server.cli(&command).ok()
    }

    fn add(&self, tag_and_flags: &str) -> Printed {
        let command = format!(
            "component add --yes oci://{}/tools/rogue:{tag_and_flags}",
            self.host
        );
        self.server.cli(&command)
    }

    fn installed(&self) -> Value {
        self.server.cli("component list rogue --json").json()
    }
}

#[track_caller]
fn run_in(server: &Server, words: &str) -> String {
    let mut words = words.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(&server.project).env_clear();
    command
        .envs(server.environment())
        .env("COSIGN_PASSWORD", "");
    Printed::from(command.output().unwrap()).ok()
}

#[test]
#[ignore = "needs a registry and oras; `make test-all` runs it"]
fn oras_pulls_what_is_pushed_and_what_it_pushes_is_installed() {
    let registry = Registry::start();
    let host = &registry.host.clone();
    registry.add("1").fails(1, &format!("docker login {host}"));
    let registry = registry.signed_in();
    let server = &registry.server;
    registry.add("absent").fails(2, "has no");
    server
        .cli(&format!("component push README.md oci://{host}/x:1"))
        .fails(2, "no WebAssembly component");

    let exact = registry.push("v1", "1");
    registry.run(&format!("oras pull --plain-http {exact}"));
    let pulled = std::fs::read(server.project.join("rogue-v1.wasm")).unwrap();
    assert!(pulled == std::fs::read(server.rogue("v1")).unwrap());
    let manifest = registry.run(&format!("oras manifest fetch --plain-http {exact}"));
    assert_has(manifest, "application/vnd.wasm.config.v0+json");
    let config = registry.run(&format!("oras manifest fetch-config --plain-http {exact}"));
    let config: Value = serde_json::from_str(&config).unwrap();
    assert_extends(&config, &json!({"architecture": "wasm", "os": "wasip2"}));
    assert_has(&config["component"]["exports"], "invoke");
    assert_has(
        &config["component"]["imports"],
        "chamberlain:component/files",
    );
    registry.add("1").ok();
    assert!(exact.ends_with(text(&registry.installed()["origin"]["manifestDigest"])));

    std::fs::copy(component("stock"), server.project.join("stock.wasm")).unwrap();
    registry.run(&format!(
        "oras push --plain-http {host}/stock:1 stock.wasm:application/wasm"
    ));
    server
        .cli(&format!(
            "component add oci://{host}/stock:1 --name tools --yes"
        ))
        .ok();
    registry.run(&format!("oras push --plain-http {host}/readme:1 README.md"));
    server
        .cli(&format!("component add oci://{host}/readme:1 --yes"))
        .fails(2, "0 layers");
}

#[test]
#[ignore = "needs a registry and oras; `make test-all` runs it"]
fn the_console_installs_from_a_registry() {
    let mut registry = Registry::start().signed_in();
    registry.push("v1", "stable");
    registry.server.start();
    let address = format!("oci://{}/tools/rogue:stable", registry.host);
    registry
        .server
        .in_browser("from-registry", json!({"address": address}));
    assert_eq!(registry.installed()["version"], "v1");
}

#[test]
#[ignore = "needs a registry and oras; `make test-all` runs it"]
fn an_update_shows_new_access_first() {
    let registry = Registry::start().signed_in();
    let server = &registry.server;
    registry.push("v1", "stable");
    registry.add("stable").ok();
    assert_has(
        server.cli("component outdated").ok(),
        "No component has a newer file",
    );

    registry.push("v3", "stable");
    server.cli("component update").ok();
    assert_eq!(registry.installed()["version"], "v3");

    registry.push("v2", "stable");
    assert_has(
        server.cli("component outdated").ok(),
        "model preferences (settings)",
    );
    let refused = server.cli("component update rogue");
    assert_has(&refused.err, "NEW in this version");
    refused.fails(1, "--yes");
    assert_eq!(registry.installed()["version"], "v3");
    assert_has(server.cli("component update --yes").ok(), "(settings)");
    assert_eq!(registry.installed()["version"], "v2");

    registry.push("tw", "stable");
    server
        .cli("component update --yes")
        .fails(1, "names itself twin");
    server
        .cli("component update session")
        .fails(1, "not installed from a registry");
}

#[test]
#[ignore = "needs a registry, oras and cosign; `make test-all` runs it"]
fn a_pinned_key_must_have_signed_every_upgrade() {
    let registry = Registry::start().signed_in();
    let server = &registry.server;
    for key in ["author", "other"] {
        registry.run(&format!(
            "cosign generate-key-pair --output-key-prefix {key}"
        ));
    }
    let sign =
        |flags: &str, exact: &str| registry.run(&format!("cosign sign {OFFLINE} {flags} {exact}"));
    let first = registry.push("v1", "stable");
    registry
        .add("stable --key author.pub")
        .fails(2, "no signature was found");
    sign("--key author.key", &first);
    registry
        .add("stable --key other.pub")
        .fails(2, "not signed by the given key");
    registry
        .add("stable --key author.key")
        .fails(2, "cosign.pub");
    registry.add("stable --key author.pub").ok();

    let second = registry.push("v3", "stable");
    sign("--key other.key", &second);
    registry.add("stable").fails(2, "that is pinned to rogue");
    registry
        .add("stable --key other.pub")
        .fails(1, "--replace-key");
    server
        .cli("component update --yes")
        .fails(1, "that is pinned to rogue");
    let from_file = format!("component add {} --yes", server.rogue("v4"));
    server.cli(&from_file).fails(2, "that is pinned to rogue");
    assert_eq!(registry.installed()["version"], "v1");

    sign("--key author.key --new-bundle-format=false", &second);
    server.cli("component update").ok();
    assert_eq!(registry.installed()["version"], "v3");
    let file = server.rogue("v4");
    registry.run(&format!(
        "cosign sign-blob {OFFLINE} --key author.key --bundle {file}.sigstore.json {file}"
    ));
    server.cli(&from_file).ok();

    let before = registry.installed()["key"].clone();
    registry.add("stable --key other.pub --replace-key").ok();
    assert_ne!(registry.installed()["key"], before);
}

#[test]
fn a_component_comes_over_https_and_never_over_plain_http() {
    let mut server = Server::new(Line::Two);
    let folder = server.root.join("web");
    make_certificate(&folder);
    let rogues = ["v1", "v3"].map(|variant| server.rogue(variant));
    std::fs::copy(&rogues[0], folder.join("rogue.wasm")).unwrap();
    let port = free_port();
    let serve =
        format!("openssl s_server -WWW -cert cert.pem -key key.pem -accept 127.0.0.1:{port}");
    let _web = Helper::listening_on(port, &folder, &serve);
    let address = format!("https://127.0.0.1:{port}/rogue.wasm");
    let add = format!("component add {address} --yes");
    server.cli(&add).fails(1, "certificate");

    let trusted = folder.join("cert.pem").display().to_string();
    server.env.insert("SSL_CERT_FILE".into(), trusted);
    server
        .cli(&format!("{add} --sha256 00"))
        .fails(2, "not the one given");
    server.cli(&add).ok();
    assert_has(server.cli("component list rogue").ok(), &address);
    std::fs::copy(&rogues[1], folder.join("rogue.wasm")).unwrap();
    assert_eq!(server.cli("component update -q").ok(), "rogue");

    server
        .cli("component add http://example.invalid/rogue.wasm")
        .fails(2, "use https");
    let site = Site::start(|seen| match &*seen.path {
        "/away" => Reply::redirect("http://example.invalid/rogue.wasm"),
        _ => Reply::page("").with_status(404),
    });
    server
        .cli(&format!("component add {}", site.url("/away")))
        .fails(1, "plain http");
    let missing = server.cli(&format!(
        "component add {}",
        site.url("/absent?token=open-sesame")
    ));
    assert_lacks(&missing.err, "open-sesame");
    missing.fails(2, "404");
}
