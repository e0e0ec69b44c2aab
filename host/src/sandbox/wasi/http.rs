//! `wasi:http`, outgoing. A request is read whole and sent as `http.fetch` sends it, and its response
//! is whole too: only so can a secret that it echoes be blanked out.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::{CONTENT_LENGTH, HeaderValue, TRANSFER_ENCODING};
use hyper::{Method, Request, Response};
use tokio::sync::Semaphore;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::keep_for_caller;
use crate::base::contract::http as plain;
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::capabilities::Requester;
use crate::rules::policy::Limit;
use crate::sandbox::memory::Share;
use crate::services::http::{HOST_SET_HEADERS, Redirects};

/// More wait their turn. It bounds what is buffered before it counts as the call's memory.
const REQUESTS_AT_ONCE: usize = 6;
const CHUNK_BYTES: usize = 64 << 10;

type Transfer = Box<dyn Future<Output = Result<(), Error>> + Send>;

#[derive(Clone)]
pub(super) struct Outgoing {
    requester: Requester,
    memory: Share,
    turns: Arc<Semaphore>,
}

/// A body that counts as the call's memory for as long as the host holds it.
struct Held {
    bytes: Vec<u8>,
    counted: usize,
    memory: Share,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.memory.give_back(self.counted);
    }
}

impl Outgoing {
    pub(super) fn new(requester: Requester, memory: Share) -> Self {
        Self {
            requester,
            memory,
            turns: Arc::new(Semaphore::new(REQUESTS_AT_ONCE)),
        }
    }

    async fn exchange(
        &self,
        request: Request<WasiBody>,
        timeout: Duration,
    ) -> Result<Response<WasiBody>> {
        let (head, body) = request.into_parts();
        let mut body = self.read_whole(body).await?;
        // Ordinary clients set these by habit, where `http.fetch` refuses them.
        let headers = head.headers.iter();
        let headers = headers.filter(|(name, _)| !HOST_SET_HEADERS.contains(&name.as_str()));
        let request = plain::Request {
            method: head.method.to_string(),
            url: head.uri.to_string(),
            headers: headers
                .map(|(name, value)| (name.to_string(), text_of(value)))
                .collect(),
            body: std::mem::take(&mut body.bytes),
            secrets: Vec::new(),
        };
        let _turn = self.turns.acquire().await.doing("wait for a turn")?;
        let fetched = self.requester.fetch(request, Redirects::Follow);
        let response = tokio::time::timeout(timeout, fetched)
            .await
            .map_err(|_| Code::Timeout.because("the request took too long"))??;
        self.hand_over(response, &head.method)
    }

    async fn read_whole(&self, mut body: WasiBody) -> Result<Held> {
        let grantee = &self.requester.trace.grantee;
        let mut held = self.hold(Vec::new())?;
        while let Some(frame) = body.frame().await {
            let data = frame.doing("read the request's body")?.into_data();
            let data = data.unwrap_or_default();
            if held.bytes.len() + data.len() > grantee.limits.bytes(Limit::DataMib) {
                return Err(grantee.exceeded(Code::TooLarge, Limit::DataMib));
            }
            self.count(data.len())?;
            held.counted += data.len();
            held.bytes.extend_from_slice(&data);
        }
        Ok(held)
    }

    fn hand_over(&self, response: plain::Response, method: &Method) -> Result<Response<WasiBody>> {
        let mut builder = Response::builder().status(response.status);
        for (name, value) in response.headers {
            builder = builder.header(name, value);
        }
        // Blanking out a secret changes the length.
        if let Some(headers) = builder.headers_mut().filter(|_| method != Method::HEAD) {
            headers.remove(TRANSFER_ENCODING);
            headers.insert(CONTENT_LENGTH, response.body.len().into());
        }
        let body = Full::new(Bytes::from_owner(self.hold(response.body)?));
        builder
            .body(body.map_err(Error::from).boxed_unsync())
            .doing("pass the response on")
    }

    fn hold(&self, bytes: Vec<u8>) -> Result<Held> {
        self.count(bytes.len())?;
        Ok(Held {
            counted: bytes.len(),
            bytes,
            memory: self.memory.clone(),
        })
    }

    fn count(&self, bytes: usize) -> Result<()> {
        let grantee = &self.requester.trace.grantee;
        self.memory
            .take(bytes)
            .map_err(|shortage| shortage.explain(grantee))
    }

    fn error_for_guest(&self, failure: &Failure) -> Error {
        keep_for_caller(&self.requester.trace, failure);
        match failure.code {
            Code::Denied => Error::HttpRequestDenied,
            Code::Timeout => Error::HttpResponseTimeout,
            _ => Error::InternalError(Some(failure.to_string())),
        }
    }
}

fn text_of(value: &HeaderValue) -> String {
    String::from_utf8_lossy(value.as_bytes()).into_owned()
}

/// The guest's timeouts add up to one for the whole exchange. The call's own limit stays.
fn timeout_of(options: Option<RequestOptions>) -> Duration {
    let Some(options) = options.filter(|options| options.first_byte_timeout.is_some()) else {
        return Duration::MAX;
    };
    let timeouts = [
        options.connect_timeout,
        options.first_byte_timeout,
        options.between_bytes_timeout,
    ];
    let timeouts = timeouts.into_iter().flatten();
    timeouts.fold(Duration::ZERO, Duration::saturating_add)
}

impl WasiHttpHooks for Outgoing {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Transfer,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Transfer), Error>> + Send> {
        let outgoing = self.clone();
        Box::new(async move {
            let response = outgoing.exchange(request, timeout_of(options)).await;
            let response = response.map_err(|failure| outgoing.error_for_guest(&failure))?;
            let finished: Transfer = Box::new(async { Ok(()) });
            Ok((response, finished))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        CHUNK_BYTES
    }
}
