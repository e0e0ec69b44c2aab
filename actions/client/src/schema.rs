//! An action's parameters as JSON Schema. A schema can refer to no file and no URL.

use boon::{CompileError, Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use chamberlain_sdk::{Failure, Result};
use serde_json::{Map, Value};

const LOCATION: &str = "client:/parameters";
const MAX_PROBLEM_BYTES: usize = 1000;

pub(crate) struct Schema<'a> {
    action: &'a str,
    schemas: Schemas,
    index: SchemaIndex,
}

impl<'a> Schema<'a> {
    pub(crate) fn compile(action: &'a str, parameters: &Map<String, Value>) -> Result<Self> {
        let mut schemas = Schemas::new();
        let mut compiler = Compiler::new();
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let refused = |error: CompileError| {
            let problem = one_line(&format!("{error:#}"));
            Failure::invalid(format!(
                "the parameters of {action} are no JSON Schema: {problem}"
            ))
        };
        compiler
            .add_resource(LOCATION, parameters.clone().into())
            .map_err(refused)?;
        let index = compiler.compile(LOCATION, &mut schemas).map_err(refused)?;
        Ok(Self {
            action,
            schemas,
            index,
        })
    }

    pub(crate) fn check(&self, input: &Value) -> Result<()> {
        self.schemas.validate(input, self.index).map_err(|error| {
            let causes: Vec<String> = error.causes.iter().map(ToString::to_string).collect();
            let problem = one_line(&causes.join("; "));
            Failure::invalid(format!("the input does not fit {}: {problem}", self.action))
        })
    }
}

fn one_line(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(MAX_PROBLEM_BYTES)];
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
