//! The fake `http`. Nothing reaches a network.

use super::next;
use crate::fake::with;
use crate::http::{Request, Response};
use crate::{Failure, Result};

pub fn fetch(request: &Request) -> Result<Response> {
    with(|host| {
        host.requests.push(request.clone());
        next(&mut host.responses, "responses")?
    })
}

pub fn fetch_once(request: &Request) -> Result<Response> {
    fetch(request)
}

pub fn placeholder(secret: &str) -> String {
    format!("secret-{secret}")
}

pub fn check_url(url: &str) -> Result<String> {
    if !url.starts_with("http://") && !url.starts_with("https://") {
        return Err(Failure::invalid("only http and https URLs can be fetched"));
    }
    let parts: Vec<&str> = url.split(['/', '?', '#']).take(3).collect();
    Ok(parts.join("/"))
}
