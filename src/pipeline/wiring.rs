//! Joins the stages of one connection: TCP's bytes go through the transport and the framers to the analyzer.

use super::analysis::{Analysis, Below};
use super::analyzer::Analyzer;
use crate::model::{
    BySide, Chunk, EncryptedRecord, Gap, LayerPart, Link, Moment, Notice, Origin, Overhead, Side,
    TcpEvent, Wrapping,
};
use crate::mqtt::{Diagnosis, Examined, Framed, Framer, Framing, Listener, Reading, Urgency};
use crate::tcp::Consumer;
use crate::transport::{Context, Receiver, Transport};

/// What all connections share.
pub struct Shared<'s> {
    pub context: Context,
    pub analysis: Analysis<'s>,
}

/// The stages above the transport.
pub struct Upper {
    pub framers: BySide<Framer>,
    /// How hard each framer has been pressed since its last byte.
    pub pressed: BySide<Urgency>,
    pub reading: Reading,
    pub analyzer: Analyzer,
}

/// Takes TCP's bytes.
pub struct FromTcp<'a, 's> {
    pub transport: &'a mut Transport,
    pub upper: &'a mut Upper,
    pub shared: &'a mut Shared<'s>,
}

impl<'s> FromTcp<'_, 's> {
    /// Lends the transport, with somewhere for it to put what it unwraps.
    #[inline(always)]
    pub fn through(
        &mut self,
        link: &Link,
        act: impl FnOnce(&mut Transport, &mut Context, &mut Unwrapped<'_, 's>),
    ) {
        let Shared { context, analysis } = &mut *self.shared;
        act(
            self.transport,
            context,
            &mut Unwrapped { upper: self.upper, link, analysis, greeted: false },
        );
    }
}

impl Consumer for FromTcp<'_, '_> {
    #[inline(never)]
    fn data(&mut self, side: Side, chunk: Chunk<'_>, link: &Link) {
        self.through(
            link,
            #[inline(always)]
            |transport, context, out| transport.data(side, chunk, context, out),
        );
    }

    fn gap(&mut self, side: Side, gap: Gap, link: &Link) {
        self.through(link, |transport, context, out| transport.gap(side, gap, context, out));
    }

    fn event(&mut self, side: Side, at: Moment, event: TcpEvent) {
        self.upper.analyzer.tcp_event(side, at, event, &mut self.shared.analysis);
    }

    fn unseen(&mut self, side: Side, _: &Link) {
        self.upper.analyzer.lose_track(side, &mut self.shared.analysis);
    }
}

/// Takes what the transport unwraps.
pub struct Unwrapped<'a, 's> {
    pub upper: &'a mut Upper,
    link: &'a Link,
    pub analysis: &'a mut Analysis<'s>,
    /// The transport has just recognised MQTT, and has named no layer around it.
    greeted: bool,
}

impl<'a> Unwrapped<'a, '_> {
    /// Lends the framer of `sender`, with somewhere for it to put its packets.
    #[inline(always)]
    pub fn frame(&mut self, sender: Side, act: impl FnOnce(&mut Framer, &mut Framing<'_>)) {
        let Upper { framers, reading, analyzer, .. } = &mut *self.upper;
        let mut below = Below { link: self.link, unread: BySide::default() };
        below.unread[sender.peer()] = framers[sender.peer()].waiting_since().is_some();
        let settings = self.analysis.settings;
        let listener = &mut Packets { sender, below, analyzer, analysis: self.analysis };
        act(
            &mut framers[sender],
            &mut Framing { settings, reading, sender: Some(sender), listener },
        );
    }

    fn below(&self) -> Below<'a> {
        Below { link: self.link, unread: BySide::default() }
    }

    /// Has the framer of `side` decide about what it holds.
    #[inline(never)]
    pub fn press(&mut self, side: Side, urgency: Urgency) {
        if std::mem::replace(&mut self.upper.pressed[side], urgency) < urgency {
            self.frame(side, |framer, framing| framer.settle(urgency, framing));
        }
    }
}

impl Receiver for Unwrapped<'_, '_> {
    fn recognised(&mut self) {
        self.upper.analyzer.recognise(self.analysis);
        self.greeted = true;
    }

    fn wrapping(&mut self, wrapping: &Wrapping) {
        self.greeted = false;
        self.upper.analyzer.wrapping(wrapping);
    }

    #[inline(always)]
    fn data(&mut self, side: Side, chunk: Chunk<'_>) {
        // Plain bytes are recognised by their CONNECT, even a broken one, so the stream starts with them.
        if std::mem::take(&mut self.greeted)
            && side == Side::Client
            && self.upper.framers[side].trust_start()
        {
            self.upper.analyzer.starts_here();
        }
        // What the peer has answered comes before the answer.
        if self.upper.framers[side.peer()].is_undecided()
            && self.upper.pressed[side.peer()] < Urgency::Paused
        {
            self.press(side.peer(), Urgency::Paused);
        }
        self.upper.pressed[side] = Urgency::Open;
        if chunk.ends_write && side == Side::Client {
            self.upper.analyzer.client_write_ends();
        }
        if let Some(tap) = &mut self.analysis.tap {
            tap.data(self.upper.analyzer.session().slot, side, &chunk);
        }
        self.frame(
            side,
            #[inline(always)]
            |framer, framing| framer.data(chunk, framing),
        );
    }

    fn gap(&mut self, side: Side, gap: Gap) {
        self.frame(side, |framer, framing| framer.gap(gap, framing));
        self.upper.analyzer.gap(side, gap, self.below(), self.analysis);
    }

    #[inline(always)]
    fn overhead(&mut self, side: Side, kind: Overhead, bytes: u32) {
        self.upper.analyzer.overhead(side, kind, bytes, self.link, self.analysis);
    }

    fn encrypted(&mut self, side: Side, record: EncryptedRecord) {
        self.upper.analyzer.encrypted(side, record, self.below(), self.analysis);
    }

    fn layer(&mut self, side: Side, part: LayerPart<'_>) {
        if let Some(tap) = &mut self.analysis.tap {
            tap.layer(self.upper.analyzer.session().slot, side, part);
        }
    }

    fn notice(&mut self, notice: Notice) {
        self.upper.analyzer.notice(notice, self.below(), self.analysis);
    }
}

/// Takes one framer's packets.
struct Packets<'a, 'b> {
    sender: Side,
    below: Below<'a>,
    analyzer: &'a mut Analyzer,
    analysis: &'a mut Analysis<'b>,
}

impl Packets<'_, '_> {
    #[inline(always)]
    fn tap<'e>(&mut self, examined: impl FnOnce() -> Option<Examined<'e>>) {
        if let Some(tap) = &mut self.analysis.tap
            && let Some(examined) = examined()
        {
            tap.examined(self.analyzer.session().slot, self.sender, examined);
        }
    }
}

impl Listener for Packets<'_, '_> {
    fn packet(&mut self, framed: &Framed<'_>) {
        self.tap(|| framed.examined());
        self.analyzer.packet(self.sender, framed, self.below, self.analysis);
    }

    fn diagnosis(&mut self, diagnosis: Diagnosis) {
        self.tap(|| diagnosis.examined());
        self.analyzer.diagnosis(self.sender, diagnosis, self.below, self.analysis);
    }

    fn skipped(&mut self, origin: Origin, bytes: usize) {
        self.analyzer.skipped(self.sender, origin, bytes, self.analysis);
    }
}
