//! A voucher shows that a request comes from another host. It holds for one request to one host,
//! once, and for a few seconds, so a host that was paused does not act on one that was given up.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::base::clock;
use crate::base::failure::Result;
use crate::rules::policy::Authority;
use crate::services::sealer::{Purpose, Sealer};

pub(crate) const VOUCHER_HEADER: &str = "x-chamberlain-voucher";
/// Shorter than the silence after which a host counts as down.
const LIFE_MS: u64 = 6000;

/// What the sending host vouches for.
#[derive(Serialize, Deserialize)]
pub(crate) enum Vouched {
    /// The request is its own, and its body has that digest.
    Body(String),
    /// It passes the request on for a caller whom it has verified.
    Caller(Box<Authority>),
}

#[derive(Serialize, Deserialize)]
struct Voucher {
    id: u64,
    expires_at: u64,
    /// The request's method and path.
    target: String,
    vouched: Vouched,
}

pub(crate) struct Vouchers {
    sealer: Sealer,
    own_id: String,
    /// The expiry and the id of each that was accepted and has not expired.
    used: Mutex<BTreeSet<(u64, u64)>>,
}

impl Vouchers {
    pub(super) fn new(sealer: Sealer, own_id: &str) -> Self {
        Self {
            sealer,
            own_id: own_id.to_owned(),
            used: Mutex::default(),
        }
    }

    pub(super) fn issue(
        &self,
        host_id: &str,
        method: &str,
        path: &str,
        vouched: Vouched,
    ) -> Result<String> {
        let voucher = Voucher {
            id: rand::random(),
            expires_at: clock::now() + LIFE_MS,
            target: format!("{method} {path}"),
            vouched,
        };
        self.sealer.seal(Purpose::Host(host_id), &voucher)
    }

    pub(crate) fn accept(&self, sealed: &str, method: &str, path: &str) -> Option<Vouched> {
        let voucher: Voucher = self.sealer.open(Purpose::Host(&self.own_id), sealed)?;
        let now = clock::now();
        if voucher.expires_at <= now || voucher.target != format!("{method} {path}") {
            return None;
        }
        let mut used = self.used.lock();
        while used.first().is_some_and(|(expiry, _)| *expiry <= now) {
            used.pop_first();
        }
        used.insert((voucher.expires_at, voucher.id))
            .then_some(voucher.vouched)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vouchers(key: u8, id: &str) -> Vouchers {
        Vouchers::new(Sealer::new(&[key; 32]).unwrap(), id)
    }

    #[test]
    fn a_voucher_holds_once_for_its_host_its_route_and_its_database() {
        let sealed = vouchers(1, "a")
            .issue("b", "POST", "/call", Vouched::Body(String::new()))
            .unwrap();
        let receiver = vouchers(1, "b");
        assert!(vouchers(1, "c").accept(&sealed, "POST", "/call").is_none());
        assert!(vouchers(2, "b").accept(&sealed, "POST", "/call").is_none());
        assert!(receiver.accept(&sealed, "POST", "/other").is_none());
        assert!(receiver.accept(&sealed, "POST", "/call").is_some());
        assert!(receiver.accept(&sealed, "POST", "/call").is_none());
    }

    #[test]
    fn an_expired_voucher_is_refused() {
        let receiver = vouchers(1, "b");
        let voucher = Voucher {
            id: 1,
            expires_at: clock::now(),
            target: "GET /".to_owned(),
            vouched: Vouched::Body(String::new()),
        };
        let sealed = receiver.sealer.seal(Purpose::Host("b"), &voucher).unwrap();
        assert!(receiver.accept(&sealed, "GET", "/").is_none());
    }
}
