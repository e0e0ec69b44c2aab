//! Puts the calls of a request into its caller's trace. The header gives no rights.

use axum::Router;
use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::Response;

use crate::base::spans::{self, Parent};

/// While traces are off, the router stays as it is.
pub(super) fn follow(router: Router) -> Router {
    if !spans::are_on() {
        return router;
    }
    router.layer(middleware::from_fn(under_callers_span))
}

async fn under_callers_span(request: Request, next: Next) -> Response {
    let parent = Parent::of_caller(|name| request.headers().get(name)?.to_str().ok());
    parent.around(next.run(request)).await
}
