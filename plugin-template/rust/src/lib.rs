//! The `myfamily` family.

use chamberlain_sdk::{Action, Cell, Family, Result, ScopeRule, View, files, storage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

chamberlain_sdk::export!(family);

const SHOWN: &[Cell] = &[Cell::new("Lines", "lines"), Cell::new("Calls", "calls")];

fn family() -> Family {
    let lines = Action::new("lines", "Count a file's lines", lines)
        .scope(ScopeRule::Directory)
        .show(View::Fields { fields: SHOWN })
        .quiet(&["lines"]);
    let needs = ["files.read=**", "storage"];
    Family::new("myfamily", env!("CARGO_PKG_VERSION"), "Count lines")
        // With it, a misspelt member of the manifest is an error. Name any `Feature` that is used.
        .requires(&[])
        .needs(&needs)
        .action(lines)
}

// Each field is a CLI flag and a parameter of the agent's tool. Its doc comment is the help.
#[derive(Deserialize, JsonSchema)]
struct Input {
    /// A file, relative to the project's root
    path: String,
}

#[derive(Serialize, Debug, PartialEq)]
struct Counted {
    lines: usize,
    calls: u64,
}

fn lines(input: Input) -> Result<Counted> {
    let lines = files::read(&input.path)?
        .split_inclusive(|byte| *byte == b'\n')
        .count();
    // Each call has a fresh instance, so whatever must last goes into storage.
    let calls = storage::transact(|transaction| {
        let calls = transaction.get::<u64>("calls")?.unwrap_or(0) + 1;
        transaction.put("calls", &calls)?;
        Ok(calls)
    })?;
    Ok(Counted { lines, calls })
}

#[cfg(test)]
mod tests {
    use chamberlain_sdk::{Code, fake};

    use super::*;

    #[test]
    fn it_counts_lines_and_the_calls_that_succeed() {
        fake::with(|host| host.files.insert("notes.txt".into(), b"one\ntwo".to_vec()));
        let count = |path: &str| lines(Input { path: path.into() });
        assert_eq!(count("notes.txt"), Ok(Counted { lines: 2, calls: 1 }));
        assert_eq!(count("absent.txt").unwrap_err().code, Code::NotFound);
        assert_eq!(count("notes.txt"), Ok(Counted { lines: 2, calls: 2 }));
    }
}
