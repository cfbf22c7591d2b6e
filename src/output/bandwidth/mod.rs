//! `bandwidth`: where the bytes go.

mod chart;
mod columns;
mod listing;
mod live;
mod overview;
mod table;
pub(super) mod wording;

use std::io;

use self::listing::Listing;
use self::live::LiveView;
use super::{Out, RowFormat, Screen, Spool};
use crate::model::{Elapsed, Time};
use crate::report::{
    Basis, Key, Meter, Order, Overflow, Row, Scope, Volume, client_key, silent_steps,
};
use crate::rules::Finding;
use crate::session::{Clock, Event, Session, Sink};

/// The most rows that an automatic step of time gives.
const AUTOMATIC_ROWS: usize = 60;

/// What the rows of a table are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Grouping {
    /// Client ids, across reconnects
    Client,
    /// TCP connections
    Session,
    /// The topics of PUBLISH
    Topic,
    /// Packet types
    Type,
    /// Intervals of time
    Time,
    /// Payload, topic names, keep-alive, headers and so on
    Part,
}

/// What rows are sorted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Sort {
    /// The most bytes first
    Bytes,
    /// The most packets first
    Packets,
    /// The most payload first
    Payload,
    /// By name, number or time
    #[value(alias = "name", alias = "time")]
    Key,
}

/// What the user asked for.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Absent for the overview, which is text.
    pub by: Option<Grouping>,
    /// Absent for text.
    pub format: Option<RowFormat>,
    /// [`Basis::Mqtt`] where a filter passes packets without their datagrams.
    pub basis: Basis,
    pub depth: Option<usize>,
    pub interval: Option<Elapsed>,
    pub top: Option<usize>,
    pub sort: Option<Sort>,
    pub screen: Screen,
}

impl Request {
    /// The bytes that the rows of a grouping are measured in.
    fn basis_of(&self, by: Grouping) -> Basis {
        if matches!(by, Grouping::Topic | Grouping::Type) { Basis::Mqtt } else { self.basis }
    }

    fn order_of(&self, by: Grouping) -> Order {
        let in_time = by == Grouping::Time && self.top.is_none();
        match self.sort.unwrap_or(if in_time { Sort::Key } else { Sort::Bytes }) {
            Sort::Bytes => Order::Bytes(self.basis_of(by)),
            Sort::Packets => Order::Packets,
            Sort::Payload => Order::Payload,
            Sort::Key => Order::Key,
        }
    }
}

impl Overflow for Spool {
    fn add(&mut self, key: u64, write: impl FnOnce(&mut Vec<u8>)) {
        Spool::add(self, key, write);
    }

    fn check(&mut self) -> io::Result<()> {
        Spool::check(self)
    }

    fn drain(&mut self, visit: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<()> {
        Spool::drain(self, visit)
    }
}

/// Listens to an analysis, and prints its totals.
pub struct Bandwidth {
    request: Request,
    meter: Meter<Spool>,
    listing: Listing,
    /// The latest interval that was listed.
    last_interval: Option<Time>,
    view: Option<LiveView>,
    out: Out,
}

impl Bandwidth {
    pub fn new(request: Request, out: Out) -> Self {
        let shows = |by| request.by.is_none_or(|asked| asked == by);
        let meter = Meter::new(Scope {
            basis: request.basis,
            clients: shows(Grouping::Client),
            topics: shows(Grouping::Topic),
            depth: request.depth,
            interval: request.interval.filter(|_| request.by == Some(Grouping::Time)),
        });
        let listing = Listing::new(request, request.by.unwrap_or(Grouping::Client));
        Self { request, meter, listing, last_interval: None, view: None, out }
    }

    /// Gives the terminal back, if a live view had it.
    pub fn leave_view(&mut self) -> io::Result<()> {
        self.view.take().map_or(Ok(()), |_| LiveView::leave(&mut self.out))
    }

    /// Prints what is left to print. The result is a remark for standard error, if one is due.
    pub fn finish(mut self) -> io::Result<Option<String>> {
        let Self { request, meter, listing, last_interval, out, .. } = &mut self;
        meter.check()?;
        match request.by {
            None => overview::push(&mut out.buffer, meter, request)?,
            Some(Grouping::Part) => listing.parts(out, &meter.shares()),
            Some(Grouping::Client) => meter.drain_clients(|row| listing.add(out, row))?,
            Some(Grouping::Topic) => meter.drain_topics(|row| listing.add(out, row))?,
            Some(Grouping::Type) => meter.type_rows().try_for_each(|row| listing.add(out, row))?,
            Some(Grouping::Session) => {}
            Some(Grouping::Time) => {
                meter.series.settle(AUTOMATIC_ROWS);
                let step = meter.series.step();
                meter.series.drain(list_intervals(listing, out, last_interval, step))?;
            }
        }
        let remark = match request.by {
            None | Some(Grouping::Part) => None,
            Some(_) => self.listing.finish(&mut self.out, &self.meter.series.span())?,
        };
        self.out.flush().map(|()| remark)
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
        let silent =
            last.replace(start).into_iter().flat_map(|last| silent_steps(last, start, step));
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
    }

    fn prefetch(&self, slot: usize) {
        self.meter.prefetch(slot);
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
