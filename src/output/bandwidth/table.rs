//! The tables of bytes, in text.

use std::mem;

use unicode_width::UnicodeWidthStr;

use super::chart;
use super::request::{Grouping, Request};
use super::wording::{self, fraction, money, percent, rate, signed_size};
use crate::model::{Elapsed, Side, Time};
use crate::output::Screen;
use crate::output::table::{GAP, lay_out, push_lines, shortened};
use crate::output::units::{grouped, size};
use crate::report::{Basis, Key, Projection, Ranking, Row, Share, Tariff, Volume};

/// The width of each number in rows that are printed one at a time: that of `12.3 kB/s`.
const STREAMED_WIDTH: usize = 9;

/// What a table shows.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub by: Grouping,
    pub basis: Basis,
    /// The length of an interval, by time.
    pub step: Elapsed,
    pub tariff: Tariff,
    pub screen: Screen,
}

/// A column after the names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Topics,
    Sessions,
    Packets,
    Payload,
    Mqtt,
    Up,
    Down,
    Total,
    Share,
    Rate,
    Day,
    Month,
    Messages,
    Cost,
    MonthCost,
}

impl Layout {
    pub fn new(request: &Request, by: Grouping) -> Self {
        Self {
            by,
            basis: request.basis_of(by),
            step: Elapsed::ZERO,
            tariff: request.tariff,
            screen: request.screen,
        }
    }

    fn heading(&self) -> String {
        let name = match self.by {
            Grouping::Client | Grouping::Fleet => "Client",
            Grouping::Session => "Session",
            Grouping::Topic => "Topic",
            Grouping::Pattern => "Pattern",
            Grouping::Listener => "Listener",
            Grouping::Type => "Type",
            Grouping::Time => return format!("Time ({})", Time::zone_of_text()),
            Grouping::Part => "Part",
        };
        name.to_owned()
    }

    /// As many as fit 80 columns.
    pub fn measures(&self, projects: bool) -> Vec<Measure> {
        use Measure::*;
        let plain: &[_] = match (self.by, self.basis) {
            (Grouping::Time, _) => &[Packets, Payload, Up, Down, Total, Rate],
            (Grouping::Pattern, _) => &[Topics, Packets, Payload, Total, Share],
            (Grouping::Listener, _) => &[Sessions, Packets, Up, Down, Total, Share],
            _ if projects => &[Packets, Payload, Up, Down, Total, Day, Month],
            (_, Basis::Ip) => &[Packets, Payload, Mqtt, Up, Down, Total, Share],
            (_, Basis::Mqtt) => &[Packets, Payload, Up, Down, Total, Share],
        };
        self.billed(plain)
    }

    /// Under a tariff, its columns take the room of the details.
    pub fn billed(&self, plain: &[Measure]) -> Vec<Measure> {
        use Measure::*;
        let (messages, has_price) =
            (self.tariff.meter().map(|_| Messages), self.tariff.has_price());
        if messages.is_none() && !has_price {
            return plain.to_vec();
        }
        let month = plain.contains(&Month).then_some(Month);
        let cost = has_price.then_some(if month.is_some() { MonthCost } else { Cost });
        let kept =
            plain.iter().copied().filter(|it| !matches!(it, Payload | Up | Down | Day | Month));
        kept.chain(messages).chain(month).chain(cost).collect()
    }

    /// A line of cells. `key` is absent where it sums up several rows.
    fn cells(
        &self,
        name: String,
        key: Option<&Key<'_>>,
        volume: &Volume,
        whole: u64,
        measures: &[Measure],
    ) -> Vec<String> {
        let both = volume.both();
        let bytes = both.bytes(self.basis);
        let cost = self.tariff.charge(both, self.basis).cost.unwrap_or_default();
        let projected = |text: &dyn Fn(Projection) -> String| match key {
            Some(Key::Client(client)) => client.projection.map_or("-".to_owned(), text),
            _ => String::new(),
        };
        let cell = |measure: &Measure| match measure {
            Measure::Topics | Measure::Sessions => match key {
                Some(
                    Key::Pattern { topics: count, .. } | Key::Listener { sessions: count, .. },
                ) => grouped(*count),
                _ => String::new(),
            },
            Measure::Packets => grouped(both.packets),
            Measure::Payload => size(both.payload),
            Measure::Mqtt => size(both.mqtt),
            Measure::Up => size(volume[Side::Client].bytes(self.basis)),
            Measure::Down => size(volume[Side::Server].bytes(self.basis)),
            Measure::Total => size(bytes),
            Measure::Share => percent(fraction(bytes, whole)),
            Measure::Rate => match key {
                None | Some(Key::Time(Time::UNKNOWN)) => String::new(),
                Some(_) => rate(bytes as f64 / self.step.as_seconds()),
            },
            Measure::Day => projected(&|it| size(it.day(bytes))),
            Measure::Month => projected(&|it| size(it.month(bytes))),
            Measure::Messages => grouped(both.metered),
            Measure::Cost => money(cost),
            Measure::MonthCost => projected(&|it| money(cost * it.factor(Projection::MONTH))),
        };
        [name].into_iter().chain(measures.iter().map(cell)).collect()
    }

    /// The heading, each row, and one for the rows that were left out.
    pub fn lines(
        &self,
        heading: &str,
        ranking: &Ranking,
        measures: &[Measure],
    ) -> Vec<Vec<String>> {
        let whole = ranking.total().both().bytes(self.basis);
        let row = |row: &Row<'_>| {
            self.cells(
                wording::label(&row.key, self.step),
                Some(&row.key),
                &row.volume,
                whole,
                measures,
            )
        };
        let other = (ranking.others > 0).then(|| {
            self.cells(wording::others(ranking, self.by), None, &ranking.other, whole, measures)
        });
        [headings(heading, measures)]
            .into_iter()
            .chain(ranking.rows.iter().map(row))
            .chain(other)
            .collect()
    }
}

fn headings(first: &str, measures: &[Measure]) -> Vec<String> {
    let heading = |measure: &Measure| match measure {
        Measure::Topics => "Topics",
        Measure::Sessions => "Sessions",
        Measure::Packets => "Packets",
        Measure::Payload => "Payload",
        Measure::Mqtt => "MQTT",
        Measure::Up => "Up",
        Measure::Down => "Down",
        Measure::Total => "Total",
        Measure::Share => "Share",
        Measure::Rate => "Rate",
        Measure::Day => "A day*",
        Measure::Month => "A month*",
        Measure::Messages => "Messages",
        Measure::Cost => "Cost",
        Measure::MonthCost => "Cost*",
    };
    [first].into_iter().chain(measures.iter().map(heading)).map(str::to_owned).collect()
}

/// Whether any row has a projection.
pub fn projects(ranking: &Ranking) -> bool {
    ranking
        .rows
        .iter()
        .any(|row| matches!(&row.key, Key::Client(client) if client.projection.is_some()))
}

/// Appends the table of `--by`, with its total.
pub fn push_whole(out: &mut Vec<u8>, layout: &Layout, ranking: &Ranking) {
    let (measures, total) = (&layout.measures(projects(ranking)), ranking.total());
    let mut lines = layout.lines(&layout.heading(), ranking, measures);
    lines.push(layout.cells(
        "Total".to_owned(),
        None,
        &total,
        total.both().bytes(layout.basis),
        measures,
    ));
    // A time or a pattern is no use with its middle cut out.
    let lines = match layout.by {
        Grouping::Time => lay_out(lines, None),
        Grouping::Pattern => lay_out_uncut(lines, layout.screen.page_width()),
        _ => lay_out(lines, layout.screen.width),
    };
    let (rows, total) = lines.split_at(lines.len() - 1);
    push_lines(out, layout.screen, rows);
    push_lines(out, layout.screen, total);
}

/// Gives a name that is too long for its column a line of its own, above its numbers.
fn lay_out_uncut(mut lines: Vec<Vec<String>>, width: usize) -> Vec<String> {
    let cut = lay_out(lines.clone(), Some(width));
    let take_name = |(cells, line): (&mut Vec<String>, String)| {
        (!line.starts_with(&cells[0])).then(|| shortened(&mem::take(&mut cells[0]), width))
    };
    let names: Vec<_> = lines.iter_mut().zip(cut).map(take_name).collect();
    let rows = names.into_iter().zip(lay_out(lines, Some(width)));
    rows.flat_map(|(name, line)| name.into_iter().chain([line])).collect()
}

/// Appends one row of a table whose later rows are not yet known.
pub fn push_streamed(out: &mut Vec<u8>, layout: &Layout, row: &Row<'_>, is_first: bool) {
    let measures = &layout.measures(false);
    let cells = layout.cells(
        wording::label(&row.key, layout.step),
        Some(&row.key),
        &row.volume,
        0,
        measures,
    );
    let name_width = cells[0].len();
    let line = |cells: Vec<String>| {
        let numbers: Vec<_> =
            cells[1..].iter().map(|cell| format!("{cell:>STREAMED_WIDTH$}")).collect();
        format!("{:name_width$} {}", cells[0], numbers.join(" "))
    };
    if is_first {
        push_lines(out, layout.screen, &[line(headings(&layout.heading(), measures))]);
    }
    out.extend_from_slice((line(cells) + "\n").as_bytes());
}

/// Appends the partition, with a bar for each part.
pub fn push_parts(out: &mut Vec<u8>, screen: Screen, heading: &str, shares: &[Share]) {
    let whole = shares.iter().map(Share::both).sum::<i64>().max(1) as f64;
    let most = shares.iter().map(Share::both).max().unwrap_or(0).max(1) as f64;
    let row = |share: &Share| {
        let sizes =
            [share.bytes[Side::Client], share.bytes[Side::Server], share.both()].map(signed_size);
        [share.part.names().1.to_owned()]
            .into_iter()
            .chain(sizes)
            .chain([percent(share.both() as f64 / whole)])
            .collect()
    };
    let headings = headings(heading, &[Measure::Up, Measure::Down, Measure::Total, Measure::Share]);
    let mut lines = lay_out(
        [headings].into_iter().chain(shares.iter().map(row)).collect(),
        Some(screen.page_width()),
    );
    let room = screen.page_width().saturating_sub(lines[0].width() + GAP);
    for (line, share) in
        lines[1..].iter_mut().zip(shares).filter(|(_, share)| room > 0 && share.both() > 0)
    {
        *line += &format!(
            "{:GAP$}{}",
            "",
            screen.paint(chart::INK, &chart::bar(share.both() as f64 / most, room))
        );
    }
    push_lines(out, screen, &lines);
}
