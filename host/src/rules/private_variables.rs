//! The variables that lead to the store and its secrets. They are taken out of the environment at
//! the start, so that no child process inherits them.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::base::secret::Secret;

pub(crate) const DATABASE_VARIABLE: &str = "CHAMBERLAIN_DATABASE_URL";
pub(crate) const KEY_VARIABLE: &str = "CHAMBERLAIN_KEY_FILE";

struct Values {
    database_url: Option<Secret>,
    key_file: Option<PathBuf>,
}

static VALUES: LazyLock<Values> = LazyLock::new(|| {
    let read = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    Values {
        database_url: read(DATABASE_VARIABLE).map(|url| Secret::new(url.to_string_lossy())),
        key_file: read(KEY_VARIABLE).map(PathBuf::from),
    }
});

/// # Safety
/// No other thread may be running.
#[expect(
    unsafe_code,
    reason = "libraries start processes too, with this process's environment"
)]
pub(crate) unsafe fn take_from_environment() {
    LazyLock::force(&VALUES);
    for name in [DATABASE_VARIABLE, KEY_VARIABLE] {
        if std::env::var_os(name).is_some() {
            // SAFETY: there is no other thread that could read the environment.
            unsafe { std::env::remove_var(name) };
        }
    }
}

/// That of the PostgreSQL database which several hosts share, if one is named.
pub(crate) fn database_url() -> Option<&'static Secret> {
    VALUES.database_url.as_ref()
}

/// The file with the key that encrypts secrets at rest, if one is named.
pub(crate) fn key_file() -> Option<PathBuf> {
    VALUES.key_file.clone()
}
