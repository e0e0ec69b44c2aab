//! No loop file makes its parser panic, and one that is accepted gives slots in order.

use proptest::prelude::*;

use crate::calendar::Schedule;
use crate::loop_file::parse;
use crate::mutations::{config, mutated};

const SAMPLES: [&str; 2] = [
    "---\nname: digest\nschedule: \"30 9 1-5,L * mon-fri\"\nmodel: p/m # why\ntimezone: Europe/Berlin\n---\nSum up.",
    "---\nname: 'it''s'\nschedule: */15 * * * * *\nmodel: p/m\nenabled: true\ndescription: >\n  two\n  lines\n---\nGo.",
];
const NOW: u64 = 1_800_000_000_000;

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_loop_file_reads_the_same_with_any_line_end(text in mutated(SAMPLES.map(str::to_owned).into())) {
        let text = text.replace('\r', "");
        let digest = |text: &str| parse(text.as_bytes()).map(|parsed| parsed.digest).ok();
        prop_assert_eq!(digest(&text), digest(&text.replace('\n', "\r\n")));
        if let Ok(parsed) = parse(text.as_bytes())
            && let Ok(schedule) = Schedule::new(parsed.rule, parsed.timezone.as_deref().unwrap_or("UTC"))
            && let Ok(slots) = schedule.slots_after(NOW)
        {
            prop_assert!(std::iter::once(NOW).chain(slots.take(3)).is_sorted_by(|earlier, later| earlier < later));
        }
    }
}
