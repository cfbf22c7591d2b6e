//! Joins the stages of one connection: TCP's bytes go through the transport and the framers to the conversation.

use crate::model::{BySide, Chunk, Gap, Link, Notice, Origin, Overhead, Side, Time, Wrapping};
use crate::mqtt::{Diagnosis, Framed, Framer, Framing, Listener, Reading, Settings, Urgency};
use crate::session::{Conversation, Fleet, Scene, Sink};
use crate::tcp::Consumer;
use crate::transport::{Context, Receiver, Transport};

/// What all connections share.
pub struct Shared<'s> {
    pub context: Context,
    pub around: Around<'s>,
}

/// The same, from the framers up.
pub struct Around<'s> {
    pub settings: Settings,
    pub fleet: Fleet,
    pub sink: &'s mut dyn Sink,
    pub now: Time,
    pub watched_since: Time,
    pub live: bool,
}

impl Around<'_> {
    #[inline]
    pub fn scene<'a>(&'a mut self, link: &'a Link) -> Scene<'a> {
        Scene {
            link,
            fleet: &mut self.fleet,
            sink: self.sink,
            now: self.now,
            watched_since: self.watched_since,
            live: self.live,
        }
    }
}

/// The stages above the transport.
pub struct Upper {
    pub framers: BySide<Framer>,
    /// How hard each framer has been pressed since its last byte.
    pub pressed: BySide<Urgency>,
    pub reading: Reading,
    pub conversation: Conversation,
}

/// Takes TCP's bytes.
pub struct FromTcp<'a, 's> {
    pub transport: &'a mut Transport,
    pub upper: &'a mut Upper,
    pub shared: &'a mut Shared<'s>,
}

impl<'s> FromTcp<'_, 's> {
    /// Lends the transport, with somewhere for it to put what it unwraps.
    #[inline]
    pub fn through(
        &mut self,
        link: &Link,
        act: impl FnOnce(&mut Transport, &mut Context, &mut Unwrapped<'_>),
    ) {
        let Shared { context, around } = &mut *self.shared;
        let settings = around.settings;
        act(
            self.transport,
            context,
            &mut Unwrapped {
                upper: self.upper,
                settings,
                scene: around.scene(link),
                greeted: false,
            },
        );
    }
}

impl Consumer for FromTcp<'_, '_> {
    #[inline]
    fn data(&mut self, side: Side, chunk: Chunk<'_>, link: &Link) {
        self.through(link, |transport, context, out| transport.data(side, chunk, context, out));
    }

    fn gap(&mut self, side: Side, gap: Gap, link: &Link) {
        self.through(link, |transport, context, out| transport.gap(side, gap, context, out));
    }

    fn unseen(&mut self, side: Side, link: &Link) {
        self.upper.conversation.lose_track(side, &mut self.shared.around.scene(link));
    }
}

/// Takes what the transport unwraps.
pub struct Unwrapped<'a> {
    pub upper: &'a mut Upper,
    settings: Settings,
    pub scene: Scene<'a>,
    /// The transport has just recognised MQTT, and has named no layer around it.
    greeted: bool,
}

impl Unwrapped<'_> {
    /// Lends the framer of `sender`, with somewhere for it to put its packets.
    #[inline]
    pub fn frame(&mut self, sender: Side, act: impl FnOnce(&mut Framer, &mut Framing<'_>)) {
        let Upper { framers, reading, conversation, .. } = &mut *self.upper;
        let peer_undecided = framers[sender.peer()].waiting_since().is_some();
        let listener =
            &mut Packets { sender, peer_undecided, conversation, scene: &mut self.scene };
        act(
            &mut framers[sender],
            &mut Framing { settings: self.settings, reading, sender: Some(sender), listener },
        );
    }

    /// Has the framer of `side` decide about what it holds.
    pub fn press(&mut self, side: Side, urgency: Urgency) {
        if std::mem::replace(&mut self.upper.pressed[side], urgency) < urgency {
            self.frame(side, |framer, framing| framer.settle(urgency, framing));
        }
    }
}

impl Receiver for Unwrapped<'_> {
    fn recognised(&mut self) {
        self.upper.conversation.recognise(&mut self.scene);
        self.greeted = true;
    }

    fn wrapping(&mut self, wrapping: &Wrapping) {
        self.greeted = false;
        self.upper.conversation.wrapping(wrapping);
    }

    #[inline]
    fn data(&mut self, side: Side, chunk: Chunk<'_>) {
        // Plain bytes are recognised by their CONNECT, even a broken one, so the stream starts with them.
        if std::mem::take(&mut self.greeted)
            && side == Side::Client
            && self.upper.framers[side].trust_start()
        {
            self.upper.conversation.starts_here();
        }
        // What the peer has answered comes before the answer.
        if self.upper.framers[side.peer()].is_undecided()
            && self.upper.pressed[side.peer()] < Urgency::Paused
        {
            self.press(side.peer(), Urgency::Paused);
        }
        self.upper.pressed[side] = Urgency::Open;
        self.frame(side, |framer, framing| framer.data(chunk, framing));
    }

    fn gap(&mut self, side: Side, gap: Gap) {
        self.frame(side, |framer, framing| framer.gap(gap, framing));
        self.upper.conversation.gap(side, gap, &mut self.scene);
    }

    #[inline]
    fn overhead(&mut self, side: Side, kind: Overhead, bytes: u32) {
        self.upper.conversation.overhead(side, kind, bytes, &mut self.scene);
    }

    fn notice(&mut self, notice: Notice) {
        self.upper.conversation.notice(notice, &mut self.scene);
    }
}

/// Takes one framer's packets.
struct Packets<'a, 'b> {
    sender: Side,
    peer_undecided: bool,
    conversation: &'a mut Conversation,
    scene: &'a mut Scene<'b>,
}

impl Listener for Packets<'_, '_> {
    fn packet(&mut self, framed: &Framed<'_>) {
        self.conversation.packet(self.sender, framed, self.peer_undecided, self.scene);
    }

    fn diagnosis(&mut self, diagnosis: Diagnosis) {
        self.conversation.diagnosis(self.sender, diagnosis, self.scene);
    }

    fn skipped(&mut self, origin: Origin, bytes: usize) {
        self.conversation.skipped(self.sender, origin, bytes, self.scene);
    }
}
