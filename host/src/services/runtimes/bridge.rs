//! The first program in a runtime. It sets the resource limits, starts OpenCode, and joins the
//! runtime's own loopback, which leads nowhere else, to the server's Unix sockets.

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;
use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::sync::Semaphore;

/// The first argument that makes the program the bridge.
pub(crate) const COMMAND: &str = "__bridge";

pub(super) const OPENCODE: &str = "/run/chamberlain/opencode";
/// The folder with the server's two sockets, and the one in which the bridge makes its own.
pub(super) const SERVERS_SOCKETS: &str = "/run/chamberlain/server";
pub(super) const OWN_SOCKETS: &str = "/run/chamberlain/own";
pub(super) const SERVER_SOCKET: &str = "server.sock";
pub(super) const PROXY_SOCKET: &str = "proxy.sock";
pub(super) const OPENCODE_SOCKET: &str = "opencode.sock";

/// Far from those that development servers take.
pub(super) const SERVER_ADDRESS: &str = "127.0.0.1:29870";
pub(super) const PROXY_ADDRESS: &str = "127.0.0.1:29871";
const OPENCODE_PORT: u16 = 29872;

/// For each of the server's sockets, so that no runtime uses up the server's descriptors.
const MAX_CONNECTIONS: usize = 128;
/// With their threads. The kernel does not apply it if the server runs as root.
const MAX_PROCESSES: u64 = 2048;

/// The argument is the size limit of one file, in bytes.
pub(crate) fn run(arguments: &[OsString]) -> ExitCode {
    let max_file_bytes = arguments
        .first()
        .and_then(|bytes| bytes.to_str()?.parse().ok());
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .and_then(|runtime| runtime.block_on(serve(max_file_bytes.unwrap_or(u64::MAX))));
    if let Err(error) = outcome {
        eprintln!("the runtime's bridge failed: {error}");
    }
    ExitCode::FAILURE
}

async fn serve(max_file_bytes: u64) -> io::Result<()> {
    lower_limit(Resource::Core, 0)?;
    lower_limit(Resource::Fsize, max_file_bytes)?;
    lower_limit(Resource::Nproc, MAX_PROCESSES)?;
    let server = TcpListener::bind(SERVER_ADDRESS).await?;
    let proxy = TcpListener::bind(PROXY_ADDRESS).await?;
    let own = UnixListener::bind(format!("{OWN_SOCKETS}/{OPENCODE_SOCKET}"))?;
    let mut opencode = tokio::process::Command::new(OPENCODE)
        .args(["serve", "--stdio", "--hostname", "127.0.0.1", "--port"])
        .arg(OPENCODE_PORT.to_string())
        .spawn()?;
    tokio::select! {
        status = opencode.wait() => Err(io::Error::other(format!("OpenCode ended with {}", status?))),
        failed = forward_to_server(server, SERVER_SOCKET) => failed,
        failed = forward_to_server(proxy, PROXY_SOCKET) => failed,
        failed = forward_to_opencode(own) => failed,
    }
}

fn lower_limit(resource: Resource, most: u64) -> io::Result<()> {
    let most = Some(getrlimit(resource).maximum.unwrap_or(most).min(most));
    Ok(setrlimit(
        resource,
        Rlimit {
            current: most,
            maximum: most,
        },
    )?)
}

async fn forward_to_server(listener: TcpListener, socket: &'static str) -> io::Result<()> {
    let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let permit = permits.clone().acquire_owned().await;
        let (inner, _) = listener.accept().await?;
        tokio::spawn(async move {
            let _permit = permit;
            copy_both_ways(
                inner,
                UnixStream::connect(format!("{SERVERS_SOCKETS}/{socket}")).await?,
            )
            .await
        });
    }
}

async fn forward_to_opencode(listener: UnixListener) -> io::Result<()> {
    loop {
        let (outer, _) = listener.accept().await?;
        tokio::spawn(async move {
            copy_both_ways(
                TcpStream::connect(("127.0.0.1", OPENCODE_PORT)).await?,
                outer,
            )
            .await
        });
    }
}

async fn copy_both_ways(
    mut inner: TcpStream,
    mut outer: impl AsyncRead + AsyncWrite + Unpin,
) -> io::Result<()> {
    inner.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut inner, &mut outer)
        .await
        .map(drop)
}
