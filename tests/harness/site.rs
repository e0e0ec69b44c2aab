//! A web server on loopback that answers as a test says, and remembers what it was asked.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use futures::StreamExt;
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap()
});

#[derive(Clone)]
pub struct Seen {
    pub at: Instant,
    pub method: String,
    /// With the query.
    pub path: String,
    headers: HeaderMap,
    pub body: String,
    /// The body, for one that is no text.
    pub bytes: Bytes,
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }
}

pub struct Reply(StatusCode, (&'static str, String), Body);

impl Reply {
    pub fn new(status: u16, kind: &str, body: impl ToString) -> Self {
        Self(
            status.try_into().unwrap(),
            ("content-type", kind.to_owned()),
            body.to_string().into(),
        )
    }

    pub fn page(html: impl ToString) -> Self {
        Self::new(200, "text/html; charset=utf-8", html)
    }

    pub fn json(status: u16, body: serde_json::Value) -> Self {
        Self::new(status, "application/json", body)
    }

    /// An event stream with a pause before each chunk.
    pub fn dripping(chunks: Vec<String>, pause: Duration) -> Self {
        let body = futures::stream::iter(chunks).then(move |chunk| async move {
            tokio::time::sleep(pause).await;
            Ok::<_, Infallible>(chunk)
        });
        Self(
            StatusCode::OK,
            ("content-type", "text/event-stream".to_owned()),
            Body::from_stream(body),
        )
    }

    pub fn with_status(self, status: u16) -> Self {
        Self(status.try_into().unwrap(), self.1, self.2)
    }

    /// A 401 that says how to authenticate.
    pub fn challenge(header: String) -> Self {
        Self(
            StatusCode::UNAUTHORIZED,
            ("www-authenticate", header),
            Body::empty(),
        )
    }

    pub fn redirect(url: &str) -> Self {
        Self(
            StatusCode::FOUND,
            ("location", url.to_owned()),
            Body::empty(),
        )
    }
}

pub struct Site {
    /// Such as `127.0.0.1:4242`.
    pub host: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    task: tokio::task::AbortHandle,
}

impl Site {
    /// `answer` may block.
    pub fn start(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        Self::start_at("127.0.0.1:0", answer)
    }

    pub fn start_at(
        address: &str,
        answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let answer = Arc::new(answer);
        let log = seen.clone();
        let handler = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let asked = Seen {
                at: Instant::now(),
                method: method.to_string(),
                path: uri.to_string(),
                headers,
                body: String::from_utf8_lossy(&body).into_owned(),
                bytes: body,
            };
            log.lock().unwrap().push(asked.clone());
            let Reply(status, header, body) = tokio::task::spawn_blocking(move || answer(&asked))
                .await
                .unwrap();
            (status, [header], body)
        };
        let listener = RUNTIME
            .block_on(tokio::net::TcpListener::bind(address))
            .unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let router = axum::Router::new()
            .fallback(handler)
            .layer(DefaultBodyLimit::disable());
        let task = RUNTIME
            .spawn(axum::serve(listener, router).into_future())
            .abort_handle();
        Self { host, seen, task }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.task.abort();
    }
}
