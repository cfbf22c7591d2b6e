//! `bandwidth`: where the bytes go.

pub mod bill;
pub(super) mod chart;
pub mod comparison;
mod listing;
mod live;
pub mod omissions;
mod overview;
mod request;
mod rows;
mod table;
pub(super) mod wording;

use std::io;

use self::listing::Listing;
use self::live::LiveView;
pub use self::request::{Grouping, Request, Sort};
use super::table::push_note;
use super::{Out, Spool};
use crate::model::{Elapsed, Time};
use crate::report::{Folding, Key, Meter, Order, Row, Volume, client_key, silent_steps};
use crate::rules::Finding;
use crate::sink::{Clock, Event, FilteredSink, Needs, Session, Sink};

/// The most rows that an automatic step of time gives.
const AUTOMATIC_ROWS: usize = 60;

/// Listens to an analysis, and prints its totals.
pub struct Bandwidth {
    request: Request,
    pub meter: Meter<Spool>,
    listing: Listing,
    /// The latest interval that was listed.
    last_interval: Option<Time>,
    view: Option<LiveView>,
    out: Out,
}

impl Bandwidth {
    pub fn new(request: Request, out: Out) -> Self {
        let meter = Meter::new(request.scope());
        let listing = Listing::new(request, request.by.unwrap_or(Grouping::Client));
        Self { request, meter, listing, last_interval: None, view: None, out }
    }

    /// Gives the terminal back, if a live view had it.
    pub fn leave_view(&mut self) -> io::Result<()> {
        self.view.take().map_or(Ok(()), |_| LiveView::leave(&mut self.out))
    }

    /// Prints what is left to print. `named` are the user's patterns, and `other_tls` is the bytes of TLS
    /// on each port that nobody named.
    ///
    /// Text ends with what the totals leave out. For JSON and CSV that is returned, for standard error.
    pub fn finish(mut self, named: &[String], other_tls: &[(u16, u64)]) -> io::Result<Vec<String>> {
        let Self { request, meter, listing, last_interval, out, .. } = &mut self;
        meter.check()?;
        match request.by {
            None => overview::push(&mut out.buffer, meter, request, named)?,
            Some(Grouping::Fleet) => overview::push_fleet(&mut out.buffer, meter, request)?,
            Some(Grouping::Part) => listing.parts(out, &meter.shares()),
            Some(Grouping::Client) => meter.drain_clients(|row| listing.add(out, row))?,
            Some(Grouping::Topic) => meter.drain_topics(|row, _| listing.add(out, row))?,
            Some(Grouping::Pattern) => {
                let mut folding = Folding::new(named);
                meter.drain_topics(|row, parties| {
                    folding.add(&row, parties);
                    Ok(())
                })?;
                folding.rows().try_for_each(|row| listing.add(out, row))?;
            }
            Some(Grouping::Listener) => {
                meter.listeners.rows().try_for_each(|row| listing.add(out, row))?
            }
            Some(Grouping::Type) => meter.type_rows().try_for_each(|row| listing.add(out, row))?,
            Some(Grouping::Session) => {}
            Some(Grouping::Time) => {
                meter.series.settle(AUTOMATIC_ROWS);
                let step = meter.series.step();
                meter.series.drain(list_intervals(listing, out, last_interval, step))?;
            }
        }
        let Self { request, meter, listing, mut out, .. } = self;
        if !matches!(request.by, None | Some(Grouping::Part | Grouping::Fleet)) {
            listing.finish(&mut out, &meter.series.span())?;
        }
        let mut notes = omissions::describe(&meter, other_tls);
        if request.format.is_none() && !notes.is_empty() {
            out.push("\n");
            notes.drain(..).for_each(|note| push_note(&mut out.buffer, request.screen, &note));
        }
        out.flush().map(|()| notes)
    }
}

/// Lists each interval that it is given, after the silent ones before it.
fn list_intervals(
    listing: &mut Listing,
    out: &mut Out,
    last: &mut Option<Time>,
    step: Elapsed,
) -> impl FnMut(Time, &Volume) -> io::Result<()> {
    listing.set_step(step);
    move |start, &volume| {
        let before = last.replace(start).and_then(Time::known);
        let silent = before.into_iter().flat_map(|last| silent_steps(last, start, step));
        let mut intervals = silent.map(|start| (start, Volume::default())).chain([(start, volume)]);
        intervals
            .try_for_each(|(start, volume)| listing.add(out, Row { key: Key::Time(start), volume }))
    }
}

impl Sink for Bandwidth {
    #[inline]
    fn event(&mut self, session: &Session, event: Event<'_>) {
        if let Some(view) = &mut self.view {
            view.event(session, event);
        }
        if matches!(event, Event::Released) && self.request.by == Some(Grouping::Session) {
            let (client, volume) = (client_key(session), self.meter.volume_of(session));
            if !volume.is_empty() {
                let key = Key::Session { number: session.number, client: client.text() };
                self.listing.hold(Row { key, volume });
            }
        }
        self.meter.event(session, event);
        // The first session shows whether the source has IP bytes.
        if matches!(event, Event::Opened) && self.request.basis != self.meter.scope.basis {
            self.request.basis = self.meter.scope.basis;
            self.listing = Listing::new(self.request, self.request.by.unwrap_or(Grouping::Client));
        }
    }

    fn needs(&self) -> Needs {
        // Only the live view shows findings.
        Needs { findings: self.request.may_be_live, ..Needs::TOTALS }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        if let Some(view) = &mut self.view {
            view.finding(session, finding);
        }
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        self.meter.check().and(self.listing.check())?;
        let Self { request, meter, listing, last_interval, view, out } = self;
        if !clock.live {
            Ok(())
        } else if request.by == Some(Grouping::Time)
            && request.order_of(Grouping::Time) == Order::Key
        {
            listing.stream();
            let step = meter.series.settle_for_rates();
            meter.series.close(clock.now, list_intervals(listing, out, last_interval, step))?;
            out.flush()
        } else if request.format.is_none() && request.screen.width.is_some() {
            view.get_or_insert_with(|| LiveView::enter(out, *request, clock.now))
                .refresh(out, clock.now, meter)
        } else {
            Ok(())
        }
    }
}

impl FilteredSink for Bandwidth {}
