//! The web console: its files, and signing in to it. Once a browser is signed in, it uses the same
//! routes as every other client.

mod files;
mod issuer;
mod sign_in;

use axum::http::Method;
use axum::routing::get;

pub(super) use self::files::{is_page_request, page};
pub(super) use self::sign_in::pass_of;
pub(crate) use self::sign_in::{LINKS, NewLink};
use self::sign_in::{Link, SignedIn};
use super::api::{Api, Route, Takes};

const ISSUER: &str = "/api/console/sign-in/issuer";

pub(super) fn add_routes(api: &mut Api) {
    let post = |path, takes, summary| Route::new(Method::POST, path, takes).summary(summary);
    let link = post(
        LINKS,
        Takes::Any,
        "Make a link that signs a browser in once",
    );
    api.add(link.output::<NewLink>(), sign_in::make_link);
    let by_token = post(
        "/api/console/sign-in",
        Takes::Any,
        "Sign a browser in with this token",
    );
    api.add(by_token.output::<SignedIn>(), sign_in::by_token);
    let by_link = post(
        "/api/console/sign-in/link",
        Takes::None,
        "Sign a browser in with a link",
    );
    api.add(
        by_link.input::<Link>().output::<SignedIn>(),
        sign_in::by_link,
    );
    let begin = post(
        ISSUER,
        Takes::None,
        "Begin a browser's sign-in at the issuer",
    );
    api.add(begin.output::<issuer::Begun>(), issuer::begin);
    let finish = Route::new(Method::PUT, ISSUER, Takes::None).summary("Finish that sign-in");
    api.add(
        finish.input::<issuer::Returned>().output::<SignedIn>(),
        issuer::finish,
    );
    api.add(
        post(
            "/api/console/sign-out",
            Takes::None,
            "End a browser's sign-in",
        ),
        sign_in::sign_out,
    );

    api.router = std::mem::take(&mut api.router)
        .route("/", get(async || page()))
        .route("/assets/{version}/{*path}", get(files::asset));
}
