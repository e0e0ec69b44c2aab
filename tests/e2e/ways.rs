//! The two ways in to files and HTTP, which must meet one policy.

use end_to_end::*;

/// Makes each named function of a [`Way`] a test on both.
macro_rules! on_both_ways {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn by_chamberlains_imports() {
                super::$name(super::Way::Imports);
            }

            #[test]
            fn by_wasi() {
                super::$name(super::Way::Wasi);
            }
        }
    )*};
}
pub(crate) use on_both_ways;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    Imports,
    Wasi,
}

/// A running server with the rogue installed, which takes one way.
pub(crate) struct Rogue {
    pub(crate) server: Server,
    way: Way,
}

impl Rogue {
    pub(crate) fn start(way: Way) -> Self {
        let server = Server::new(Line::Two);
        server.settings(json!({"projects": [{"path": server.project}, {"path": server.home}]}));
        server.install_rogue("v1");
        Self {
            server: server.started(),
            way,
        }
    }

    pub(crate) fn input(&self, what: &str, with: &str) -> Value {
        json!({"what": what, "with": with, "wasi": self.way == Way::Wasi})
    }

    #[track_caller]
    pub(crate) fn does(&self, what: &str, with: &str) -> Value {
        self.server.ok("rogue.do", self.input(what, with))["result"].clone()
    }

    #[track_caller]
    pub(crate) fn is_refused(&self, status: u16, naming: &str, what: &str, with: &str) {
        self.call_is_refused(status, naming, "rogue.do", self.input(what, with));
    }

    /// Through WASI it is the guest that fails, and the host adds why.
    #[track_caller]
    pub(crate) fn call_is_refused(&self, status: u16, naming: &str, action: &str, input: Value) {
        let status = if self.way == Way::Wasi { 500 } else { status };
        self.server.refused(status, naming, action, input);
    }
}
