//! When a task is due. Times are epoch milliseconds, and nothing here reads a clock.

use std::collections::BTreeSet;

use chamberlain_sdk::{Failure, Result};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

const DAYS: [&str; 7] = [
    "sunday",
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
];

/// As it is stored and shown.
#[derive(Serialize, Deserialize, Clone, PartialEq, Debug)]
pub(crate) struct Schedule {
    #[serde(flatten)]
    pub(crate) rule: Rule,
    pub(crate) timezone: String,
}

#[derive(Serialize, Deserialize, Clone, PartialEq, Debug)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(crate) enum Rule {
    Daily {
        times: Vec<String>,
    },
    /// 0 is Sunday.
    Weekly {
        times: Vec<String>,
        weekdays: Vec<u8>,
    },
    Once {
        date: String,
        time: String,
    },
    Cron {
        cron: String,
    },
}

impl Rule {
    pub(crate) fn daily(times: &str) -> Result<Self> {
        Ok(Self::Daily {
            times: normalize_times(times)?,
        })
    }

    pub(crate) fn weekly(days: &str, times: &str) -> Result<Self> {
        Ok(Self::Weekly {
            weekdays: parse_weekdays(days)?,
            times: normalize_times(times)?,
        })
    }

    /// As [`Self::weekly`], with the days as they are stored.
    pub(crate) fn weekly_by_number(weekdays: &[u8], times: &str) -> Result<Self> {
        let days: Vec<String> = weekdays.iter().map(u8::to_string).collect();
        Self::weekly(&days.join(","), times)
    }

    pub(crate) fn once(date: &str, time: &str) -> Result<Self> {
        Ok(Self::Once {
            date: parse_date(date)?.to_string(),
            time: format_time(parse_time(time)?),
        })
    }

    pub(crate) fn cron(cron: &str) -> Result<Self> {
        parse_cron(cron)?;
        Ok(Self::Cron {
            cron: cron.split_whitespace().collect::<Vec<_>>().join(" "),
        })
    }

    /// Its times of day, as they would be typed.
    pub(crate) fn times(&self) -> Option<String> {
        match self {
            Self::Daily { times } | Self::Weekly { times, .. } => Some(times.join(",")),
            Self::Once { time, .. } => Some(time.clone()),
            Self::Cron { .. } => None,
        }
    }
}

impl Schedule {
    pub(crate) fn new(rule: Rule, timezone: &str) -> Result<Self> {
        let zone = parse_zone(timezone)?;
        let timezone = zone.iana_name().unwrap_or(timezone).to_owned();
        Ok(Self { rule, timezone })
    }

    /// The slots after that time, in order.
    pub(crate) fn slots_after(&self, time: u64) -> Result<impl Iterator<Item = u64> + use<>> {
        let zone = parse_zone(&self.timezone)?;
        let pattern = Pattern::of(&self.rule)?;
        let next = move |after: &u64| {
            let after = Timestamp::from_millisecond(i64::try_from(*after).ok()?).ok()?;
            u64::try_from(pattern.next(after, &zone)?.as_millisecond()).ok()
        };
        Ok(std::iter::successors(Some(time), next).skip(1))
    }

    /// Fails if the schedule will never be due again.
    pub(crate) fn first_after(&self, time: u64) -> Result<u64> {
        self.slots_after(time)?
            .next()
            .ok_or_else(|| match &self.rule {
                Rule::Once { date, time } => Failure::invalid(format!(
                    "once {date} {time} is in the past in {}",
                    self.timezone
                )),
                Rule::Cron { cron } => Failure::invalid(format!("cron \"{cron}\" matches no date")),
                _ => Failure::invalid("the schedule names no time"),
            })
    }

    /// As `YYYY-MM-DD HH:mm` in the schedule's zone.
    pub(crate) fn local(&self, time: u64) -> Result<String> {
        let time = Timestamp::from_millisecond(time as i64)
            .map_err(|error| Failure::failed(error.to_string()))?;
        let local = parse_zone(&self.timezone)?.to_datetime(time);
        Ok(format!("{} {}", local.date(), format_time(local.time())))
    }
}

enum Pattern {
    Days { weekdays: Vec<u8>, times: Vec<Time> },
    Once(Date, Time),
    Cron(Box<Cron>),
}

impl Pattern {
    fn of(rule: &Rule) -> Result<Self> {
        Ok(match rule {
            Rule::Daily { times } => Self::Days {
                weekdays: (0..7).collect(),
                times: parse_times(times)?,
            },
            Rule::Weekly { times, weekdays } => Self::Days {
                weekdays: weekdays.clone(),
                times: parse_times(times)?,
            },
            Rule::Once { date, time } => Self::Once(parse_date(date)?, parse_time(time)?),
            Rule::Cron { cron } => Self::Cron(Box::new(parse_cron(cron)?)),
        })
    }

    fn next(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        // A time that the clocks skip moves on by the gap, and of a repeated one the first counts.
        let instant = |date: Date, time: Time| {
            zone.to_timestamp(date.to_datetime(time))
                .ok()
                .filter(|instant| *instant > after)
        };
        match self {
            Self::Once(date, time) => instant(*date, *time),
            Self::Days { weekdays, times } => {
                // From yesterday, whose skipped time may have moved into today.
                let yesterday = zone.to_datetime(after).date().yesterday().ok();
                let dates = std::iter::successors(yesterday, |date| date.tomorrow().ok()).take(10);
                let dates = dates.filter(|date| {
                    weekdays.contains(&(date.weekday().to_sunday_zero_offset() as u8))
                });
                dates
                    .flat_map(|date| times.iter().filter_map(move |time| instant(date, *time)))
                    .min()
            }
            Self::Cron(cron) => {
                let whole_second = Timestamp::from_second(after.as_second())
                    .ok()?
                    .to_zoned_datetime(zone.clone());
                cron.find_next_occurrence(&whole_second, false)
                    .ok()
                    .map(|found| found.timestamp())
                    .filter(|found| *found > after)
            }
        }
    }
}

fn parse_cron(text: &str) -> Result<Cron> {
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
fn parse_zone(name: &str) -> Result<TimeZone> {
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

fn parse_time(text: &str) -> Result<Time> {
    let time = text.trim().split_once(':').and_then(|(hour, minute)| {
        Time::new(number(hour, 1..=2)?, number(minute, 2..=2)?, 0, 0).ok()
    });
    time.ok_or_else(|| Failure::invalid(format!("the time \"{text}\" must be from 0:00 to 23:59")))
}

fn parse_times(times: &[String]) -> Result<Vec<Time>> {
    times.iter().map(|time| parse_time(time)).collect()
}

fn format_time(time: Time) -> String {
    format!("{:02}:{:02}", time.hour(), time.minute())
}

fn normalize_times(list: &str) -> Result<Vec<String>> {
    let times: BTreeSet<String> = list
        .split(',')
        .map(|time| parse_time(time).map(format_time))
        .collect::<Result<_>>()?;
    Ok(times.into_iter().collect())
}

fn parse_date(text: &str) -> Result<Date> {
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
fn parse_weekdays(list: &str) -> Result<Vec<u8>> {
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// With clock changes at midnight, by half an hour, and in the south.
    const ZONES: [&str; 8] = [
        "UTC",
        "Europe/Berlin",
        "America/New_York",
        "Australia/Lord_Howe",
        "America/Santiago",
        "Africa/Cairo",
        "Asia/Kathmandu",
        "-03:30",
    ];
    const HOUR: u64 = 3_600_000;

    fn at(time: &str) -> u64 {
        time.parse::<Timestamp>().unwrap().as_millisecond() as u64
    }

    fn local(rule: Result<Rule>, after: &str, count: usize) -> Vec<String> {
        let schedule = Schedule::new(rule.unwrap(), "europe/BERLIN").unwrap();
        schedule
            .slots_after(at(after))
            .unwrap()
            .take(count)
            .map(|slot| schedule.local(slot).unwrap())
            .collect()
    }

    #[test]
    fn input_is_taken_as_people_type_it() {
        assert_eq!(
            Rule::daily("17:00, 9:00,09:00").unwrap().times().unwrap(),
            "09:00,17:00"
        );
        for (typed, days) in [
            ("1-5", &[1, 2, 3, 4, 5][..]),
            ("Mon, wednesday", &[1, 3]),
            ("fri-mon", &[0, 1, 5, 6]),
            ("7", &[0]),
            ("0-7", &[0, 1, 2, 3, 4, 5, 6]),
        ] {
            assert_eq!(parse_weekdays(typed).unwrap(), days, "{typed}");
        }
        assert_eq!(
            Schedule::new(Rule::daily("9:00").unwrap(), "asia/tokyo")
                .unwrap()
                .timezone,
            "Asia/Tokyo"
        );
    }

    #[test]
    fn bad_input_is_quoted() {
        let faults = [
            ("24:00", Rule::daily("24:00")),
            ("9:5", Rule::daily("9:5")),
            ("8", Rule::weekly("8", "9:00")),
            ("2031-02-30", Rule::once("2031-02-30", "9:00")),
            ("61 * * * *", Rule::cron("61 * * * *")),
        ];
        for (typed, parsed) in faults {
            assert!(
                parsed
                    .unwrap_err()
                    .message
                    .contains(&format!("\"{typed}\"")),
                "{typed}"
            );
        }
        let impossible = Schedule::new(Rule::cron("0 0 30 2 *").unwrap(), "UTC").unwrap();
        assert!(
            impossible
                .first_after(0)
                .unwrap_err()
                .message
                .contains("matches no date")
        );
    }

    #[test]
    fn the_cron_dialect_is_openchambers() {
        let cases = [
            ("@daily", "2030-01-02 00:00"),
            ("0 9 ? * 7", "2030-01-06 09:00"),
            ("0 9 L feb *", "2030-02-28 09:00"),
            ("0 9 * * 5L", "2030-01-25 09:00"),
            ("0 9 * * 1#2", "2030-01-14 09:00"),
            ("0 9 20 * thu", "2030-01-03 09:00"),
            ("30 15 9 * * *", "2030-01-01 09:15"),
        ];
        for (cron, first) in cases {
            assert_eq!(
                local(Rule::cron(cron), "2030-01-01T00:00Z", 1),
                [first],
                "{cron}"
            );
        }
    }

    #[test]
    fn a_skipped_time_moves_on_by_the_gap() {
        assert_eq!(
            local(Rule::daily("2:30"), "2030-03-30T12:00Z", 2),
            ["2030-03-31 03:30", "2030-04-01 02:30"]
        );
    }

    proptest! {
        #![proptest_config(Config {
            cases: 96,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_fixed_time_runs_exactly_once_each_day_of_a_year(
            zone in prop::sample::select(&ZONES[..]),
            hour in prop_oneof![0..4u8, 0..23u8],
            minute in 0..60u8,
            as_cron: bool
        ) {
            let rule = if as_cron {
                Rule::cron(&format!("{minute} {hour} * * *"))
            } else {
                Rule::daily(&format!("{hour}:{minute:02}"))
            };
            let schedule = Schedule::new(rule.unwrap(), zone).unwrap();
            let days: Vec<Date> = schedule
                .slots_after(at("2030-01-01T00:00Z"))
                .unwrap()
                .take(366)
                .map(|slot| schedule.local(slot).unwrap()[..10].parse().unwrap())
                .collect();
            prop_assert_eq!(days.len(), 366);
            prop_assert!(days.windows(2).all(|pair| pair[0].tomorrow().unwrap() == pair[1]));
        }

        #[test]
        fn an_interval_keeps_going_through_clock_changes(
            zone in prop::sample::select(&ZONES[..]),
            change in 0..4usize,
            minutes in prop::sample::select(&[5u64, 15, 30][..])
        ) {
            let start = at("2030-01-01T00:00Z");
            let rules = parse_zone(zone).unwrap();
            let new_year = Timestamp::from_millisecond(start as i64).unwrap();
            let change = rules.following(new_year).nth(change);
            let changed_at = change.map(|change| change.timestamp().as_millisecond() as u64);
            let start = changed_at.unwrap_or(start) - 3 * HOUR;
            let rule = Rule::cron(&format!("*/{minutes} * * * *")).unwrap();
            let schedule = Schedule::new(rule, zone).unwrap();
            let slots: Vec<u64> = schedule.slots_after(start).unwrap().take(80).collect();
            prop_assert_eq!(slots.len(), 80);
            prop_assert!(slots.windows(2).all(|pair| pair[1] - pair[0] == minutes * 60_000));
        }

        #[test]
        fn the_next_slot_does_not_depend_on_when_it_is_asked_for(
            zone in prop::sample::select(&ZONES[..]),
            days in "[0-7](,[0-7])?",
            start in 0..9000u64,
            part in 0.0..1.0f64
        ) {
            let schedule = Schedule::new(Rule::weekly(&days, "0:15,2:30").unwrap(), zone).unwrap();
            let start = at("2030-01-01T00:00Z") + start * HOUR;
            let next = schedule.first_after(start).unwrap();
            let asked_at = start + ((next - start) as f64 * part) as u64;
            prop_assert_eq!(schedule.first_after(asked_at).unwrap(), next);
        }
    }
}
