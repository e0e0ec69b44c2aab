//! When a task is due. Times are epoch milliseconds, and nothing here reads a clock.

mod parse;
#[cfg(test)]
mod tests;

use chamberlain_sdk::{Failure, Result};
use croner::Cron;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use self::parse::{
    format_time, normalize_times, parse_cron, parse_date, parse_time, parse_times, parse_weekdays,
    parse_zone,
};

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
