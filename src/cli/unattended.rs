//! The options of a live source that is left running.

use std::net::{SocketAddr, TcpListener};

use anyhow::{Context, Result, ensure};

use super::{tell, values};
use crate::capture::{Marks, Rotation};
use crate::model::Elapsed;
use crate::output::metrics::Metrics;
use crate::pipeline::Selection;
use crate::rules::{Finding, Severity};
use crate::sink::{Event, Needs, Session, Sink};

/// Unless a size is given, the budget is shared among this many files.
const FILES: u64 = 10;

#[derive(clap::Args)]
#[command(next_help_heading = "Unattended")]
#[group(conflicts_with = "captures")]
pub struct Unattended {
    /// Serve /metrics; a bare port is loopback
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = values::listener, requires = "live")]
    metrics: Option<SocketAddr>,
    /// Rotate --write, and delete files beyond this
    #[arg(long, value_name = "SIZE", value_parser = values::size, requires = "write")]
    disk_budget: Option<u64>,
    /// Begin a new file at this size
    #[arg(long, value_name = "SIZE", value_parser = values::size, requires = "disk_budget")]
    rotate_size: Option<u64>,
    /// Begin a new file after this long
    #[arg(long, value_name = "TIME", value_parser = values::duration, requires = "disk_budget")]
    rotate_time: Option<Elapsed>,
    /// Save only this long around each problem
    #[arg(long, value_name = "TIME", value_parser = values::duration, requires = "disk_budget")]
    around_findings: Option<Elapsed>,
}

impl Unattended {
    pub fn rotation(&self) -> Option<Rotation> {
        self.disk_budget.map(|budget| Rotation {
            budget,
            size: self.rotate_size.unwrap_or(budget / FILES),
            period: self.rotate_time,
            only_around: self.around_findings.map(Marks::new),
        })
    }

    /// Refuses a rotation that would delete frames as soon as it had saved them.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.rotation().is_none_or(|it| it.size <= it.budget / 2),
            "--disk-budget must hold two files of --rotate-size"
        );
        ensure!(self.rotate_time != Some(Elapsed::ZERO), "--rotate-time must be more than 0");
        Ok(())
    }

    /// Takes the port now, since one below 1024 needs the privileges that the capture gives up.
    pub fn metrics(&self) -> Result<Option<Metrics>> {
        let listen = |address| {
            let announce = |at| tell(Severity::Note, &format!("serving http://{at}/metrics"));
            let metrics = TcpListener::bind(address).and_then(|it| Metrics::new(it, announce));
            metrics.with_context(|| format!("cannot serve metrics on {address}"))
        };
        self.metrics.map(listen).transpose()
    }
}

/// Asks for the frames around each finding.
pub struct Marker {
    marks: Marks,
    /// Notes count only where the filters ask for them.
    takes_notes: bool,
}

impl Marker {
    pub fn of(rotation: &Rotation, selection: &Selection) -> Option<Self> {
        Some(Self { marks: rotation.only_around.clone()?, takes_notes: selection.picks_findings() })
    }
}

impl Sink for Marker {
    fn event(&mut self, _: &Session, _: Event<'_>) {}

    fn finding(&mut self, _: &Session, finding: &Finding) {
        if finding.severity > Severity::Note || finding.explained_by.is_some() || self.takes_notes {
            self.marks.mark(finding.time);
        }
    }

    fn needs(&self) -> Needs {
        Needs { traffic: false, ..Needs::default() }
    }
}
