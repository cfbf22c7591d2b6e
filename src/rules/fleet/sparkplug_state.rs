//! An edge node's births, deaths and sequence numbers, against Sparkplug 3.0.

use hashbrown::HashSet;

use super::memory::{A_DAY, remember};
use crate::connection::{Effect, PacketContext, Transition};
use crate::fleet::{ClientKey, ClientMap, Fleet};
use crate::limits::payload::DECLARED_NAMES;
use crate::model::Side;
use crate::mqtt::{FieldName, Health, PacketType, Value, quoted};
use crate::payload::sparkplug::{MessageType, Outline, Topic};
use crate::rules::context::Context;
use crate::rules::definition::{Check, Severity};
use crate::rules::detector::FleetRule;
use crate::rules::finding::Finding;

rule! {
    RULE {
        name: "sparkplug-state",
        summary: "An edge node breaks Sparkplug B's rules of state",
        meaning: "The will must be an NDEATH with the bdSeq of the NBIRTH. Seq must count up. A birth must come \
            before any data, and announce each alias. Otherwise a host asks for a rebirth, drops the data, or shows \
            a dead node as online. It is judged on the node's own connection, where the capture has that from its \
            start.",
        remedy: "Before each CONNECT, raise bdSeq and make the will anew. Then send NBIRTH with the same bdSeq, each \
            DBIRTH, and only then data. Take seq from one counter for the node and its devices.",
    }
    NO_DEATH: [],
    NO_BD_SEQ: [],
    OTHER_BD_SEQ: [],
    OLD_BD_SEQ: [],
    SEQ: [],
    BEFORE_BIRTH: [],
    UNKNOWN_ALIAS: [],
}

/// Each client's latest bdSeq, and how many connections in a row have had it.
#[derive(Default)]
pub struct SparkplugState(ClientMap<(u64, u32)>);

/// The edge node that a connection speaks for.
#[derive(Default)]
pub struct Node {
    group: Box<[u8]>,
    name: Box<[u8]>,
    has_will: bool,
    will_bd_seq: Option<u64>,
    /// The connection has no will and carries several nodes, so it only passes their messages on.
    is_relay: bool,
    has_had_birth: bool,
    is_born: bool,
    seq: Option<u64>,
    devices: HashSet<Box<[u8]>>,
    aliases: HashSet<u64>,
    /// A birth could not be read, or there are too many names to keep.
    lacks_names: bool,
}

impl FleetRule for SparkplugState {
    type State = Option<Box<Node>>;

    #[inline(always)]
    fn packet(
        &mut self,
        node: &mut Self::State,
        packet: &PacketContext<'_>,
        transition: &Transition,
        _: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        if (packet.kind(), packet.sender) == (PacketType::Publish, Side::Client) {
            match (packet.topic.map(Topic::parse), node) {
                (Some(Some(topic)), node) => self.publication(node, &topic, packet, cx),
                // Its topic is unknown, so it may have been anything.
                (None, Some(node)) => (node.seq, node.lacks_names) = (None, true),
                _ => {}
            }
        } else if matches!(transition.effect, Effect::Connect) && has_will(cx) {
            *node = Node::of_will(packet, cx);
        }
    }
}

fn has_will(cx: &Context<'_>) -> bool {
    cx.connection.handshake.connect.as_ref().is_some_and(|it| it.will_qos().is_some())
}

/// Raises a finding that names a statement of Sparkplug 3.0.
fn breach<'c>(
    check: &'static Check,
    packet: &PacketContext<'_>,
    message: impl Into<String>,
    statement: &str,
    cx: &'c mut Context<'_>,
) -> &'c mut Finding {
    cx.blame(check, packet, message)
        .fact("statement", statement)
        .detail(format!("That breaks {statement} of Sparkplug 3.0."))
}

impl SparkplugState {
    fn publication(
        &mut self,
        node: &mut Option<Box<Node>>,
        topic: &Topic<'_>,
        packet: &PacketContext<'_>,
        cx: &mut Context<'_>,
    ) {
        use MessageType::*;
        let handshake = &cx.connection.handshake;
        // A client with a will of another kind is a host or a bridge.
        let is_node = node.is_some()
            || (handshake.complete_connect().is_some() && !has_will(cx) && !handshake.is_bridge());
        if !is_node
            || !cx.evidence.has_all_packets_of(Side::Client)
            || topic.is_certificate
            || packet.packet.dup()
            || matches!(topic.kind, NodeCommand | DeviceCommand)
        {
            return;
        }
        let node = node.get_or_insert_with(|| Node::named_in(topic));
        let is_own = (&*node.group, &*node.name) == (topic.group, topic.node);
        node.is_relay |= !is_own && !node.has_will;
        if !is_own || node.is_relay {
            return;
        }
        let is_whole = packet.sound_topic().is_some()
            && packet.packet.has_whole_payload()
            && packet.framed.masked.is_empty();
        let outline = is_whole.then(|| Outline::read(packet.packet.payload)).flatten();
        let outline = outline.filter(|it| !it.is_compressed);
        match topic.kind {
            NodeBirth => self.birth(node, outline, packet, cx),
            NodeDeath => return node.death(outline, packet, cx),
            _ => node.judge_order(topic, packet, cx),
        }
        node.judge_seq(topic.kind, outline, packet, cx);
        node.take_names(topic, outline, packet, cx);
    }

    fn birth(
        &mut self,
        node: &mut Node,
        outline: Option<Outline<'_>>,
        packet: &PacketContext<'_>,
        cx: &mut Context<'_>,
    ) {
        let is_first = !std::mem::replace(&mut node.has_had_birth, true);
        (node.is_born, node.seq, node.lacks_names) = (true, None, false);
        node.devices.clear();
        node.aliases.clear();
        if is_first && !node.has_will {
            let message = "the node has no NDEATH as its will, so no host learns when it drops";
            breach(&NO_DEATH, packet, message, "tck-id-payloads-ndeath-will-message", cx);
        }
        match (outline.map(|it| it.bd_seq), node.will_bd_seq) {
            (Some(None), _) => {
                let message = "NBIRTH has no bdSeq, so no host can pair a death with it";
                breach(&NO_BD_SEQ, packet, message, "tck-id-payloads-nbirth-bdseq", cx)
                    .variant("birth");
            }
            (Some(Some(born)), Some(will)) if born != will => {
                let message = format!(
                    "NBIRTH has bdSeq {born} and the will has {will}, so a host ignores the node's death"
                );
                breach(&OTHER_BD_SEQ, packet, message, "tck-id-payloads-nbirth-bdseq-repeat", cx)
                    .fact("bd_seq", born)
                    .fact("will_bd_seq", will);
            }
            (_, Some(will)) if is_first && cx.session.own_id().is_some() => {
                self.judge_increment(will, packet, cx)
            }
            _ => {}
        }
    }

    fn judge_increment(&mut self, bd_seq: u64, packet: &PacketContext<'_>, cx: &mut Context<'_>) {
        let key = ClientKey::of(cx.session);
        let earlier = self.0.take(&key, cx.evidence.now).filter(|it| it.0 == bd_seq);
        let count = earlier.map_or(1, |it| it.1.saturating_add(1));
        if count > 1 {
            let message = format!(
                "bdSeq stays {bd_seq} after a reconnect, so a host may take the old death for a new one"
            );
            let finding =
                breach(&OLD_BD_SEQ, packet, message, "tck-id-topics-nbirth-bdseq-increment", cx);
            finding.fact("bd_seq", bd_seq).fact("connections", count);
            if bd_seq == 0 {
                finding.at_most(Severity::Note).detail("A node that has restarted begins at 0.");
            }
        }
        remember(&mut self.0, key, (bd_seq, count), A_DAY, cx);
    }
}

impl Node {
    fn named_in(topic: &Topic<'_>) -> Box<Self> {
        Box::new(Self { group: topic.group.into(), name: topic.node.into(), ..Self::default() })
    }

    fn of_will(connect: &PacketContext<'_>, cx: &mut Context<'_>) -> Option<Box<Self>> {
        let field = |name| connect.packet.field(name).and_then(Value::bytes);
        let topic = field(FieldName::WillTopic)?;
        let mut node =
            Self::named_in(&Topic::parse(topic).filter(|it| it.kind == MessageType::NodeDeath)?);
        node.has_will = true;
        let is_sound = connect.is_complete()
            && connect.packet.health == Health::Clean
            && connect.framed.login.is_some_and(|it| !it.malformed);
        let outline = Outline::read(field(FieldName::WillPayload)?);
        if is_sound && outline.is_none_or(|it| !it.is_compressed) {
            node.will_bd_seq = outline.and_then(|it| it.bd_seq);
            if node.will_bd_seq.is_none() {
                let message =
                    "the NDEATH in the will has no bdSeq, so a host ignores the node's death";
                breach(&NO_BD_SEQ, connect, message, "tck-id-payloads-ndeath-bdseq", cx)
                    .on_topic(topic);
            }
        }
        Some(node)
    }

    fn death(
        &mut self,
        outline: Option<Outline<'_>>,
        packet: &PacketContext<'_>,
        cx: &mut Context<'_>,
    ) {
        let was_born = std::mem::take(&mut self.is_born);
        let Some((outline, will)) = outline.zip(self.will_bd_seq) else { return };
        if was_born && outline.bd_seq != Some(will) {
            let message =
                format!("NDEATH lacks the bdSeq {will} of this connection, so a host ignores it");
            breach(&OTHER_BD_SEQ, packet, message, "tck-id-payloads-ndeath-bdseq", cx)
                .variant("death")
                .fact("bd_seq", outline.bd_seq)
                .fact("will_bd_seq", will);
        }
    }

    fn judge_order(&self, topic: &Topic<'_>, packet: &PacketContext<'_>, cx: &mut Context<'_>) {
        let is_unborn = |device: &&[u8]| {
            topic.kind == MessageType::DeviceData && !self.devices.contains(*device)
        };
        let (whose, birth) = match topic.device {
            _ if self.lacks_names => return,
            _ if !self.is_born => (topic.node, "NBIRTH"),
            Some(device) if is_unborn(&device) => (device, "DBIRTH"),
            _ => return,
        };
        let (kind, statement) = match topic.kind {
            MessageType::NodeData => ("NDATA", "tck-id-payloads-ndata-order"),
            MessageType::DeviceData => ("DDATA", "tck-id-payloads-ddata-order"),
            MessageType::DeviceBirth => ("DBIRTH", "tck-id-payloads-dbirth-order"),
            _ => return,
        };
        let message = format!("{kind} comes before the {birth} of {}", quoted(whose));
        breach(&BEFORE_BIRTH, packet, message, statement, cx).variant(birth);
    }

    fn judge_seq(
        &mut self,
        kind: MessageType,
        outline: Option<Outline<'_>>,
        packet: &PacketContext<'_>,
        cx: &mut Context<'_>,
    ) {
        let due = self.seq.filter(|_| self.is_born).map(|seq| (seq % 256 + 1) % 256);
        self.seq = outline.and_then(|it| it.seq);
        let (variant, message) = match (self.seq, due) {
            _ if outline.is_none() => return,
            (None, _) => ("absent", "the message has no seq".to_owned()),
            (Some(seq @ 256..), _) => {
                ("range", format!("seq is {seq}, and must wrap from 255 to 0"))
            }
            (Some(seq), Some(due)) if seq != due => {
                ("", format!("seq is {seq} where {due} is due, so a host asks for a rebirth"))
            }
            _ => return,
        };
        let statement = match kind {
            MessageType::NodeBirth => "tck-id-payloads-nbirth-seq",
            MessageType::DeviceBirth => "tck-id-payloads-dbirth-seq-inc",
            MessageType::DeviceData => "tck-id-payloads-ddata-seq-inc",
            MessageType::DeviceDeath => "tck-id-payloads-ddeath-seq-inc",
            _ => "tck-id-payloads-ndata-seq-inc",
        };
        breach(&SEQ, packet, message, statement, cx)
            .variant(variant)
            .fact("seq", self.seq)
            .fact("expected_seq", due);
    }

    /// Learns the device and the aliases that a birth declares, and checks those of data against them.
    fn take_names(
        &mut self,
        topic: &Topic<'_>,
        outline: Option<Outline<'_>>,
        packet: &PacketContext<'_>,
        cx: &mut Context<'_>,
    ) {
        let mut aliases = outline.iter().flat_map(Outline::aliases);
        if topic.kind.is_birth() {
            self.lacks_names |=
                outline.is_none() || self.aliases.len() + self.devices.len() >= DECLARED_NAMES;
            if !self.lacks_names {
                self.devices.extend(topic.device.map(Box::from));
                self.aliases.extend(aliases.map(|(alias, _)| alias));
            }
        } else if let (MessageType::DeviceDeath, Some(device)) = (topic.kind, topic.device) {
            self.devices.remove(device);
        } else if self.is_born
            && !self.lacks_names
            && topic.device.is_none_or(|device| self.devices.contains(device))
            && let Some((alias, _)) =
                aliases.find(|(alias, name)| name.is_none() && !self.aliases.contains(alias))
        {
            let message = format!("a metric has the alias {alias}, which no birth has declared");
            breach(&UNKNOWN_ALIAS, packet, message, "tck-id-payloads-alias-birth-requirement", cx)
                .fact("alias", alias);
        }
    }
}
