//! The fleet's bill and its budgets in words, the same in a terminal and on the page.

use super::wording::{amount, label, money, short_name};
use crate::model::Elapsed;
use crate::output::units::{counted, grouped, size};
use crate::report::{Basis, Bill, Budget, Charge, Key, Overview, Projection, Row, Spending};

/// Whether it says more than the total does.
pub fn is_worth_showing(bill: &Bill) -> bool {
    bill.projection.is_some()
        || bill.outlier_bytes.or(bill.total.messages).or(bill.total.cost).is_some()
}

/// The heading and the rows.
pub fn lines(overview: &Overview) -> Vec<Vec<String>> {
    let (bill, duration) = (&overview.bill, overview.span.duration);
    let (total, typical) = (bill.total, &bill.typical);
    let is_projected = bill.projection.is_some();
    let star = if is_projected { "*" } else { "" };
    let headings = [
        Some("The bill".to_owned()),
        Some(if overview.span.has_times() { format!("In {duration}") } else { "Bytes".to_owned() }),
        is_projected.then(|| "A month*".to_owned()),
        total.messages.map(|_| format!("Messages{star}")),
        total.cost.map(|_| format!("Cost{star}")),
    ];
    let row = |name: String, charge: Charge, projection: Option<Projection>| {
        let month = projection.map(|it| charge.times(it.factor(Projection::MONTH)));
        let billed = if is_projected { month } else { Some(charge) };
        let cell = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
        let cells = [
            Some(name),
            Some(size(charge.bytes as u64)),
            is_projected.then(|| cell(projection.map(|it| size(it.month(charge.bytes as u64))))),
            total.messages.map(|_| cell(billed.and_then(|it| it.messages).map(amount))),
            total.cost.map(|_| cell(billed.and_then(|it| it.cost).map(money))),
        ];
        cells.into_iter().flatten().collect()
    };
    let mut lines = vec![headings.into_iter().flatten().collect::<Vec<_>>()];
    let all =
        if bill.crowds > 0 { "All devices".to_owned() } else { counted(bill.devices, "device") };
    lines.push(row(all, total, bill.projection));
    if typical.devices > 1 {
        lines.push(row("Median device".to_owned(), typical.median, typical.projection));
        lines.push(row("95th percentile".to_owned(), typical.p95, typical.projection));
    }
    lines
}

/// The outliers, and whom the figures for a device rest on.
pub fn remarks(overview: &Overview) -> Vec<String> {
    let bill = &overview.bill;
    let brief = bill.devices - bill.typical.devices;
    let remarks = [
        outliers(bill, overview.basis),
        (brief > 0).then(|| format!("The median and percentile leave out {} seen for under a minute.", counted(brief, "device"))),
        (bill.crowds > 0).then(|| {
            let addresses = if bill.crowds == 1 { "1 address".to_owned() } else { format!("{} addresses", grouped(bill.crowds)) };
            format!("Devices without a client id connect too briefly from {addresses} to be told apart. They count only in the total.")
        }),
        (bill.sharing_devices > 0).then(|| {
            format!(
                "Connections that overlap suggest {} with no client id and a shared address.",
                counted(bill.sharing_devices, "device")
            )
        }),
    ];
    remarks.into_iter().flatten().collect()
}

fn outliers(bill: &Bill, basis: Basis) -> Option<String> {
    let outliers = &bill.outliers;
    let name = |row: &Row<'_>| {
        let factor = row.volume.both().bytes(basis) as f64 / bill.typical.median.bytes.max(1.0);
        format!("{} ({}×)", short_name(&row.key), amount(factor))
    };
    let more = (outliers.others > 0).then(|| format!("{} more", grouped(outliers.others)));
    let names: Vec<_> = outliers.rows.iter().map(name).chain(more).collect();
    (!names.is_empty()).then(|| format!("Outliers, against the median: {}.", names.join(", ")))
}

/// The periods that a budget may be for.
pub const PERIODS: [(&str, Elapsed); 3] =
    [("hour", Elapsed::seconds(3600)), ("day", Projection::DAY), ("month", Projection::MONTH)];

/// Who is over a budget, and by how much.
pub fn overspending(budget: Budget, spending: &Spending) -> Option<String> {
    let Spending::Over { bytes, device, other_devices } = spending else { return None };
    let who = device
        .clone()
        .map_or("the traffic".to_owned(), |it| label(&Key::Client(it), Elapsed::ZERO));
    let period = PERIODS.iter().find(|(_, period)| budget.period == Some(*period));
    let others = match other_devices {
        0 => String::new(),
        1 => ". 1 more device is over it".to_owned(),
        _ => format!(". {} more devices are over it", grouped(*other_devices)),
    };
    Some(format!(
        "{who} comes to {}{}, which is {} over the budget of {}{others}",
        size(*bytes),
        period.map_or(String::new(), |(name, _)| format!(" per {name}")),
        size(bytes - budget.bytes),
        size(budget.bytes),
    ))
}
