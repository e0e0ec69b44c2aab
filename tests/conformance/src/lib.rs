//! Cases that the SDK's fake host and the real one must both pass. `cargo test` runs them on the
//! first, and an end-to-end test installs this component and runs them on the second.

use chamberlain_sdk::files::{self, Existing};
use chamberlain_sdk::spaces::{self, Change, Key, Space};
use chamberlain_sdk::storage::{self, Item, Moment, Step};
use chamberlain_sdk::{
    Action, Code, Failure, Family, Feature, NoInput, Result, ScopeRule, authority, call, events,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

chamberlain_sdk::export!(family);

type Case = fn() -> Result<()>;

/// Each uses keys and files of its own.
const CASES: [(&str, Case); 12] = [
    ("a failed check writes nothing in any space", failed_check),
    ("a check sees the steps before it", check_after_put),
    ("a name is another key in each space", separate_spaces),
    ("a scan pages in the order of bytes", scan),
    ("usage counts keys and values", usage),
    ("a key has a length limit", long_key),
    ("only a timed wake-up that is set can be fired", fire_wakeup),
    ("a handle cannot be made up", handles),
    ("files are read, kept and listed below the root", files),
    ("an event cannot pose as the end", event_names),
    ("since is a length of time", since),
    ("a call runs, and a made-up one does not", running),
];

const SPACES: [Space; 3] = [Space::User, Space::Project, Space::Deployment];

fn family() -> Family {
    Family::new("conformance", "1", "Checks its host")
        .requires(&[
            Feature::Authority,
            Feature::Claims,
            Feature::Events,
            Feature::Person,
            Feature::Spaces,
        ])
        .needs(&[
            "storage",
            "storage.project",
            "storage.deployment",
            "wakeups",
        ])
        .needs(&["files.read=cases/**", "files.write=cases/**"])
        .action(Action::new("cases", "List the cases", cases).for_people())
        .action(Action::new("run", "Run a case", run).scope(ScopeRule::Project))
        .action(Action::new("wake", "Do nothing", cases).internal())
}

fn cases(_: NoInput) -> Result<Value> {
    Ok(json!({"cases": CASES.map(|(name, _)| name)}))
}

#[derive(Deserialize, JsonSchema)]
struct Run {
    case: String,
}

fn run(Run { case }: Run) -> Result<Value> {
    let found = CASES.iter().find(|(name, _)| *name == case);
    let (_, check) = found.ok_or_else(|| Failure::not_found("there is no such case"))?;
    check()?;
    Ok(json!({"passed": case}))
}

fn key(space: Space, name: &str) -> Key {
    let name = name.to_owned();
    Key { space, name }
}

fn put(name: &str, value: &[u8]) -> Step {
    Step::Put(Item {
        key: name.to_owned(),
        value: value.to_vec(),
    })
}

fn code<T>(result: Result<T>) -> Option<Code> {
    result.err().map(|failure| failure.code)
}

fn failed_check() -> Result<()> {
    let mut changes = Vec::from(SPACES.map(|space| Change::Put((key(space, "undone"), vec![1]))));
    changes.push(Change::Check((
        key(Space::Project, "absent"),
        Some(Vec::new()),
    )));
    assert_eq!(code(spaces::commit(&changes)), Some(Code::Conflict));
    for space in SPACES {
        assert_eq!(spaces::get(&key(space, "undone"))?, None);
    }
    Ok(())
}

fn check_after_put() -> Result<()> {
    let check = |value| Step::Check(("ordered".to_owned(), value));
    storage::commit(&[check(None), put("ordered", b""), check(Some(Vec::new()))])?;
    storage::commit(&[Step::Delete("ordered".to_owned()), check(None)])
}

fn separate_spaces() -> Result<()> {
    storage::transact(|transaction| {
        for space in SPACES {
            transaction.put_in(space, "same", &(space as u8))?;
        }
        Ok(())
    })?;
    spaces::commit(&[Change::Delete(key(Space::Deployment, "same"))])?;
    assert_eq!(storage::load("same")?, Some(Space::User as u8));
    assert_eq!(
        spaces::load_from(Space::Project, "same")?,
        Some(Space::Project as u8)
    );
    assert_eq!(spaces::scan(&key(Space::Deployment, "same"), None, 9)?, []);
    Ok(())
}

fn scan() -> Result<()> {
    storage::commit(&["s/é", "s/a", "s/Z", "s0", "s"].map(|name| put(name, b"")))?;
    let page = |after, limit| -> Result<Vec<String>> {
        let items = storage::scan("s/", after, limit)?;
        Ok(items.into_iter().map(|item| item.key).collect())
    };
    assert_eq!(page(None, 2)?, ["s/Z", "s/a"]);
    assert_eq!(page(Some("s/a"), 9)?, ["s/é"]);
    assert_eq!(page(Some("a"), 1)?, ["s/Z"]);
    assert!(page(None, 0)?.is_empty());
    Ok(())
}

fn usage() -> Result<()> {
    let before = storage::get_usage()?.used;
    storage::commit(&[put("used/1", b"four")])?;
    spaces::commit(&[Change::Put((key(Space::Project, "used/2"), Vec::new()))])?;
    assert_eq!(storage::measure("used/")?, 42);
    assert_eq!(storage::get_usage()?.used - before, 80);
    Ok(())
}

fn long_key() -> Result<()> {
    let longest = "k".repeat(8 << 10);
    storage::commit(&[put(&longest, b"")])?;
    assert_eq!(
        code(storage::commit(&[put(&format!("{longest}k"), b"")])),
        Some(Code::TooLarge)
    );
    Ok(())
}

fn wake_as(handle: Option<&str>, name: &str) -> Result<()> {
    let tomorrow = Moment::At(call::now() + 86_400_000);
    storage::transact(|transaction| {
        transaction.wake_as(
            handle,
            name,
            tomorrow.clone(),
            "conformance.wake",
            &json!({}),
        )
    })
}

fn fire_wakeup() -> Result<()> {
    wake_as(None, "cancelled")?;
    storage::commit(&[Step::CancelWakeup("cancelled".to_owned())])?;
    assert!(!storage::fire_wakeup("cancelled")?);
    wake_as(None, "set")?;
    assert!(storage::fire_wakeup("set")?);
    Ok(())
}

fn handles() -> Result<()> {
    let handle = authority::get_handle()?;
    authority::check(&authority::narrow(&handle)?)?;
    wake_as(Some(&handle), "delegated")?;

    let forged = format!("x{handle}");
    assert_eq!(code(authority::check(&forged)), Some(Code::Denied));
    assert_eq!(code(wake_as(Some(&forged), "forged")), Some(Code::Denied));
    assert_eq!(
        code(authority::invoke_as(&forged, "conformance.wake", "{}")),
        Some(Code::Denied)
    );
    Ok(())
}

fn files() -> Result<()> {
    files::write("cases/deep/a.txt", b"first", Existing::Keep)?;
    files::write("./cases//b.txt", b"", Existing::Replace)?;
    assert_eq!(
        code(files::write("cases/deep/a.txt", b"", Existing::Keep)),
        Some(Code::Conflict)
    );
    assert_eq!(files::read("cases/./deep/a.txt")?, b"first");
    assert_eq!(files::stat("cases/deep/a.txt")?.size, 5);

    let entries = files::list_directory("cases/")?.into_iter();
    let listed: Vec<_> = entries
        .map(|entry| (entry.name, entry.is_directory))
        .collect();
    assert_eq!(
        listed,
        [("b.txt".to_owned(), false), ("deep".to_owned(), true)]
    );
    assert_eq!(code(files::read("cases/absent")), Some(Code::NotFound));
    assert_eq!(
        code(files::list_directory("cases/absent")),
        Some(Code::NotFound)
    );
    assert_eq!(code(files::read("cases/../b.txt")), Some(Code::Denied));
    Ok(())
}

fn event_names() -> Result<()> {
    events::send("step-1", &json!({"message": "Halfway"}))?;
    for name in ["result", "error", "a\nb", ""] {
        assert_eq!(
            code(events::send(name, &json!({}))),
            Some(Code::InvalidInput)
        );
    }
    Ok(())
}

fn since() -> Result<()> {
    let since = call::parse_since("2h")?;
    assert_eq!((call::now() - since) / 60_000, 120);
    assert_eq!(code(call::parse_since("lately")), Some(Code::InvalidInput));
    Ok(())
}

fn running() -> Result<()> {
    assert!(call::is_running(&call::get_id()));
    assert!(!call::is_running("made up"));
    Ok(())
}

#[test]
fn the_fake_host_passes_every_case() {
    for (name, case) in CASES {
        assert_eq!(case(), Ok(()), "{name}");
    }
}
