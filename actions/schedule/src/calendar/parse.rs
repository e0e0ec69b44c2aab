//! Reads times, dates, weekdays, zones and cron expressions as people type them. Each error quotes
//! what was typed.

use std::collections::BTreeSet;

use chamberlain_sdk::{Failure, Result};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};

const DAYS: [&str; 7] = [
    "sunday",
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
];

pub(super) fn parse_cron(text: &str) -> Result<Cron> {
    let parser = CronParser::builder()
        .seconds(Seconds::Optional)
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build();
    parser.parse(text).map_err(|error| {
        Failure::invalid(format!(
            "cron \"{text}\" is not valid: {error} Write five fields, \
             as in \"0 9 * * mon-fri\", or six with seconds first"
        ))
    })
}

/// An IANA name in any letter case, or an offset.
pub(super) fn parse_zone(name: &str) -> Result<TimeZone> {
    let known = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    known
        .or_else(|| parse_offset(name).map(TimeZone::fixed))
        .ok_or_else(|| {
            Failure::invalid(format!(
                "timezone \"{name}\" is unknown; use a name such as Europe/Berlin, \
                 or an offset such as +02:00"
            ))
        })
}

/// Such as `+02:00`.
fn parse_offset(text: &str) -> Option<Offset> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let time = parse_time(text.strip_prefix(['+', '-'])?).ok()?;
    let seconds = i32::from(time.hour()) * 3600 + i32::from(time.minute()) * 60;
    Offset::from_seconds(sign * seconds).ok()
}

/// Digits only, so that `+9` is no hour.
fn number<T: std::str::FromStr>(text: &str, digits: std::ops::RangeInclusive<usize>) -> Option<T> {
    text.parse()
        .ok()
        .filter(|_| digits.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit()))
}

pub(super) fn parse_time(text: &str) -> Result<Time> {
    let time = text.trim().split_once(':').and_then(|(hour, minute)| {
        Time::new(number(hour, 1..=2)?, number(minute, 2..=2)?, 0, 0).ok()
    });
    time.ok_or_else(|| Failure::invalid(format!("the time \"{text}\" must be from 0:00 to 23:59")))
}

pub(super) fn parse_times(times: &[String]) -> Result<Vec<Time>> {
    times.iter().map(|time| parse_time(time)).collect()
}

pub(super) fn format_time(time: Time) -> String {
    format!("{:02}:{:02}", time.hour(), time.minute())
}

pub(super) fn normalize_times(list: &str) -> Result<Vec<String>> {
    let times: BTreeSet<String> = list
        .split(',')
        .map(|time| parse_time(time).map(format_time))
        .collect::<Result<_>>()?;
    Ok(times.into_iter().collect())
}

pub(super) fn parse_date(text: &str) -> Result<Date> {
    valid_date(text).ok_or_else(|| {
        Failure::invalid(format!(
            "the date \"{text}\" must be a day that exists, as YYYY-MM-DD"
        ))
    })
}

fn valid_date(text: &str) -> Option<Date> {
    let parts: Vec<&str> = text.split('-').collect();
    let [year, month, day] = parts[..] else {
        return None;
    };
    Date::new(
        number(year, 4..=4)?,
        number(month, 1..=2)?,
        number(day, 1..=2)?,
    )
    .ok()
}

/// Such as `1-5`, `mon,wed` or `fri-sun`.
pub(super) fn parse_weekdays(list: &str) -> Result<Vec<u8>> {
    let invalid = || {
        Failure::invalid(format!(
            "weekly \"{list}\" must name days from 0 (Sunday) to 7, or mon to sun, \
             as in 1-5 or mon,wed"
        ))
    };
    let mut days = BTreeSet::new();
    for part in list.split(',') {
        let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
        let first = parse_weekday(first).ok_or_else(invalid)?;
        let last = parse_weekday(last).ok_or_else(invalid)?;
        // A range such as `fri-mon` wraps around the end of the week.
        let last = if last < first { last + 7 } else { last };
        days.extend((first..=last).map(|day| day % 7));
    }
    Ok(days.into_iter().collect())
}

/// A number from 0 to 7, or at least three letters of a day's name.
fn parse_weekday(word: &str) -> Option<u8> {
    let word = word.trim().to_lowercase();
    let named = (0u8..)
        .zip(DAYS)
        .find(|(_, name)| word.len() >= 3 && name.starts_with(&word))
        .map(|(number, _)| number);
    named.or(number::<u8>(&word, 1..=1).filter(|day| *day <= 7))
}
