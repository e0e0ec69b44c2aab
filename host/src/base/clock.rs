//! Wall-clock time, as the contract counts it.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};

use super::failure::{Failure, Result};
use super::text::shorten;

/// A smaller difference is left alone, so that time does not jitter.
const TOLERANCE_MS: u64 = 10;

/// How far the shared database's clock is ahead of this machine's.
static OFFSET_MS: AtomicI64 = AtomicI64::new(0);

/// Milliseconds since the Unix epoch. Hosts that share a database agree on it.
pub(crate) fn now() -> u64 {
    of_machine().saturating_add_signed(OFFSET_MS.load(Ordering::Relaxed))
}

/// Has [`now`] follow the clock that `read` asks.
pub(crate) async fn follow(read: impl Future<Output = Result<u64>>) -> Result<()> {
    let before = now();
    let time = read.await?;
    let after = now();
    if time + TOLERANCE_MS < before || time > after + TOLERANCE_MS {
        OFFSET_MS.fetch_add(
            time as i64 - before.midpoint(after) as i64,
            Ordering::Relaxed,
        );
    }
    Ok(())
}

/// For comparing with the times of files.
pub(crate) fn of_machine() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis() as u64)
}

/// Reads how far back to look, as the contract's `parse-since` does.
pub(crate) fn parse_since(text: &str) -> Result<u64> {
    let text = text.trim();
    let zone = TimeZone::system();
    let time = if let Ok(milliseconds) = text.parse::<i64>() {
        // A small number is more likely a length with no unit.
        Timestamp::from_millisecond(milliseconds)
            .ok()
            .filter(|_| text.len() >= 12 || milliseconds == 0)
    } else if let Ok(span) = text.parse::<Span>() {
        let then = timestamp(now())
            .to_zoned_datetime(zone)
            .checked_sub(span.abs());
        then.ok().map(|then| then.timestamp())
    } else if let Ok(time) = text.parse::<Timestamp>() {
        Some(time)
    } else {
        let local = text
            .parse::<civil::DateTime>()
            .and_then(|local| zone.to_timestamp(local));
        local.ok()
    };
    let time = time.ok_or_else(|| {
        Failure::invalid(format!(
            "{:?} must be a length of time such as 12h or 7d, or a date such as 2030-01-31",
            shorten(text, 40)
        ))
    })?;
    Ok(time.as_millisecond().max(0).unsigned_abs())
}

/// `YYYY-MM-DD`, in this machine's time zone.
pub(crate) fn day_of(milliseconds: u64) -> String {
    timestamp(milliseconds)
        .to_zoned_datetime(TimeZone::system())
        .date()
        .to_string()
}

fn timestamp(milliseconds: u64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds as i64).unwrap_or_default()
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn since_takes_a_length_a_date_or_a_time() {
        assert!((now() - parse_since(" 90m").unwrap()).abs_diff(5_400_000) < 60_000);
        assert_eq!(day_of(parse_since("2030-01-31").unwrap()), "2030-01-31");
        assert_eq!(
            parse_since("2030-01-01T00:00:00Z"),
            parse_since("1893456000000")
        );
        for text in ["7", "yesterday", "", "99999y"] {
            assert!(parse_since(text).is_err(), "{text}");
        }
    }
}
