//! The one screen that `bandwidth` prints when no table is asked for.

use std::io;

use super::chart;
use super::request::{Grouping, Request};
use super::table::{Layout, Measure, projects, push_parts};
use super::wording::{self, rate};
use crate::model::Side;
use crate::output::Spool;
use crate::output::table::{lay_out, push_lines, push_note};
use crate::output::units::{grouped, size};
use crate::report::{Basis, Meter, Overview, Top};

/// The clients and the topics that are named, unless `--top` says otherwise.
const DEFAULT_TOP: usize = 5;
const CHART_HEIGHT: usize = 3;

pub fn push(out: &mut Vec<u8>, meter: &mut Meter<Spool>, request: &Request) -> io::Result<()> {
    use Measure::*;
    let (screen, wanted) = (request.screen, request.top.unwrap_or(DEFAULT_TOP));
    let width = screen.page_width();
    let mut topics = Top::new(wanted, request.order_of(Grouping::Topic));
    meter.drain_topics(|row| {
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
    out.push(b'\n');
    chart::push_plot(out, screen, &overview.plot, overview.basis, width, CHART_HEIGHT);
    out.push(b'\n');
    push_parts(out, screen, "Where the bytes went", &overview.shares);

    let projects = projects(&overview.clients);
    let client_measures: &[_] = if projects {
        &[Up, Down, Total, Share, Day, Month]
    } else {
        &[Packets, Up, Down, Total, Share]
    };
    for (by, heading, ranking, measures) in [
        (Grouping::Client, "Top clients", &overview.clients, client_measures),
        (Grouping::Topic, "Top topics", &topics.finish(), &[Packets, Payload, Mqtt, Share]),
    ] {
        if ranking.count() > 0 {
            out.push(b'\n');
            push_lines(
                out,
                screen,
                &lay_out(Layout::new(request, by).lines(heading, ranking, measures), Some(width)),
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
    let notes = [
        (overview.basis == Basis::Mqtt).then(|| wording::FILTERED.to_owned()),
        projects.then(|| wording::projection_note(&overview.span)),
    ];
    out.extend(notes.iter().any(Option::is_some).then_some(b'\n'));
    notes.iter().flatten().for_each(|note| push_note(out, screen, note));
    Ok(())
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
