//! The one screen that `bandwidth` prints when no table is asked for.

use std::io;

use super::request::{Grouping, Request};
use super::rows::push_fleet_row;
use super::table::{Layout, Measure, projects, push_parts};
use super::wording::{self, rate};
use super::{bill, chart};
use crate::model::Side;
use crate::output::table::{lay_out, push_lines, push_note};
use crate::output::units::{grouped, size};
use crate::output::{Screen, Spool};
use crate::report::{Basis, Folding, Meter, Overview, Top};

/// The clients and the topics that are named, unless `--top` says otherwise.
const DEFAULT_TOP: usize = 5;
const CHART_HEIGHT: usize = 3;

pub fn push(
    out: &mut Vec<u8>,
    meter: &mut Meter<Spool>,
    request: &Request,
    named: &[String],
) -> io::Result<()> {
    use Measure::*;
    let (screen, wanted) = (request.screen, request.top.unwrap_or(DEFAULT_TOP));
    let width = screen.page_width();
    let mut topics = Top::new(wanted, request.order_of(Grouping::Topic));
    // `--depth` is the user's own way to fold.
    let mut folding = request.depth.is_none().then(|| Folding::new(named));
    meter.drain_topics(|row, parties| {
        folding.iter_mut().for_each(|folding| folding.add(&row, parties));
        topics.offer(row);
        Ok(())
    })?;
    let overview =
        Overview::of(meter, wanted, request.order_of(Grouping::Client), width - chart::MARGIN)?;
    if overview.total.is_empty() {
        return Ok(());
    }

    screen.paragraph(out, "", "", &wording::headline(&overview));
    out.push(b'\n');
    push_lines(out, screen, &lay_out(totals(&overview), None));
    if overview.span.has_times() {
        out.push(b'\n');
        chart::push_plot(out, screen, &overview.plot, overview.basis, width, CHART_HEIGHT);
    }
    out.push(b'\n');
    push_parts(out, screen, "Where the bytes went", &overview.shares);

    if bill::is_worth_showing(&overview.bill) {
        out.push(b'\n');
        push_bill(out, screen, &overview);
    }

    let projects = projects(&overview.clients);
    let client_measures: &[_] = if projects {
        &[Up, Down, Total, Share, Day, Month]
    } else {
        &[Packets, Up, Down, Total, Share]
    };
    let patterns = folding.and_then(|it| it.ranking(wanted, request.order_of(Grouping::Pattern)));
    let topics = topics.finish();
    let tables: [(_, _, _, &[_]); 3] = [
        (Grouping::Listener, "Listeners", &overview.listeners, &[Sessions, Up, Down, Total, Share]),
        (Grouping::Client, "Top clients", &overview.clients, client_measures),
        match &patterns {
            Some(patterns) => (
                Grouping::Pattern,
                "Top patterns",
                patterns,
                &[Topics, Packets, Payload, Mqtt, Share],
            ),
            None => (Grouping::Topic, "Top topics", &topics, &[Packets, Payload, Mqtt, Share]),
        },
    ];
    for (by, heading, ranking, measures) in tables {
        // A single listener has the total.
        if ranking.count() > u64::from(by == Grouping::Listener) {
            let layout = Layout::new(request, by);
            out.push(b'\n');
            push_lines(
                out,
                screen,
                &lay_out(layout.lines(heading, ranking, &layout.billed(measures)), Some(width)),
            );
        }
    }

    if !overview.advice.is_empty() {
        out.push(b'\n');
        push_lines(out, screen, &[wording::SAVINGS.to_owned()]);
        overview.advice.iter().for_each(|advice| {
            screen.paragraph(out, "- ", "  ", &wording::advice(advice, &overview))
        });
    }
    push_notes(out, request, &overview);
    Ok(())
}

/// `--by fleet`: the bill alone.
pub fn push_fleet(
    out: &mut Vec<u8>,
    meter: &mut Meter<Spool>,
    request: &Request,
) -> io::Result<()> {
    let overview = Overview::of(meter, 1, request.order_of(Grouping::Client), 1)?;
    match request.format {
        Some(format) => push_fleet_row(out, format, &overview),
        None if overview.total.is_empty() => {}
        None => {
            push_bill(out, request.screen, &overview);
            push_notes(out, request, &overview);
        }
    }
    Ok(())
}

fn push_bill(out: &mut Vec<u8>, screen: Screen, overview: &Overview) {
    push_lines(out, screen, &lay_out(bill::lines(overview), Some(screen.page_width())));
    bill::remarks(overview).iter().for_each(|remark| screen.paragraph(out, "", "", remark));
}

fn push_notes(out: &mut Vec<u8>, request: &Request, overview: &Overview) {
    let notes = [
        (overview.basis == Basis::Mqtt).then(|| wording::FILTERED.to_owned()),
        request.tariff.meter().map(wording::metering_note),
        overview.projection.map(|_| wording::projection_note(&overview.span)),
    ];
    out.extend(notes.iter().any(Option::is_some).then_some(b'\n'));
    notes.iter().flatten().for_each(|note| push_note(out, request.screen, note));
}

/// The totals and rates each way.
fn totals(overview: &Overview) -> Vec<Vec<String>> {
    let has_ip = overview.basis == Basis::Ip;
    let mut headings = Vec::from(["Traffic", "Packets", "Payload", "MQTT"].map(str::to_owned));
    headings.extend(has_ip.then(|| "IP".to_owned()));
    headings.extend(
        overview
            .rates
            .iter()
            .flat_map(|rates| ["Average".to_owned(), format!("Peak ({})", rates.peak_step)]),
    );
    let total = &overview.total;
    let ways = [
        ("Up, to the broker", total[Side::Client]),
        ("Down", total[Side::Server]),
        ("Both", total.both()),
    ];
    let rows = ways.into_iter().enumerate().map(|(way, (name, counts))| {
        let mut cells =
            vec![name.to_owned(), grouped(counts.packets), size(counts.payload), size(counts.mqtt)];
        cells.extend(has_ip.then(|| size(counts.ip)));
        cells.extend(
            overview
                .rates
                .iter()
                .flat_map(|rates| [rate(rates.average[way]), rate(rates.peak[way])]),
        );
        cells
    });
    [headings].into_iter().chain(rows).collect()
}
