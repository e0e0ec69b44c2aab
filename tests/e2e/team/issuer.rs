//! Signing in through a real OpenID Connect provider.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{SystemTime, UNIX_EPOCH};

use end_to_end::*;

#[test]
fn a_token_passes_only_if_all_of_it_checks_out() {
    let issuer = Issuer::start();
    let server = issuer.server(json!({})).started();
    let me = |token: &str| server.caller(token).me();
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs();
    let sound = json!({"iss": issuer.url, "aud": AUDIENCE, "sub": "one", "exp": now + 600});
    let signed = |header: Value, claims: Value| {
        let input = json!({"header": header, "claims": merged(&sound, claims)});
        text(&issuer.control("sign", input)).to_owned()
    };
    let good = signed(json!({}), json!({}));
    assert_eq!(me(&good).0, 200);

    let other = signed(json!({}), json!({"sub": "two"}));
    let signature_of = |token: &str| token.rsplit_once('.').unwrap().1.to_owned();
    let for_another =
        json!({"format": "opaque", "subject": "one", "audience": "https://other.example"});
    for (token, naming) in [
        (
            signed(json!({}), json!({"iss": "https://other.example"})),
            "another issuer",
        ),
        (
            signed(json!({}), json!({"aud": "other"})),
            "another audience",
        ),
        (signed(json!({}), json!({"exp": now - 60})), "expired"),
        (
            signed(json!({}), json!({"nbf": now + 300})),
            "not valid yet",
        ),
        (signed(json!({}), json!({"sub": ""})), "no subject"),
        (signed(json!({"alg": "none"}), json!({})), "public-key"),
        (signed(json!({"alg": "HS256"}), json!({})), "public-key"),
        (signed(json!({"kid": "unknown"}), json!({})), "no key"),
        (
            other.replace(&signature_of(&other), &signature_of(&good)),
            "no key",
        ),
        (
            text(&issuer.control("issue", for_another)).to_owned(),
            "this audience",
        ),
        ("made-up".to_owned(), "does not know it"),
    ] {
        let (status, body) = me(&token);
        assert_eq!(status, 401, "{naming}: {body}");
        assert_has(body, naming);
        assert_lacks(server.log(), &token);
    }
    assert_eq!(server.cli("user list -q").ok(), "one");

    let refused = server.caller("").request("POST", "/mcp", b"");
    let metadata = "/.well-known/oauth-protected-resource";
    assert_has(
        refused.headers()["www-authenticate"].to_str().unwrap(),
        metadata,
    );
    let expected =
        json!({"resource": format!("{}/mcp", server.url), "authorization_servers": [issuer.url]});
    assert_extends(&server.http("GET", metadata, &[], b"").1, &expected);
}

#[test]
fn keys_follow_a_rotation_and_an_issuer_that_is_down_gives_503() {
    let issuer = Issuer::start();
    issuer.control("down", json!(true));
    let server = issuer.server(json!({})).started();
    let status = |format| {
        server
            .caller(&issuer.token(format, "one", json!({})))
            .me()
            .0
    };
    assert_eq!([status("jwt"), status("opaque")], [503, 503]);

    issuer.control("down", json!(false));
    let opaque = server.caller(&issuer.token("opaque", "one", json!({})));
    assert_eq!([status("jwt"), opaque.me().0], [200, 200]);
    let asked = issuer.control("requests", json!(null));
    assert_eq!([status("jwt"), opaque.me().0], [200, 200]);
    assert_eq!(issuer.control("requests", json!(null)), asked);

    let withdrawn = issuer.token("jwt", "one", json!({}));
    issuer.control("rotate", json!(null));
    assert_eq!(status("jwt"), 200);
    assert_eq!(server.caller(&withdrawn).me().0, 401);

    issuer.control("down", json!(true));
    assert_eq!([status("jwt"), status("opaque")], [200, 503]);
}

#[test]
fn a_user_is_their_subject_and_a_claim_gives_projects_and_the_operators_role() {
    let issuer = Issuer::start();
    let server = issuer.server(json!({})).started();
    let holder = |format, subject, claims| server.caller(&issuer.token(format, subject, claims));
    let named = json!({"preferred_username": "same", "groups": ["developers"]});
    let one = holder("jwt", "one", named.clone());
    let session = one.in_project().session(json!({}));
    assert_eq!(one.ask(&session, "hello"), "ECHO hello");

    holder("jwt", "two", named).refused(404, "no session", "session.status", session.clone());
    let renamed = json!({"preferred_username": "renamed", "groups": ["developers"]});
    holder("opaque", "one", renamed).ok("session.status", session.clone());
    assert_eq!(server.cli("user list -q").ok(), "same\nsame-2");

    let admin = holder("jwt", "three", json!({"groups": ["admins"]}));
    assert_eq!(admin.http("GET", "/api/admin/users", "").0, 200);
    assert_eq!(one.http("GET", "/api/admin/users", "").0, 403);

    // The newest token decides, and an older one does not bring a project back.
    pause(1100);
    assert_eq!(
        holder("jwt", "one", json!({"groups": []})).me().1["projects"],
        json!([])
    );
    one.refused(404, "no session", "session.status", session);
    server.cli("user disable same").ok();
    assert_eq!(one.me().0, 401);
}

#[test]
fn login_uses_the_device_flow_and_renews_its_token() {
    let issuer = Issuer::start();
    let server = issuer.server(json!({})).started();
    let laptop = Server::new(Line::Two);
    let mut command = laptop.command(&["login", &server.url]);
    let mut login = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut invitation = String::new();
    BufReader::new(login.stderr.as_mut().unwrap())
        .read_line(&mut invitation)
        .unwrap();
    let code = invitation
        .trim_end()
        .trim_end_matches('.')
        .rsplit(' ')
        .next()
        .unwrap();
    let claims = json!({"email": "developer@example.com", "groups": ["developers"]});
    issuer.control(
        "confirm",
        json!({"code": code, "subject": "one", "claims": claims}),
    );
    let printed = Printed::from(login.wait_with_output().unwrap()).ok();
    assert_has(printed, "as developer. Projects: app");

    let kept = || std::fs::read_to_string(laptop.home.join("login.json")).unwrap();
    let before = kept();
    laptop.cli("session list --project app").ok();
    assert_ne!(kept(), before);
}
