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
