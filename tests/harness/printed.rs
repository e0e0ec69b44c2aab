//! What a program printed, and how it ended.

use serde_json::Value;

use crate::assert_has;

pub struct Printed {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<std::process::Output> for Printed {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }
}

impl Printed {
    /// What it printed, if it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out.trim().to_owned()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails(self, code: i32, naming: &str) {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        assert_has(self.out + &self.err, naming);
    }
}
