//! Sessions added up by client, address or the like, with the most drops first. Any number of groups is exact.

use std::io;

use super::request::Grouping;
use super::tally::Tally;
use crate::limits::output::SESSION_GROUPS;
use crate::output::escape::visible;
use crate::output::rows::row;
use crate::output::table::{lay_out, push_lines, push_note};
use crate::output::units::{counted, grouped, size};
use crate::output::{Out, RowFormat, Screen, Spool};
use crate::report::Tally as _;
use crate::sink::{End, Ending, Session};

pub struct Groups {
    by: Grouping,
    format: Option<RowFormat>,
    screen: Screen,
    /// The totals of each session, under the name of its group.
    spool: Spool<Box<[u8]>>,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    sessions: u64,
    /// By their verdict.
    drops: [u64; End::ALL.len()],
    packets: u64,
    ip_bytes: u64,
}

row! {
    struct GroupRow<'a> {
        key: &'a [u8],
        sessions: u64,
        drops: u64,
        commonest_drop: Option<&'static str>,
        packets: u64,
        ip_bytes: u64,
    }
}

impl crate::report::Tally for Totals {
    fn merge(&mut self, other: &Self) {
        self.words().zip({ *other }.words()).for_each(|(sum, part)| *sum += *part);
    }

    fn words(&mut self) -> impl Iterator<Item = &mut u64> {
        self.drops.iter_mut().chain([&mut self.sessions, &mut self.packets, &mut self.ip_bytes])
    }
}

impl Totals {
    fn row<'a>(&self, key: &'a [u8]) -> GroupRow<'a> {
        let drops = || End::ALL.into_iter().zip(self.drops).filter(|it| it.1 > 0);
        GroupRow {
            key,
            sessions: self.sessions,
            drops: drops().map(|(_, count)| count).sum(),
            commonest_drop: drops().max_by_key(|&(_, count)| count).map(|(end, _)| end.name()),
            packets: self.packets,
            ip_bytes: self.ip_bytes,
        }
    }
}

impl Groups {
    pub fn new(by: Grouping, format: Option<RowFormat>, screen: Screen) -> Self {
        Self { by, format, screen, spool: Spool::default() }
    }

    pub fn add(&mut self, session: &Session, tally: &Tally, ending: &Ending) {
        let mut totals = Totals {
            sessions: 1,
            packets: tally.packets,
            ip_bytes: tally.ip_bytes,
            ..Totals::default()
        };
        totals.drops[ending.end as usize] = ending.is_drop().into();
        self.spool.add(self.by.name(session, ending.end), |out| totals.save(out));
    }

    /// Each group's totals and then its name, under its drops and its sessions.
    fn ranked(&mut self) -> io::Result<Spool<(u64, u64)>> {
        let mut ranked = Spool::default();
        let mut rank = |(name, totals): (Box<[u8]>, Totals)| {
            let GroupRow { drops, sessions, .. } = totals.row(&name);
            ranked.add((!drops, !sessions), |out| {
                totals.save(out);
                out.extend_from_slice(&name);
            });
        };
        let mut group: Option<(Box<[u8]>, Totals)> = None;
        self.spool.drain(|name, mut record| {
            group.take_if(|group| group.0 != *name).into_iter().for_each(&mut rank);
            let (_, totals) = group.get_or_insert_with(|| (name.clone(), Totals::default()));
            Totals::load(&mut record).map(|part| totals.merge(&part))
        })?;
        group.into_iter().for_each(rank);
        Ok(ranked)
    }

    pub fn print(&mut self, out: &mut Out) -> io::Result<()> {
        let headings = [self.by.heading(), "Sessions", "Drops", "Mostly", "Packets", "Bytes"];
        let (mut lines, mut others) = (vec![headings.map(String::from).to_vec()], 0);
        self.format.into_iter().for_each(|format| format.push_header::<GroupRow<'_>>(out));
        self.ranked()?.drain(|_, mut record| {
            let row = Totals::load(&mut record)?.row(record);
            match self.format {
                Some(format) => format.push(out, &row),
                None if lines.len() > SESSION_GROUPS => others += 1,
                None => lines.push(cells(&row)),
            }
            out.check()
        })?;
        if lines.len() > 1 {
            let width = self.screen.line_width();
            push_lines(&mut out.buffer, self.screen, &lay_out(lines, Some(width)));
        }
        if others > 0 {
            let note =
                format!("And {}. JSON and CSV list them all.", counted(others, "more group"));
            push_note(&mut out.buffer, self.screen, &note);
        }
        Ok(())
    }
}

fn cells(row: &GroupRow<'_>) -> Vec<String> {
    vec![
        visible(if row.key.is_empty() { b"-" } else { row.key }).into_owned(),
        grouped(row.sessions),
        grouped(row.drops),
        row.commonest_drop.unwrap_or("-").to_owned(),
        grouped(row.packets),
        size(row.ip_bytes),
    ]
}
