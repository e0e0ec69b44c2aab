//! The WIT doc comments that a file carries, in its custom sections `package-docs`.

use serde_json::Value;
use wasmparser::{Parser, Payload};

const SECTION: &str = "package-docs";

/// Each section's JSON.
pub(super) struct Docs(Vec<Value>);

impl Docs {
    pub(super) fn of(wasm: &[u8]) -> Self {
        let payloads = Parser::new(0).parse_all(wasm).map_while(Result::ok);
        let packages = payloads.filter_map(|payload| match payload {
            // The first byte is the format's version.
            Payload::CustomSection(section) if section.name() == SECTION => {
                serde_json::from_slice(section.data().get(1..)?).ok()
            }
            _ => None,
        });
        Self(packages.collect())
    }

    fn worlds(&self) -> impl Iterator<Item = &Value> {
        let worlds = self
            .0
            .iter()
            .filter_map(|package| package["worlds"].as_object());
        worlds.flat_map(|worlds| worlds.values())
    }

    pub(super) fn of_component(&self) -> Option<&str> {
        self.worlds().chain(&self.0).find_map(text)
    }

    pub(super) fn of_function(&self, interface: Option<&str>, name: &str) -> Option<&str> {
        let mut owners = self.worlds().chain(&self.0);
        owners.find_map(|owner| {
            let (exported, other) = match interface {
                Some(interface) => (
                    &owner["interface_exports"][interface]["funcs"],
                    &owner["interfaces"][interface]["funcs"],
                ),
                None => (&owner["func_exports"], &owner["funcs"]),
            };
            text(&exported[name]).or(text(&other[name]))
        })
    }
}

/// The format's first version has the text alone.
fn text(item: &Value) -> Option<&str> {
    item.as_str().or(item["docs"].as_str())
}
