//! Settles the filters that depend on what comes later in a capture, by reading it beforehand.

use anyhow::{Context, Result, ensure};

use super::args::Input;
use crate::model::Time;
use crate::mqtt::Payloads;
use crate::output::units::counted;
use crate::pipeline::feed::{Feed, Until};
use crate::pipeline::{self, Around, Moment, Selected, Selection};
use crate::rules::Finding;
use crate::sink::{Event, FilteredSink, Needs, Session, Sink};

/// The same selection, in a form that one pass can apply.
pub fn settled(input: &Input, selection: &Selection) -> Result<Selection> {
    let mut selection = selection.clone();
    let can_read_twice = !input.source().may_be_live();
    let needs_file = |options| {
        format!("{options} must read the capture twice, which takes a file. Save it first")
    };
    if let Some(Around { frame, margin }) = selection.around.take() {
        ensure!(can_read_twice, needs_file("--around"));
        let (frames, time) = read_to(input, Until { count: Some(frame), ..Until::default() })?;
        ensure!(frames >= frame, "no frame {frame}: the capture has {}", counted(frames, "frame"));
        selection.since = Some(Moment::At(time + -margin));
        selection.until = Some(Moment::At(time + margin));
    }
    let mut moments = selection.since.iter().chain(&selection.until);
    if can_read_twice && moments.any(|moment| matches!(moment, Moment::TimeOfDay(_))) {
        selection.last_frame = Some(read_to(input, input.options().until)?.1);
    }
    if selection.is_by_outcome() {
        ensure!(can_read_twice, needs_file("here --end, --rule and --severity"));
        let wider = Selection { rules: Vec::new(), severity: None, ..selection.clone() };
        let mut outcomes = Outcomes { selection: &selection, marks: Vec::new() };
        pipeline::analyze(
            input.source(),
            input.options(),
            &mut Selected::new(&wider, &mut outcomes),
        )?;
        selection.chosen = Some(outcomes.chosen());
    }
    Ok(selection)
}

/// How many frames there are up to `until`, and the time of the last.
fn read_to(input: &Input, until: Until) -> Result<(u64, Time)> {
    let (mut feed, mut now) = (Feed::open(input.source(), until)?, Time::default());
    while let Some(batch) = feed.next_batch() {
        now = batch.now();
    }
    let read = feed.finish();
    match read.error {
        Some(error) if read.frames == 0 => Err(error).context("cannot read the capture"),
        _ => Ok((read.frames, now)),
    }
}

/// Finds the sessions that ended as asked, and had a finding as asked.
struct Outcomes<'a> {
    selection: &'a Selection,
    /// By session number.
    marks: Vec<Marks>,
}

#[derive(Clone, Copy, Default)]
struct Marks {
    has_end: bool,
    has_finding: bool,
}

impl Outcomes<'_> {
    fn marks(&mut self, session: &Session) -> &mut Marks {
        let number = session.number as usize;
        self.marks.resize(self.marks.len().max(number + 1), Marks::default());
        &mut self.marks[number]
    }

    fn chosen(self) -> Vec<bool> {
        let needs_finding = self.selection.is_by_finding();
        self.marks.iter().map(|it| it.has_end && (it.has_finding || !needs_finding)).collect()
    }
}

impl Sink for Outcomes<'_> {
    fn event(&mut self, session: &Session, event: Event<'_>) {
        if let Event::Ended(ending) = event {
            self.marks(session).has_end = self.selection.allows_end(ending.end);
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        // A session that suffers a rule's effects is one of its victims.
        let is_effect =
            self.selection.rules.iter().any(|it| finding.explained_by == Some(it.name()));
        self.marks(session).has_finding |= is_effect || self.selection.allows_finding(finding);
    }

    fn needs(&self) -> Needs {
        Needs { payloads: Payloads::Unread, ..Needs::default() }
    }
}

impl FilteredSink for Outcomes<'_> {}
