//! A progress bar on the terminal, for runs that take a while.

use std::io;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::sink::{Clock, Event, Needs, Session, Sink};

/// A shorter run shows none.
const DELAY: Duration = Duration::from_millis(700);

/// A bar, which is cleared when this is dropped.
pub struct Progress {
    started: Instant,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new() -> Self {
        Self { started: Instant::now(), bar: None }
    }
}

fn bar(total: Option<u64>) -> ProgressBar {
    let template = if total.is_some() {
        "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left"
    } else {
        "{spinner} {decimal_bytes} read"
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    total
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

impl Sink for Progress {
    fn event(&mut self, _: &Session, _: Event<'_>) {}

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        if clock.live {
            self.bar = None;
        } else if self.started.elapsed() > DELAY {
            self.bar.get_or_insert_with(|| bar(clock.bytes_in_all)).set_position(clock.bytes_read);
        }
        Ok(())
    }

    fn needs(&self) -> Needs {
        Needs { traffic: false, ..Needs::TOTALS }
    }
}
