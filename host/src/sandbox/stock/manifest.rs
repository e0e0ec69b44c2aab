//! Writes the manifest that a stock component lacks. It asks for nothing: what its imports could
//! use is an optional need, which waits for the operator's grant.

use serde_json::{Value, json};

use super::docs::Docs;
use super::{Function, Stock, names, types};
use crate::base::failure::{Failure, Result};
use crate::base::text::{listed, one_line, shorten};
use crate::rules::manifest::{MAX_ACTIONS, Manifest, Parameter};

const FILESYSTEM: &str = "wasi:filesystem/types@";
const HTTP: &str = "wasi:http/outgoing-handler@";

/// With the mark of a cut, these keep within a manifest's limits.
const MAX_TITLE_BYTES: usize = 90;
const MAX_DESCRIPTION_BYTES: usize = 290;

impl Stock {
    /// The manifest's JSON, and a warning for each function that it leaves out.
    pub(crate) fn manifest(&self, name: &str, wasm: &[u8]) -> Result<(String, Vec<String>)> {
        let docs = Docs::of(wasm);
        let mut optional_needs = Vec::new();
        if self.imports(FILESYSTEM) {
            optional_needs.extend(["files.read=**", "files.write=**"]);
        }
        if self.imports(HTTP) {
            optional_needs.push("http=*");
        }
        let description = docs.of_component().unwrap_or("A stock component");
        let mut manifest = json!({
            "name": name,
            "version": self.version(),
            "description": running_text(description, MAX_DESCRIPTION_BYTES),
            "requires": ["setup", "structures", "wasi"],
            "optionalNeeds": optional_needs,
        });

        let mut actions = Vec::new();
        let mut warnings = Vec::new();
        for function in &self.functions {
            match self.action(function, &docs) {
                Ok(action) if actions.len() < MAX_ACTIONS => actions.push(action),
                outcome => {
                    let too_many = || format!("a family has at most {MAX_ACTIONS} actions");
                    let reason = outcome.err().unwrap_or_else(too_many);
                    let name = shorten(&function.name, 80);
                    warnings.push(format!("the function {name} is left out: {reason}"));
                }
            }
        }
        if actions.is_empty() {
            return Err(Failure::invalid(format!(
                "it exports neither describe and invoke, nor a function that can be an action; \
                 its other functions: {}",
                listed(warnings.iter().take(5))
            )));
        }
        manifest["actions"] = actions.into();
        Ok((manifest.to_string(), warnings))
    }

    fn imports(&self, interface: &str) -> bool {
        let kind = self.instances.linked.component().component_type();
        let mut imports = kind.imports(self.instances.linked.engine());
        imports.any(|(name, _)| name.starts_with(interface))
    }

    /// That of the first interface that it exports with one.
    fn version(&self) -> String {
        let kind = self.instances.linked.component().component_type();
        let mut exports = kind.exports(self.instances.linked.engine());
        let version = exports.find_map(|(name, _)| Some(name.split_once('@')?.1));
        shorten(version.unwrap_or("0.0.0"), 30).into_owned()
    }

    fn action(&self, function: &Function, docs: &Docs) -> Result<Value, String> {
        let parameters: Option<Vec<Parameter>> = (function.kind.params())
            .map(|(name, kind)| types::parameter(names::parameter(name), &kind))
            .collect();
        let mut results = function.kind.results();
        let is_result_plain = results.all(|kind| types::value_type(&kind).is_some());
        let Some(parameters) = parameters.filter(|_| is_result_plain) else {
            return Err(
                "it takes or returns a resource or a stream, which JSON cannot hold".into(),
            );
        };
        let undocumented = format!("Call {}", function.name);
        let text = docs.of_function(function.interface.as_deref(), &function.name);
        let text = text.unwrap_or(&undocumented).trim();
        let first_line = text.lines().next().unwrap_or_default();
        let action = json!({
            "name": function.action,
            "title": running_text(first_line.trim_end_matches('.'), MAX_TITLE_BYTES),
            "description": running_text(text, MAX_DESCRIPTION_BYTES),
            "scope": if self.imports(FILESYSTEM) { "optional" } else { "none" },
            "readOnly": !self.imports(FILESYSTEM) && !self.imports(HTTP),
            "parameters": parameters,
            "quiet": ["result"],
        });
        // Alone, so that a clash among its flags costs only this function.
        let trial = json!({
            "name": "stock", "version": "", "description": "", "requires": [], "actions": [action],
        });
        Manifest::load(&trial.to_string())?;
        Ok(action)
    }
}

fn running_text(text: &str, max_bytes: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    shorten(&one_line(&words.join(" ")), max_bytes).into_owned()
}
