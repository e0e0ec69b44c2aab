//! Bounds the files that guests hold open, since each takes one of the server's own descriptors.

use std::fs::File;
use std::sync::{Arc, Weak};

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::base::failure::{Code, Result};

const MAX_OF_CALL: usize = 64;
/// A fifth of what the server asks the system for.
static OF_SERVER: Semaphore = Semaphore::const_new(2048);

/// One call's. A stream keeps its file open after the descriptor is dropped.
#[derive(Default)]
pub(super) struct OpenFiles(Vec<(Weak<File>, SemaphorePermit<'static>)>);

impl OpenFiles {
    pub(super) fn add(&mut self, file: &Arc<File>) -> Result<()> {
        self.0.retain(|(file, _)| file.strong_count() > 0);
        if self.0.len() == MAX_OF_CALL {
            return Err(Code::TooLarge.because(format!("a call may hold {MAX_OF_CALL} files open")));
        }
        let permit = OF_SERVER.try_acquire().map_err(|_| {
            Code::Busy.because("the calls that run now hold too many files open; try again")
        })?;
        self.0.push((Arc::downgrade(file), permit));
        Ok(())
    }
}
