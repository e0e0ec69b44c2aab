//! A file's output stream that counts each write against the call's quota.

use std::io;

use bytes::Bytes;
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::keep_for_caller;
use crate::capabilities::WriteQuota;

/// What the host holds for one stream at most.
const CHUNK_BYTES: usize = 64 << 10;

pub(super) struct MeteredStream {
    pub(super) stream: DynOutputStream,
    pub(super) quota: WriteQuota,
}

#[async_trait::async_trait]
impl OutputStream for MeteredStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if let Err(failure) = self.quota.take(bytes.len() as u64) {
            keep_for_caller(&self.quota.trace, &failure);
            let error = io::Error::from(rustix::io::Errno::NOSPC);
            return Err(StreamError::LastOperationFailed(error.into()));
        }
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.stream.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(self.stream.check_write()?.min(CHUNK_BYTES))
    }

    async fn cancel(&mut self) {
        self.stream.cancel().await;
    }
}

#[async_trait::async_trait]
impl Pollable for MeteredStream {
    async fn ready(&mut self) {
        self.stream.ready().await;
    }
}
