//! Puts the rows of one grouping in order, in any format.

use std::io;

use super::request::{Grouping, Request};
use super::rows::{push_header, push_part_rows, push_row};
use super::table::{self, Layout, Measure};
use super::wording;
use crate::limits::report::TEXT_ROWS;
use crate::model::Elapsed;
use crate::output::table::push_note;
use crate::output::{Out, Spool};
use crate::report::{Basis, Key, Order, Row, Share, Span, Top};

/// The rows of a text table, unless `--top` says otherwise.
pub const DEFAULT_TOP: usize = 50;

pub struct Listing {
    request: Request,
    layout: Layout,
    order: Order,
    held: Held,
    /// Rows that were printed so far.
    printed: u64,
}

/// Where rows wait for their turn.
enum Held {
    /// Text shows only the first.
    Top(Top),
    ByNumber(Spool),
    ByName(Spool<Box<[u8]>>),
    /// They come in order.
    Nowhere,
}

impl Listing {
    pub fn new(request: Request, by: Grouping) -> Self {
        let order = request.order_of(by);
        let held = match (request.format, order, by) {
            (None, ..) => {
                let default = if by == Grouping::Time { TEXT_ROWS } else { DEFAULT_TOP };
                Held::Top(Top::new(request.top.unwrap_or(default), order))
            }
            (_, Order::Key, Grouping::Time | Grouping::Type) => Held::Nowhere,
            (
                _,
                Order::Key,
                Grouping::Client | Grouping::Topic | Grouping::Pattern | Grouping::Listener,
            ) => Held::ByName(Spool::default()),
            _ => Held::ByNumber(Spool::default()),
        };
        Self { request, layout: Layout::new(&request, by), order, held, printed: 0 }
    }

    pub fn set_step(&mut self, step: Elapsed) {
        self.layout.step = step;
    }

    /// Prints each row from now on as it is added.
    pub fn stream(&mut self) {
        self.held = Held::Nowhere;
    }

    /// Takes a row, and prints whatever need not wait.
    pub fn add(&mut self, out: &mut Out, row: Row<'_>) -> io::Result<()> {
        if let Held::Nowhere = self.held {
            return self.print(out, &row);
        }
        self.hold(row);
        Ok(())
    }

    /// Takes a row of a grouping that is printed only at the end.
    pub fn hold(&mut self, row: Row<'_>) {
        match &mut self.held {
            Held::Top(top) => top.offer(row),
            Held::ByNumber(spool) => {
                let rank = match (self.order, &row.key) {
                    (Order::Key, Key::Session { number, .. }) => *number,
                    (order, _) => u64::MAX - order.weight(&row.volume),
                };
                spool.add(rank, |out| row.save(out));
            }
            Held::ByName(spool) => spool.add(row.key.text().into(), |out| row.save(out)),
            Held::Nowhere => {}
        }
    }

    pub fn check(&mut self) -> io::Result<()> {
        match &mut self.held {
            Held::ByNumber(spool) => spool.check(),
            Held::ByName(spool) => spool.check(),
            Held::Top(_) | Held::Nowhere => Ok(()),
        }
    }

    fn print(&mut self, out: &mut Out, row: &Row<'_>) -> io::Result<()> {
        match self.request.format {
            Some(format) => {
                if self.printed == 0 {
                    push_header(&mut out.buffer, format, self.layout.by);
                }
                push_row(&mut out.buffer, format, &self.layout, row);
            }
            None => table::push_streamed(&mut out.buffer, &self.layout, row, self.printed == 0),
        }
        self.printed += 1;
        out.spill();
        out.check()
    }

    /// Prints the rows that waited.
    pub fn finish(mut self, out: &mut Out, span: &Span) -> io::Result<()> {
        match std::mem::replace(&mut self.held, Held::Nowhere) {
            Held::Top(top) => {
                let ranking = top.finish();
                if ranking.count() > 0 {
                    table::push_whole(&mut out.buffer, &self.layout, &ranking);
                    self.push_caption(
                        out,
                        table::projects(&ranking).then(|| wording::projection_note(span)),
                    );
                }
            }
            Held::ByNumber(mut spool) => {
                spool.drain(|_, record| self.print(out, &Row::load(record)?))?
            }
            Held::ByName(mut spool) => {
                spool.drain(|_, record| self.print(out, &Row::load(record)?))?
            }
            Held::Nowhere => {}
        }
        if let (Some(format), 0) = (self.request.format, self.printed) {
            push_header(&mut out.buffer, format, self.layout.by);
        }
        Ok(())
    }

    /// Prints the partition, whose rows have other columns and one order.
    pub fn parts(&self, out: &mut Out, shares: &[Share]) {
        let spent: Vec<_> = shares.iter().copied().filter(|share| share.both() != 0).collect();
        match self.request.format {
            Some(format) => push_part_rows(&mut out.buffer, format, shares),
            None if spent.is_empty() => {}
            None => {
                table::push_parts(&mut out.buffer, self.request.screen, "Part", &spent);
                self.push_caption(out, None);
            }
        }
    }

    fn push_caption(&self, out: &mut Out, projection: Option<String>) {
        let has_ways =
            self.layout.by == Grouping::Part || self.layout.measures(false).contains(&Measure::Up);
        let (columns, ways) =
            if has_ways { ("Up, Down and Total are", wording::WAYS) } else { ("Total is", "") };
        let measure = match (self.request.basis, self.layout.basis) {
            (Basis::Mqtt, _) => wording::FILTERED.to_owned(),
            (_, Basis::Mqtt) => format!("{columns} MQTT bytes."),
            (_, Basis::Ip) => format!("{columns} IP bytes."),
        };
        out.push("\n");
        let measure = format!("{measure} {ways}").trim_end().to_owned();
        let metering = self.request.tariff.meter().filter(|_| self.layout.by != Grouping::Part);
        for note in
            [measure].into_iter().chain(metering.map(wording::metering_note)).chain(projection)
        {
            push_note(&mut out.buffer, self.request.screen, &note);
        }
    }
}
