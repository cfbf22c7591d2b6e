//! The MQTT state of one connection, moved on packet by packet.

mod control;
mod publishing;
mod subscribing;
mod tolerance;

use super::aliases::{self, Aliases};
use super::flows::Flows;
use super::handshake::Handshake;
use super::liveness::Liveness;
use super::poison::{LatestMessage, Suspect};
use super::reporter::{Offence, Reporter};
use super::resends::Resends;
use super::subscriptions::Subscriptions;
use super::turn::Turn;
use super::{Answer, Scene, Sent};
use crate::model::{BySide, Side};
use crate::mqtt::PacketType::*;
use crate::mqtt::{Framed, Health};

#[derive(Default)]
pub struct Dialogue {
    pub liveness: Liveness,
    pub flows: BySide<Flows>,
    pub latest_message: Option<LatestMessage>,
    pub handshake: Handshake,
    pub aliases: BySide<Option<Box<Aliases>>>,
    pub subscriptions: Option<Box<Subscriptions>>,
    /// The session whose client id this one asked for.
    pub evicts: Option<u64>,
    /// Other connections that ask for its client id are told of it.
    pub holds_id: bool,
    pub suspect: Option<Box<Suspect>>,
    resends: Option<Box<Resends>>,
    /// The identifier of the latest faulty packet, which tells its answer from those of its neighbours.
    faulty_id: Option<u16>,
    /// How many missing deliveries have been reported.
    pub undelivered: u8,
}

/// How much of a conversation the capture holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// Something that this side sent is missing or misread.
    pub lossy: BySide<bool>,
    /// Each side's stream was read from its first byte.
    pub from_start: bool,
}

impl Coverage {
    pub fn is_unbroken(self) -> bool {
        self.lossy == BySide([false; 2])
    }

    /// Whether the client has made a mistake that leaves the broker waiting for bytes, which explains a silence.
    pub fn is_muddled_by_client(self, offence: Option<&Offence>) -> bool {
        self.lossy[Side::Client] && offence.is_some_and(|it| it.sender == Side::Client)
    }
}

impl Dialogue {
    /// Takes a packet. `peer_undecided` says that the peer's framer holds bytes that may be packets.
    #[inline]
    pub fn packet(
        &mut self,
        sender: Side,
        framed: &Framed<'_>,
        coverage: Coverage,
        peer_undecided: bool,
        reporter: &mut Reporter,
        scene: &mut Scene<'_>,
    ) {
        let packet = &framed.packet;
        let mut aliases_full = false;
        if let (Some(alias), Some(topic @ [_, ..])) = (packet.alias, packet.topic) {
            aliases_full = self.define_alias(sender, alias, topic, &reporter.session, scene);
        }
        // Taken out so that the topic can be borrowed while the rest changes.
        let aliases = if packet.alias.is_some() { self.aliases[sender].take() } else { None };
        let unbroken = coverage.is_unbroken() && !peer_undecided && scene.link.is_two_way();
        let mut turn = Turn {
            sender,
            packet,
            origin: framed.origin,
            topic: aliases::topic_of(packet, aliases.as_deref()),
            unbroken,
            whole: unbroken && coverage.from_start,
            intact: !framed.partial && !framed.repaired,
            findings: Vec::new(),
        };
        let own_stream_whole = coverage.from_start && !coverage.lossy[sender];
        self.handshake.check_order(&mut turn, own_stream_whole);
        if packet.alias.is_some_and(|alias| alias > 0) {
            let knows_all = own_stream_whole && aliases.as_ref().is_none_or(|it| !it.incomplete);
            if aliases_full {
                turn.limit_reached(
                    "there are too many topic aliases to keep, so some topics are unknown",
                );
            } else if knows_all && turn.topic.is_none() {
                publishing::undefined_alias(&mut turn, &reporter.session, scene);
            }
        }
        if packet.health > Health::Doubtful {
            self.faulty_id = packet.id;
        }
        let allowed = packet.kind.only_sender(packet.version) != Some(sender.peer());
        let answers = if allowed { self.advance(&mut turn, framed, reporter, scene) } else { None };
        let period = self.agreed_period(&reporter.session);
        self.liveness.packet(&mut turn, framed, period, coverage, scene);

        let sent = Sent { sender, framed, topic: turn.topic, answers };
        if reporter.holds_findings() {
            reporter.tell_findings(Some(&sent), scene.link, scene.sink);
        }
        reporter.tell_packet(&sent, scene.sink);
        if let Some(answer) = answers.filter(|_| reporter.offence().is_some()) {
            tolerance::judge_answer(&mut turn, answer, self.faulty_id, reporter);
        }
        if !turn.findings.is_empty() {
            turn.findings.into_iter().for_each(|finding| reporter.raise(finding));
            reporter.tell_unless_awaiting(scene.link, scene.sink);
        }
        if aliases.is_some() {
            self.aliases[sender] = aliases;
        }
    }

    #[inline]
    fn advance(
        &mut self,
        turn: &mut Turn<'_>,
        framed: &Framed<'_>,
        reporter: &mut Reporter,
        scene: &mut Scene<'_>,
    ) -> Option<Answer> {
        let (sender, id) = (turn.sender, turn.packet.id.filter(|&id| id != 0));
        let (mut answer, mut in_flight) = (None, None);
        match (turn.kind(), id) {
            (Publish, _) => in_flight = self.publish(turn, id, framed, reporter, scene),
            (kind @ (Puback | Pubrec | Pubrel | Pubcomp), Some(id)) => {
                let publisher = if kind == Pubrel { sender } else { sender.peer() };
                answer = self.flows[publisher].acknowledge(turn, id, &self.handshake);
            }
            (Pingreq, _) => self.liveness.ping(turn.origin),
            (Pingresp, _) => answer = self.liveness.pong(turn),
            _ => answer = self.manage(turn, id, reporter, scene),
        }
        if let Some((terms, announced)) = self.handshake.terms_binding(sender) {
            terms.enforce(turn, announced, in_flight);
        }
        answer
    }

    /// Takes the packets that come only a few times in a connection.
    #[inline(never)]
    fn manage(
        &mut self,
        turn: &mut Turn<'_>,
        id: Option<u16>,
        reporter: &mut Reporter,
        scene: &mut Scene<'_>,
    ) -> Option<Answer> {
        let session = &mut reporter.session;
        match (turn.kind(), id) {
            (Connect, _) if self.handshake.request.is_none() => self.connect(turn, session, scene),
            (Connack, _) if self.handshake.response.is_none() => {
                return self.connack(turn, session, scene);
            }
            (Auth, _) => self.handshake.auth(turn),
            (Disconnect, _) => self.disconnect(turn, reporter),
            (Subscribe | Unsubscribe, Some(id)) => self.ask_subscriptions(turn, id, session, scene),
            (Suback | Unsuback, Some(id)) => {
                return self.settle_subscriptions(turn, id, session, scene);
            }
            _ => {}
        }
        None
    }

    /// The heap in use, where a peer can make it large.
    #[inline]
    pub fn held_bytes(&self) -> usize {
        let aliases: usize =
            self.aliases.0.iter().flatten().map(|aliases| aliases.held_bytes()).sum();
        aliases
            + self.flows.0.iter().map(Flows::held_bytes).sum::<usize>()
            + self.subscriptions.as_ref().map_or(0, |it| it.held_bytes())
    }
}
