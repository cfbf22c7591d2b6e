//! Counts the repeats of problems for someone who is watching, at intervals that grow while a problem lasts.

use crate::model::{Elapsed, Time};
use crate::output::finding::{place, title};
use crate::output::style::Screen;
use crate::output::units::grouped;
use crate::report::{Fold, Problems};
use crate::rules::Finding;
use crate::sink::Session;

const FIRST_INTERVAL: Elapsed = Elapsed::seconds(10);
const LONGEST_INTERVAL: Elapsed = Elapsed::seconds(10 * 60);

/// For each problem that has been printed, in the order of their numbers.
#[derive(Default)]
pub struct Repeats(Vec<Told>);

struct Told {
    count: u64,
    at: Time,
    interval: Elapsed,
    /// Where its latest repeat is, if it has had one since.
    latest: Option<String>,
}

impl Repeats {
    /// Whether this problem is new. It counts as printed from now on.
    pub fn is_new(&mut self, fold: &Fold, now: Time) -> bool {
        let is_new = fold.number > self.0.len();
        if is_new {
            self.0.push(Told {
                count: fold.count,
                at: now,
                interval: FIRST_INTERVAL,
                latest: None,
            });
        }
        is_new
    }

    pub fn add(&mut self, fold: &Fold, session: &Session, finding: &Finding) {
        self.0[fold.number - 1].latest = Some(place(session, finding));
    }

    /// Appends a line for each problem that has come again and whose interval is over.
    pub fn push_due(&mut self, out: &mut Vec<u8>, problems: &Problems, now: Time, screen: Screen) {
        for (told, fold) in self.0.iter_mut().zip(problems.folds()) {
            // The clock may also step back.
            let is_due = (now - told.at).0.saturating_abs() >= told.interval.0;
            let Some(latest) = told.latest.take_if(|_| is_due) else { continue };
            let line = format!(
                "{} {} more by {}, {} in all. The latest: {latest}",
                title(&fold.example, screen),
                grouped(fold.count - told.count),
                now.time_of_day(),
                grouped(fold.count)
            );
            screen.paragraph(out, "", "    ", &line);
            (told.count, told.at) = (fold.count, now);
            told.interval = (told.interval + told.interval).min(LONGEST_INTERVAL);
        }
    }
}
