//! Requests to a server over HTTP, as the operator unless a token is given.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::{Server, assert_has, text};

pub const CONTROL: &str = "/api/openchamber/control";

/// It takes no status for an error.
pub(crate) fn client() -> ureq::Agent {
    let configuration = ureq::Agent::config_builder().http_status_as_error(false);
    configuration.proxy(None).build().into()
}

#[track_caller]
pub(crate) fn expect_success(call: &str, (status, body): (u16, Value)) -> Value {
    assert_eq!(status, 200, "{call}: {body}");
    body
}

#[track_caller]
pub(crate) fn expect_refusal(
    status: u16,
    naming: &str,
    call: &str,
    (got, body): (u16, Value),
) -> Value {
    assert_eq!(got, status, "{call}: {body}");
    assert_has(text(&body["error"]), naming);
    body
}

impl Server {
    /// The status and the JSON body. The status is 0 if the connection fails.
    pub fn http(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> (u16, Value) {
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let Ok(mut response) = client().run(request.body(body).unwrap()) else {
            return (0, Value::Null);
        };
        let status = response.status().as_u16();
        let Ok(body) = response.body_mut().with_config().read_to_vec() else {
            return (0, Value::Null);
        };
        (status, serde_json::from_slice(&body).unwrap())
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        self.http(
            "GET",
            path,
            &[("authorization", &format!("Bearer {}", self.token()))],
            b"",
        )
    }

    pub(crate) fn body(&self, action: &str, input: Value) -> String {
        json!({"action": action, "input": input, "contextDirectory": self.project}).to_string()
    }

    pub fn call_with(&self, token: &str, action: &str, input: Value) -> (u16, Value) {
        self.http(
            "POST",
            CONTROL,
            &[("authorization", &format!("Bearer {token}"))],
            self.body(action, input).as_bytes(),
        )
    }

    pub fn call(&self, action: &str, input: Value) -> (u16, Value) {
        self.call_with(&self.token(), action, input)
    }

    #[track_caller]
    pub fn ok_with(&self, token: &str, action: &str, input: Value) -> Value {
        expect_success(action, self.call_with(token, action, input))
    }

    /// Makes a token. `words` are its name and its flags.
    pub fn new_token(&self, words: &str) -> String {
        self.cli(&format!("token create {words} -q")).ok()
    }

    /// The bytes of a call, for a connection of the test's own.
    pub fn raw_call(&self, action: &str, input: Value) -> String {
        self.raw_call_with(&self.token(), action, input)
    }

    pub fn raw_call_with(&self, token: &str, action: &str, input: Value) -> String {
        let body = self.body(action, input);
        format!(
            "POST {CONTROL} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {token}\r\n\
             content-length: {}\r\n\r\n{body}",
            body.len()
        )
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
    }

    /// Starts a call and leaves it running. Dropping the stream hangs up.
    pub fn begin(&self, action: &str, input: Value) -> TcpStream {
        let mut stream = self.connect();
        let request = self.raw_call(action, input);
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    #[track_caller]
    pub fn ok(&self, action: &str, input: Value) -> Value {
        self.ok_with(&self.token(), action, input)
    }

    #[track_caller]
    pub fn refused(&self, status: u16, naming: &str, action: &str, input: Value) -> Value {
        let call = format!("{action} {input}");
        expect_refusal(status, naming, &call, self.call(action, input))
    }
}
