//! `--against`: two captures side by side, for one device and one hour.

use std::io;

use super::listing::DEFAULT_TOP;
use super::request::{Grouping, Request};
use super::wording::{self, amount, money};
use crate::model::Elapsed;
use crate::output::Out;
use crate::output::rows::{Json, row};
use crate::output::table::{lay_out, push_lines, push_note};
use crate::output::units::{counted, size};
use crate::report::{Basis, Comparison, Counts, Key, Pair, Tariff};

/// The patterns that text names beside the totals and the parts, unless `--top` says otherwise.
const OVERVIEW_TOP: usize = 10;

row! {
    struct ChangeRow<'a> {
        by: &'static str,
        key: Option<&'a [u8]>,
        old: Json<f64>,
        new: Json<f64>,
        change: Json<f64>,
        change_percent: Option<Json<f64>>,
    }
}

struct Section {
    /// Its name in JSON and CSV, and its heading.
    names: (&'static str, &'static str),
    changes: Vec<Change>,
}

struct Change {
    key: Option<Vec<u8>>,
    label: String,
    amounts: Pair<f64>,
    /// Words an amount that is not negative.
    unit: fn(f64) -> String,
}

fn bytes(amount: f64) -> String {
    size(amount.round() as u64)
}

/// The new amount's excess over the old, in percent of that.
pub fn growth([old, new]: Pair<f64>) -> Option<f64> {
    (old != 0.0).then(|| 100.0 * (new - old) / old.abs())
}

/// Prints the comparison. Text ends with `notes`.
pub fn print(
    out: &mut Out,
    comparison: &Comparison,
    request: &Request,
    notes: &[String],
) -> io::Result<()> {
    let sections = [
        (None, totals(comparison, request.basis, request.tariff)),
        (Some(Grouping::Part), parts(comparison)),
        (Some(Grouping::Pattern), patterns(comparison)),
    ];
    let sections = sections.into_iter().filter(|(by, _)| request.by.is_none() || request.by == *by);
    let Some(format) = request.format else {
        let [old, new] = comparison
            .samples
            .map(|it| format!("{} for {}", counted(it.devices, "device"), it.duration));
        let headline =
            format!("For each device and hour. The old capture has {old}, and the new one {new}.");
        request.screen.paragraph(&mut out.buffer, "", "", &headline);
        for (by, section) in sections.filter(|(_, section)| !section.changes.is_empty()) {
            let default = if request.by.is_some() { DEFAULT_TOP } else { OVERVIEW_TOP };
            let top = if by == Some(Grouping::Pattern) {
                request.top.unwrap_or(default)
            } else {
                usize::MAX
            };
            let lines = lay_out(section.lines(top), Some(request.screen.page_width()));
            out.push("\n");
            push_lines(&mut out.buffer, request.screen, &lines);
        }
        out.buffer.extend((!notes.is_empty()).then_some(b'\n'));
        notes.iter().for_each(|note| push_note(&mut out.buffer, request.screen, note));
        return out.flush();
    };
    format.push_header::<ChangeRow<'_>>(out);
    for (_, Section { names: (by, _), changes }) in sections {
        for Change { key, amounts: amounts @ [old, new], .. } in &changes {
            let (key, change_percent) = (key.as_deref(), growth(*amounts).map(Json));
            let [old, new, change] = [*old, *new, new - old].map(Json);
            format.push(out, &ChangeRow { by, key, old, new, change, change_percent });
        }
    }
    out.flush()
}

fn totals(comparison: &Comparison, basis: Basis, tariff: Tariff) -> Section {
    let change = |key: &str, label: &str, unit, of: &dyn Fn(Counts) -> f64| Change {
        key: Some(key.into()),
        label: label.to_owned(),
        amounts: comparison.rates(of),
        unit,
    };
    let cost = |counts| tariff.charge(counts, basis).cost.unwrap_or_default();
    let changes = [
        (basis == Basis::Ip).then(|| {
            change("ip_bytes", "IP bytes", bytes as fn(f64) -> String, &|it| it.ip as f64)
        }),
        Some(change("mqtt_bytes", "MQTT bytes", bytes, &|it| it.mqtt as f64)),
        Some(change("payload_bytes", "Payload", bytes, &|it| it.payload as f64)),
        Some(change("packets", "Packets", amount, &|it| it.packets as f64)),
        tariff
            .meter()
            .map(|_| change("metered_messages", "Messages", amount, &|it| it.metered as f64)),
        tariff.has_price().then(|| change("cost", "Cost", money, &cost)),
    ];
    Section { names: ("total", "In total"), changes: changes.into_iter().flatten().collect() }
}

fn parts(comparison: &Comparison) -> Section {
    let changes = comparison.parts.iter().map(|&(part, amounts)| {
        let (key, label) = part.names();
        Change { key: Some(key.into()), label: label.to_owned(), amounts, unit: bytes }
    });
    Section { names: ("part", "By part"), changes: changes.collect() }
}

fn patterns(comparison: &Comparison) -> Section {
    let changes = comparison.patterns.iter().map(|(filter, amounts)| {
        let label = wording::label(&Key::Topic(filter.as_deref().map(Into::into)), Elapsed::ZERO);
        Change { key: filter.clone(), label, amounts: *amounts, unit: bytes }
    });
    Section { names: ("pattern", "By pattern, in MQTT bytes"), changes: changes.collect() }
}

impl Section {
    /// The heading, the first `top` changes, and one line for the rest.
    fn lines(&self, top: usize) -> Vec<Vec<String>> {
        let (shown, rest) = self.changes.split_at(top.min(self.changes.len()));
        let rest = (!rest.is_empty()).then(|| Change {
            key: None,
            label: counted(rest.len() as u64, "other pattern"),
            amounts: [0, 1].map(|at| rest.iter().map(|it| it.amounts[at]).sum()),
            unit: bytes,
        });
        let headings = [self.names.1, "Old", "New", "Change", "In %"].map(str::to_owned);
        [headings.into()].into_iter().chain(shown.iter().chain(&rest).map(Change::cells)).collect()
    }
}

impl Change {
    fn cells(&self) -> Vec<String> {
        let [old, new] = self.amounts;
        let signed = |amount: f64, plus| match (self.unit)(amount.abs()) {
            text if text == (self.unit)(0.0) => text,
            text => format!("{}{text}", if amount < 0.0 { "-" } else { plus }),
        };
        let percent = match growth(self.amounts) {
            None if new == 0.0 => String::new(),
            None => "new".to_owned(),
            Some(_) if new == 0.0 => "gone".to_owned(),
            Some(-0.5..=0.5) => "0%".to_owned(),
            Some(percent) => format!("{percent:+.0}%"),
        };
        vec![self.label.clone(), signed(old, ""), signed(new, ""), signed(new - old, "+"), percent]
    }
}
