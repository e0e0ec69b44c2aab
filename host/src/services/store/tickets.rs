//! Sealed values that expire. The store never has the secret that opens one.

/// Enough for every browser that one person has.
pub(crate) const MAX_TICKETS_PER_OWNER: u32 = 50;

/// A value that only the holder of a secret can find and open.
pub(crate) struct Ticket {
    pub(crate) digest: String,
    pub(crate) owner: String,
    pub(crate) expires_at: u64,
    pub(crate) sealed: String,
}
