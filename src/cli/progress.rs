//! A progress bar on the terminal, for runs that take a while.

use std::io;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::model::Time;
use crate::rules::Finding;
use crate::sink::{Clock, Event, Hop, Needs, Session, Sink};

/// A shorter run shows none.
const DELAY: Duration = Duration::from_millis(700);

/// A sink with a bar, which is cleared when this is dropped.
pub struct WithProgress<'a> {
    sink: &'a mut dyn Sink,
    started: Instant,
    bar: Option<ProgressBar>,
}

impl<'a> WithProgress<'a> {
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self { sink, started: Instant::now(), bar: None }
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

impl Sink for WithProgress<'_> {
    fn begin(&mut self, first: Time) {
        self.sink.begin(first);
    }

    fn window(&mut self, window: RangeInclusive<Time>) {
        self.sink.window(window);
    }

    fn event(&mut self, session: &Session, event: Event<'_>) {
        self.sink.event(session, event);
    }

    fn filtered_out(&mut self, session: &Session, event: Event<'_>) {
        self.sink.filtered_out(session, event);
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        self.sink.finding(session, finding);
    }

    fn hop(&mut self, hop: &Hop<'_>) {
        self.sink.hop(hop);
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        if clock.live {
            self.bar = None;
        } else if self.started.elapsed() > DELAY {
            self.bar.get_or_insert_with(|| bar(clock.bytes_in_all)).set_position(clock.bytes_read);
        }
        self.sink.pause(clock)
    }

    fn needs(&self) -> Needs {
        self.sink.needs()
    }
}
