//! Works on a stranger's file in a process of its own, which has limits on time and memory.
//! Whatever the file does there, the parent gets bytes or a failure.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Write};
use std::process::{ExitCode, Output, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::text::{one_line, shorten};
use crate::services::guard;

const REFUSED: u8 = 1;
const OUT_OF_TIME: u8 = 124;

/// The allocator maps a buffer this large by itself, and so gives all of it back. One that grows
/// from nothing leaves megabytes with an idle server.
const OUTPUT_CAPACITY: usize = 40 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) seconds: u32,
    pub(crate) memory_mib: u32,
}

impl Bounds {
    /// For a component that is built in, or was once admitted.
    pub(crate) const GENEROUS: Self = Self {
        seconds: 3600,
        memory_mib: u32::MAX,
    };
}

/// What the child makes of `input`. This blocks, for as long as the bounds allow.
///
/// # Errors
/// `invalid-input` if the child refuses the input, and `timeout` or `too-large` at a bound.
pub(crate) fn run(
    command: &str,
    arguments: &[&OsStr],
    input: &[u8],
    bounds: Bounds,
) -> Result<Vec<u8>> {
    let mut command = guard::own_command(command).doing("find this program")?;
    command
        .args([bounds.seconds, bounds.memory_mib].map(|bound| bound.to_string()))
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().doing("start a child process")?;
    if let Some(mut stdin) = child.stdin.take() {
        // It reads all before it writes. If it has died, its status says so below.
        _ = stdin.write_all(input);
    }
    let mut stdout = Vec::with_capacity(OUTPUT_CAPACITY);
    if let Some(mut pipe) = child.stdout.take() {
        pipe.read_to_end(&mut stdout)
            .doing("read from a child process")?;
    }
    let output = child.wait_with_output().doing("wait for a child process")?;
    outcome(Output { stdout, ..output }, bounds)
}

fn outcome(output: Output, bounds: Bounds) -> Result<Vec<u8>> {
    // It may quote names from the file.
    let complaint = one_line(&shorten(
        String::from_utf8_lossy(&output.stderr).trim(),
        2000,
    ));
    match output.status.code().map(|code| code as u8) {
        Some(0) => Ok(output.stdout),
        Some(REFUSED) => Err(Failure::invalid(complaint)),
        Some(OUT_OF_TIME) => {
            Err(Code::Timeout.because(format!("it took longer than {} s", bounds.seconds)))
        }
        // An allocation that fails aborts the process.
        _ => Err(Code::TooLarge.because(format!(
            "it crashed, or needed more than {} MiB of memory ({})",
            bounds.memory_mib, output.status
        ))),
    }
}

/// The child's `main`. `work` gets the further arguments and the input.
pub(crate) fn serve(
    arguments: &[OsString],
    work: impl FnOnce(&[OsString], Vec<u8>) -> Result<Vec<u8>>,
) -> ExitCode {
    let served = restrict(arguments).and_then(|further| {
        let mut input = Vec::new();
        std::io::stdin()
            .read_to_end(&mut input)
            .doing("read the file")?;
        let output = work(further, input)?;
        let mut stdout = std::io::stdout();
        stdout
            .write_all(&output)
            .and_then(|()| stdout.flush())
            .doing("answer")
    });
    match served {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("{failure}");
            ExitCode::from(REFUSED)
        }
    }
}

/// Puts this process under the bounds that its first arguments give, and returns the others.
fn restrict(arguments: &[OsString]) -> Result<&[OsString]> {
    let number = |index: usize| arguments.get(index)?.to_str()?.parse::<u64>().ok();
    let Some((seconds, memory_mib)) = number(0).zip(number(1)) else {
        return Err(Failure::invalid("this command is for Chamberlain itself"));
    };
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_secs(seconds));
        std::process::exit(OUT_OF_TIME.into());
    });
    // Not the address space, of which each guest memory reserves gigabytes.
    lower(Resource::Data, memory_mib << 20)?;
    lower(Resource::Core, 0)?;
    Ok(&arguments[2..])
}

fn lower(resource: Resource, bytes: u64) -> Result<()> {
    let before = getrlimit(resource);
    let current = Some(before.current.map_or(bytes, |before| before.min(bytes)));
    setrlimit(resource, Rlimit { current, ..before }).doing("limit the child's memory")
}
