//! A capture's summary in JSON and CSV. `docs/json.md` describes the rows.

use serde::Serialize;

use crate::limits::output::SUMMARY_INTERVALS;
use crate::model::Time;
use crate::output::rows::{IfSome, Json, List, row};
use crate::output::{Out, RowFormat, Spool, problem, units};
use crate::report::{CaptureSummary, Cause, Completeness, Ranked};

row! {
    struct Row<'a> {
        kind: &'static str,
        first_time: IfSome<Time>,
        last_time: IfSome<Time>,
        sessions: IfSome<u64>,
        capture: IfSome<CaptureColumns>,
        problem: IfSome<ProblemColumns<'a>>,
        ending: IfSome<EndingColumns>,
        interval: IfSome<IntervalColumns>,
    }

    struct CaptureColumns {
        packets: u64,
        messages: u64,
        ip_bytes: u64,
        encrypted: u64,
        joined_late: u64,
        incomplete: u64,
    }

    struct ProblemColumns<'a> {
        rule: &'static str,
        severity: &'static str,
        message: &'a [u8],
        count: u64,
        clients: u64,
        clue: Option<String>,
        explains: List<&'static str>,
        session: u64,
        client_id: Option<&'a [u8]>,
        client: std::net::SocketAddr,
        frame: u64,
    }

    struct EndingColumns {
        end: &'static str,
        sources: Json<Vec<Source>>,
    }

    struct IntervalColumns {
        open: u64,
        connects: u64,
        drops: u64,
    }
}

#[derive(Serialize)]
struct Source {
    address: String,
    sessions: u64,
}

impl<'a> Row<'a> {
    fn new(kind: &'static str, times: Option<(Time, Time)>, sessions: Option<u64>) -> Self {
        let (first, last) = times.unzip();
        Self {
            kind,
            first_time: IfSome(first),
            last_time: IfSome(last),
            sessions: IfSome(sessions),
            capture: IfSome(None),
            problem: IfSome(None),
            ending: IfSome(None),
            interval: IfSome(None),
        }
    }

    fn capture(summary: &CaptureSummary<Spool>) -> Self {
        let CaptureSummary { sessions, packets, messages, ip_bytes, .. } = *summary;
        let Completeness { encrypted, joined_late, incomplete, .. } = summary.completeness;
        let columns =
            CaptureColumns { packets, messages, ip_bytes, encrypted, joined_late, incomplete };
        let span = summary.activity.span();
        let row = Self::new("capture", Some((span.first, span.last)), Some(sessions));
        Self { capture: IfSome(Some(columns)), ..row }
    }

    fn problem(summary: &CaptureSummary<Spool>, ranked: &Ranked<'a>) -> Self {
        let fold = ranked.fold;
        let mut explains: Vec<_> =
            ranked.effects.iter().map(|it| it.example.rule().name()).collect();
        explains.sort_unstable();
        explains.dedup();
        let columns = ProblemColumns {
            rule: fold.example.rule().name(),
            severity: fold.example.severity.name(),
            message: fold.example.message.as_bytes(),
            count: fold.count,
            clients: fold.clients(),
            clue: ranked.clue.map(problem::clue),
            explains: List(explains),
            session: fold.session.number,
            client_id: fold.session.client_id.as_deref(),
            client: fold.session.client,
            frame: fold.example.frame,
        };
        let row = Self::new("problem", Some(summary.times_of(fold)), Some(fold.sessions));
        Self { problem: IfSome(Some(columns)), ..row }
    }

    fn ending(cause: &Cause) -> Self {
        let source = |&(place, sessions)| Source { address: units::place(place), sessions };
        let sources = Json(cause.sources.iter().map(source).collect());
        let columns = EndingColumns { end: cause.end.name(), sources };
        Self { ending: IfSome(Some(columns)), ..Self::new("ending", None, Some(cause.sessions)) }
    }
}

pub fn push_rows(out: &mut Out, summary: &CaptureSummary<Spool>, format: RowFormat) {
    format.push_header::<Row<'_>>(out);
    if summary.sessions == 0 {
        return;
    }
    format.push(out, &Row::capture(summary));
    summary.problems.ranked().iter().for_each(|it| format.push(out, &Row::problem(summary, it)));
    summary.endings.causes().iter().for_each(|it| format.push(out, &Row::ending(it)));
    let (step, intervals) = summary.activity.intervals(SUMMARY_INTERVALS);
    for it in intervals {
        let columns = IntervalColumns { open: it.open, connects: it.connects, drops: it.drops };
        let row = Row::new("interval", Some((it.start, it.start + step)), None);
        format.push(out, &Row { interval: IfSome(Some(columns)), ..row });
    }
}
