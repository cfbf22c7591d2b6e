//! The view of a live source that refreshes in place.

use std::collections::VecDeque;
use std::io;

use terminal_size::{Height, Width, terminal_size};

use super::chart;
use super::request::{Grouping, Request};
use super::wording::{self, fraction, percent, rate};
use crate::limits::report::{VIEW_FINDINGS, VIEW_SECONDS};
use crate::model::{Elapsed, Side, Time};
use crate::output::escape::visible;
use crate::output::finding::session_name;
use crate::output::table::{GAP, lay_out, push_lines, shortened};
use crate::output::units::{counted, grouped, size};
use crate::output::{Out, Spool, style};
use crate::report::{Column, Counts, Meter, Plot, Ranking, Recent, Volume};
use crate::rules::Finding;
use crate::sink::{Event, Session};

const SECOND: Elapsed = Elapsed::seconds(1);
const NAME_WIDTH: usize = 24;
const RATE_WIDTH: usize = 9;
const ENTER_ALTERNATE_SCREEN: &str = "\x1b[?1049h";
const LEAVE_ALTERNATE_SCREEN: &str = "\x1b[?1049l";
/// Wrapping is off only while a frame is drawn, so that even a kill leaves the terminal usable.
const BEGIN_FRAME: &str = "\x1b[?7l\x1b[H";
const END_FRAME: &str = "\x1b[J\x1b[?7h";
const CLEAR_LINE: &str = "\x1b[2K";

pub struct LiveView {
    request: Request,
    recent: Recent,
    /// The start of the open second.
    second: Time,
    /// Each closed second, the latest last.
    history: VecDeque<Volume>,
    /// The latest last: each problem once, with the name of its session.
    findings: VecDeque<(Finding, String)>,
    finding_count: u64,
    /// The size of the terminal when the view was drawn. Absent when it must be drawn again.
    drawn: Option<(usize, usize)>,
}

impl LiveView {
    pub fn enter(out: &mut Out, request: Request, now: Time) -> Self {
        out.push(ENTER_ALTERNATE_SCREEN);
        Self {
            request,
            recent: Recent::default(),
            second: whole_second(now),
            history: VecDeque::from([Volume::default(); VIEW_SECONDS]),
            findings: VecDeque::new(),
            finding_count: 0,
            drawn: None,
        }
    }

    pub fn leave(out: &mut Out) -> io::Result<()> {
        out.push(LEAVE_ALTERNATE_SCREEN);
        out.flush()
    }

    pub fn event(&mut self, session: &Session, event: Event<'_>) {
        self.recent.event(session, event, self.request.depth);
    }

    pub fn finding(&mut self, session: &Session, finding: &Finding) {
        self.finding_count += 1;
        // Repeats would push every other problem off the screen.
        self.findings.retain(|(earlier, _)| earlier.problem() != finding.problem());
        if self.findings.len() == VIEW_FINDINGS {
            self.findings.pop_front();
        }
        self.findings.push_back((finding.clone(), session_name(session)));
        self.drawn = None;
    }

    /// Draws the view if a second has passed, there is a new finding, or the terminal was resized.
    pub fn refresh(&mut self, out: &mut Out, now: Time, meter: &Meter<Spool>) -> io::Result<()> {
        let passed = (whole_second(now) - self.second).0 / SECOND.0;
        for _ in 0..passed.clamp(0, VIEW_SECONDS as i64) {
            let volume = self.recent.close_second();
            self.history.pop_front();
            self.history.push_back(volume);
            self.drawn = None;
        }
        self.second = whole_second(now);
        let size = terminal_size()
            .map_or((80, 24), |(Width(width), Height(height))| (width.into(), height.into()));
        if self.drawn.replace(size) == Some(size) {
            return Ok(());
        }
        let frame = String::from_utf8_lossy(&self.draw(size, meter.so_far().both())).into_owned();
        // The last line stays free for the cursor, or the screen would scroll.
        let lines: String = frame
            .lines()
            .take(size.1.saturating_sub(1))
            .flat_map(|line| [CLEAR_LINE, line, "\r\n"])
            .collect();
        out.push([BEGIN_FRAME, &lines, END_FRAME].concat());
        out.flush()
    }

    fn draw(&self, (width, height): (usize, usize), total: Counts) -> Vec<u8> {
        let (screen, basis, mut out) = (self.request.screen, self.request.basis, Vec::new());
        let latest = self.history.back().copied().unwrap_or_default();
        let [up, down] = Side::BOTH.map(|side| rate(latest[side].bytes(basis) as f64));
        let status = format!(
            "Up {up}   Down {down}   So far {} in {}",
            size(total.bytes(basis)),
            counted(total.packets, "packet")
        );
        let hint = Some("   Ctrl-C stops").filter(|hint| status.len() + hint.len() <= width);
        push_lines(&mut out, screen, &[status + hint.unwrap_or_default()]);

        let chart_height = (height / 8).clamp(1, 6);
        let shown = width.saturating_sub(chart::MARGIN).clamp(1, VIEW_SECONDS);
        let column = |(age, &volume)| Column {
            start: self.second + Elapsed::seconds(-1 - age as i64),
            volume,
            after_jump: false,
        };
        let columns = self.history.iter().rev().take(shown).enumerate().rev().map(column).collect();
        chart::push_plot(
            &mut out,
            screen,
            &Plot { step: SECOND, columns },
            basis,
            width,
            chart_height,
        );

        // Each table has a blank line, a heading and a row for the rest.
        let findings =
            if self.findings.is_empty() { 0 } else { self.findings.len().min(height / 8).max(1) };
        let taken = 4 + chart_height + 2 * 3 + if findings > 0 { findings + 2 } else { 0 };
        let rows = self.request.top.unwrap_or(usize::MAX).min(height.saturating_sub(taken) / 2);
        let clients = self.recent.clients(rows, self.request.order_of(Grouping::Client));
        let topics = self.recent.topics(rows, self.request.order_of(Grouping::Topic));
        for (by, noun, ranking) in
            [(Grouping::Client, "Clients", clients), (Grouping::Topic, "Topics", topics)]
        {
            out.push(b'\n');
            let lines = self.rates(by, noun, &ranking, width);
            push_lines(&mut out, screen, &lay_out(lines, Some(width)));
        }

        if findings > 0 {
            out.push(b'\n');
            push_lines(
                &mut out,
                screen,
                &[format!("Latest findings, of {}", grouped(self.finding_count))],
            );
        }
        for (finding, session) in self.findings.iter().rev().take(findings) {
            let (rule, time) = (
                finding.rule().name(),
                wording::tick(finding.time, SECOND, finding.time, finding.time),
            );
            let text = format!("{time} {session}: {}", visible(finding.message.as_bytes()));
            let text = shortened(&text, width.saturating_sub(rule.len() + 1));
            out.extend_from_slice(
                format!("{} {text}\n", screen.paint(style::of_severity(finding.severity), rule))
                    .as_bytes(),
            );
        }
        out
    }

    fn rates(&self, by: Grouping, noun: &str, ranking: &Ranking, width: usize) -> Vec<Vec<String>> {
        let (basis, seconds) = (self.request.basis_of(by), self.recent.seconds().max(1));
        let whole = ranking.total().both().bytes(basis);
        // Fixed widths keep the columns still from one second to the next.
        let name_width = width.saturating_sub(4 * (GAP + RATE_WIDTH)).min(NAME_WIDTH);
        let line = |name: String, cells: [String; 4]| {
            let name = format!("{name:name_width$}");
            [name].into_iter().chain(cells.map(|cell| format!("{cell:>RATE_WIDTH$}"))).collect()
        };
        let row = |name, volume: &Volume| {
            let [up, down] =
                Side::BOTH.map(|side| rate(volume[side].bytes(basis) as f64 / seconds as f64));
            let packets = format!("{:.1}", volume.both().packets as f64 / seconds as f64);
            line(name, [packets, up, down, percent(fraction(volume.both().bytes(basis), whole))])
        };
        let mut lines = vec![line(
            format!("{noun}, last {seconds} s"),
            ["Packets/s", "Up", "Down", "Share"].map(str::to_owned),
        )];
        lines
            .extend(ranking.rows.iter().map(|it| row(wording::label(&it.key, SECOND), &it.volume)));
        if !ranking.other.is_empty() {
            let name = if self.recent.is_crowded() {
                "others, too many to rank".to_owned()
            } else {
                wording::others(ranking, by)
            };
            lines.push(row(name, &ranking.other));
        }
        lines
    }
}

fn whole_second(time: Time) -> Time {
    time + Elapsed(-time.0.rem_euclid(SECOND.0))
}
