//! What the encrypted records of one connection have shown so far.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::record::{InferredRecord, Likely};
use super::tail::{BARE, Entry, Tail, Waiting};
use crate::connection::evidence::Evidence;
use crate::connection::exchanges::{Answer, Exchange};
use crate::connection::session::Session;
use crate::model::{
    BySide, Elapsed, EncryptedRecord, Goodbye, Handshake, Link, Moment, Origin, RecordKind, Side,
    SizeRange, TcpEvent, Time,
};
use crate::mqtt::PacketType;

/// PUBACK and its kin, with a reason code and a property length in MQTT 5, and SUBACK for a few filters.
const ACKNOWLEDGEMENT: RangeInclusive<u32> = 4..=7;
/// DISCONNECT of MQTT 5, with a reason code and a property length.
pub const LONGEST_DISCONNECT: u32 = 4;
/// The least that the mandatory headers of a WebSocket upgrade, and of its answer, take.
const SHORTEST_UPGRADE: u32 = 120;
/// The header of a short WebSocket frame. Only the client's has a mask.
const FRAME_HEADER: BySide<u32> = BySide([6, 2]);
const SECURE_WEBSOCKET_PORT: u16 = 8084;
/// No keep-alive is shorter, and no acknowledgement of a healthy peer comes later.
const SHORTEST_KEEP_ALIVE: Elapsed = Elapsed::seconds(1);
/// One and a half times the shortest keep-alive in common use, less the second that brokers round off.
const SHORTEST_TIMEOUT: Elapsed = Elapsed::seconds(5);

/// What the client sends next.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    /// No record has come.
    #[default]
    Fresh,
    Upgrade,
    /// Its upgrade is out, and CONNECT follows the answer.
    Upgrading,
    Connect,
    Anything,
}

#[derive(Default)]
pub struct Inference {
    tail: Tail,
    /// What TCP did while records were held. It is told after them, so that frames stay in order.
    pub tcp_events: VecDeque<(Side, Moment, TcpEvent)>,
    stage: Stage,
    in_websocket: bool,
    /// It was joined late, so only its port speaks for WebSocket.
    is_guess: bool,
    pub connect: Option<InferredRecord>,
    pub connack: Option<Origin>,
    pub disconnect: Option<Origin>,
    /// Each side's first alert.
    pub alerts: BySide<Option<Origin>>,
    /// The server has sent a session ticket, so it has accepted the client's certificate.
    pub has_ticket: bool,
    /// The client has sent an acknowledgement, which may have been PUBREL.
    pub has_acknowledged: bool,
    /// Each side's latest record that is no part of TLS itself.
    pub latest: BySide<Option<InferredRecord>>,
    /// The longest time between two such records of the client.
    longest_silence: Elapsed,
    /// The PINGREQ that awaits an answer, and its size.
    ping: Option<(Origin, SizeRange)>,
    latest_answered_ping: Option<Time>,
    /// Each side's messages since the peer's latest acknowledgement: the first, and how many.
    unacknowledged: BySide<Option<(Origin, u32)>>,
    /// The client has acknowledged where no message awaited it, so it sends PUBREL.
    uses_qos_2: bool,
    /// It has sent a message since its latest acknowledgement.
    may_release: bool,
}

impl Inference {
    /// Takes a record. [`next`](Self::next) gives it back, now or once its meaning is clear.
    pub fn push(
        &mut self,
        sender: Side,
        mut record: EncryptedRecord,
        session: &Session,
        link: &Link,
    ) {
        if self.stage == Stage::Fresh {
            let tls = session.tls();
            let names_http =
                tls.and_then(|it| it.alpn.as_ref()).is_some_and(|it| it.starts_with("http"));
            self.in_websocket = names_http || session.server.port() == SECURE_WEBSOCKET_PORT;
            self.stage = match tls.is_some_and(|it| it.handshake != Handshake::Unseen) {
                true if self.in_websocket => Stage::Upgrade,
                true => Stage::Connect,
                false => Stage::Anything,
            };
            self.is_guess = self.stage == Stage::Anything;
        }
        if self.in_websocket && matches!(record.kind, RecordKind::Data | RecordKind::DataOrAlert) {
            record = match self.is_guess {
                true => with_or_without_frame_header(sender, record),
                false => without_frame_header(sender, record),
            };
        }
        let may_disconnect = sender == Side::Client
            && self.unacknowledged[Side::Server].is_none()
            && !(self.uses_qos_2 && self.may_release);
        let is_short = match record.kind {
            RecordKind::Alert => true,
            RecordKind::Data | RecordKind::DataOrAlert => {
                record.size.min <= if may_disconnect { LONGEST_DISCONNECT } else { BARE }
            }
            _ => false,
        };
        // Padding can make CONNECT and CONNACK look short.
        let is_greeting = record.kind != RecordKind::Alert
            && record.size.max >= *ACKNOWLEDGEMENT.start()
            && (self.stage != Stage::Anything
                || (sender == Side::Server && self.connect.is_some() && self.connack.is_none()));
        let entry = Entry { sender, record, is_short: is_short && !is_greeting, shown: None };
        self.tail.push(entry, link.hangup, self.waiting());
    }

    pub fn prefetch_records(&self) {
        self.tail.prefetch();
    }

    /// When [`settle`](Self::settle) is due.
    pub fn deadline(&self) -> Option<Time> {
        self.tail.deadline()
    }

    /// Stops waiting for what follows the latest records.
    pub fn settle(&mut self, link: &Link) {
        self.tail.settle(link.hangup, self.waiting());
    }

    /// The next record whose meaning is clear. The state moves on past it.
    pub fn next(&mut self, session: &mut Session) -> Option<InferredRecord> {
        let entry = self.tail.pop()?;
        let Entry { sender, record: EncryptedRecord { size, origin, .. }, .. } = entry;
        let mut record =
            InferredRecord { sender, likely: self.label(&entry), size, origin, answers: None };
        record.answers = self.advance(&record, session);
        Some(record)
    }

    /// The CONNECT or PINGREQ that the broker has not answered.
    pub fn awaited(&self) -> Option<Origin> {
        let connect = self.connect.filter(|_| self.connack.is_none()).map(|it| it.origin);
        connect.or(self.unanswered_ping())
    }

    /// The client's messages since the broker's latest acknowledgement: the first, and how many.
    pub fn unacknowledged_messages(&self) -> Option<(Origin, u32)> {
        self.unacknowledged[Side::Client]
    }

    pub fn may_await_pingresp(&self) -> bool {
        self.ping.is_some() || self.tail.may_hold_ping()
    }

    /// The earliest record that awaits PINGRESP, unless padding may have disguised a short message as it.
    pub fn unanswered_ping(&self) -> Option<Origin> {
        self.ping
            .filter(|(_, size)| {
                size.max < *ACKNOWLEDGEMENT.start() || self.latest_answered_ping.is_some()
            })
            .map(|it| it.0)
    }

    /// Where the broker ended the connection, by an alert or by hanging up, unless the client had done so before.
    pub fn dropped_at(&self, link: &Link) -> Option<Origin> {
        let hangup = link.hangup?;
        let BySide([client_alert, server_alert]) = self.alerts;
        let dropped = server_alert.or((hangup.by == Side::Server).then_some(hangup.origin))?;
        // A FIN takes a sequence number of its own.
        let sent = hangup.origin.sent + u32::from(hangup.how == Goodbye::Fin);
        let client_hangup = (hangup.by == Side::Client).then_some(Origin { sent, ..hangup.origin });
        let goodbyes = [client_alert, self.disconnect, client_hangup];
        goodbyes
            .iter()
            .flatten()
            .all(|goodbye| !dropped.had_heard(goodbye) || dropped.frame < goodbye.frame)
            .then_some(dropped)
    }

    /// The client's last record and the silence after it, if that is probably why the broker ended the connection.
    pub fn fatal_silence(
        &self,
        session: &Session,
        evidence: &Evidence<'_>,
    ) -> Option<(Origin, Elapsed)> {
        let dropped = self.dropped_at(evidence.link)?;
        let spoke =
            self.latest[Side::Client].map(|it| it.origin).filter(|it| it.sent == dropped.heard)?;
        let silence = evidence.elapsed(spoke.time, dropped.time);
        let is_too_long = match session.ping_period {
            Some(period) => silence >= period.percent(125),
            // A broker that crashes sends no alert.
            None => {
                self.alerts[Side::Server].is_some()
                    && silence >= SHORTEST_TIMEOUT.max(self.longest_silence)
            }
        };
        let is_owed_nothing = self.awaited().is_none();
        (is_too_long && is_owed_nothing).then_some((spoke, silence))
    }

    fn waiting(&self) -> Waiting {
        Waiting { for_pingresp: self.ping.is_some(), since: self.awaited().map(|it| it.time) }
    }

    fn label(&mut self, entry: &Entry) -> Likely {
        let Entry { sender, record: EncryptedRecord { kind, size, origin, .. }, shown, .. } =
            *entry;
        match (kind, shown) {
            (RecordKind::Handshake, _) => return Likely::Handshake,
            (RecordKind::Ticket, _) => return Likely::Ticket,
            (RecordKind::Alert, _) => return Likely::Alert,
            (RecordKind::Unknown, _) => return Likely::Unknown,
            // No DISCONNECT comes before CONNECT.
            (RecordKind::DataOrAlert, Some(Likely::Disconnect))
                if self.stage != Stage::Anything =>
            {
                return Likely::Alert;
            }
            (_, Some(likely)) => return likely,
            _ if size.max == 0 => return Likely::WebSocket,
            _ => {}
        }
        if let Some(likely) = self.label_opening(sender, size, origin) {
            return likely;
        }
        let follows_peer = self.latest[sender.peer()].is_some_and(|it| {
            matches!(it.likely, Likely::Message | Likely::Acknowledgement)
                && origin.time - it.origin.time < SHORTEST_KEEP_ALIVE
        });
        let may_acknowledge =
            size.min <= *ACKNOWLEDGEMENT.end() && size.max >= *ACKNOWLEDGEMENT.start();
        let is_awaited = self.unacknowledged[sender.peer()].is_some();
        match sender {
            Side::Client if size.allows(BARE) && !(may_acknowledge && follows_peer) => {
                Likely::Pingreq
            }
            Side::Server if size.allows(BARE) && (self.ping.is_some() || !may_acknowledge) => {
                Likely::Pingresp
            }
            _ if may_acknowledge
                && (is_awaited || follows_peer || size.max <= *ACKNOWLEDGEMENT.end()) =>
            {
                Likely::Acknowledgement
            }
            _ if size.max < *ACKNOWLEDGEMENT.start() => Likely::PacketStart,
            _ => Likely::Message,
        }
    }

    /// The records up to CONNACK are known by their place.
    fn label_opening(&mut self, sender: Side, size: SizeRange, origin: Origin) -> Option<Likely> {
        let asked = self.latest[Side::Client];
        let (stage, likely) = match (sender, self.stage) {
            (Side::Client, Stage::Upgrade) => (Stage::Upgrading, Likely::WebSocket),
            (Side::Client, Stage::Upgrading)
                if asked.is_some_and(|it| it.origin.heard == origin.heard) =>
            {
                (Stage::Upgrading, Likely::WebSocket)
            }
            (Side::Client, Stage::Upgrading | Stage::Connect) => (Stage::Anything, Likely::Connect),
            (Side::Server, Stage::Upgrading) => (Stage::Upgrading, Likely::WebSocket),
            (Side::Server, _) if self.connack.is_none() => {
                // No CONNACK is this long, so what was taken for CONNECT was an upgrade.
                if !self.in_websocket && size.min.min(self.connect?.size.min) >= SHORTEST_UPGRADE {
                    (self.in_websocket, self.connect) = (true, None);
                    (Stage::Connect, Likely::WebSocket)
                } else {
                    (self.stage, self.connect.map(|_| Likely::Connack)?)
                }
            }
            _ => return None,
        };
        self.stage = stage;
        Some(likely)
    }

    fn advance(&mut self, record: &InferredRecord, session: &mut Session) -> Option<Answer> {
        let InferredRecord { sender, likely, origin, .. } = *record;
        match likely {
            Likely::Handshake => return None,
            Likely::Ticket => self.has_ticket = true,
            Likely::Alert => _ = self.alerts[sender].get_or_insert(origin),
            _ => self.replace_latest(record),
        }
        let answer = |request, exchange, asked: Origin| {
            let delay = origin.time - asked.time;
            origin.had_heard(&asked).then_some(Answer {
                request,
                delay,
                completes: Some((exchange, delay)),
                shares: None,
            })
        };
        match likely {
            Likely::Connect => {
                // Where the clocks of the two directions differ, its answer may have come already.
                let answer = self.latest[Side::Server].map(|it| it.origin);
                self.connack = self.connack.or(answer.filter(|it| it.had_heard(&origin)));
                self.connect = Some(*record);
            }
            Likely::Connack => {
                self.connack = Some(origin);
                return answer(PacketType::Connect, Exchange::Connect, self.connect?.origin);
            }
            Likely::Disconnect => self.disconnect = Some(origin),
            // Where the clocks of the two directions differ, its answer may have come already.
            Likely::Pingreq
                if self.latest[Side::Server].is_none_or(|it| !it.origin.had_heard(&origin)) =>
            {
                self.ping = Some((self.unanswered_ping().unwrap_or(origin), record.size));
            }
            Likely::Pingresp => {
                let (ping, _) = self.ping.take()?;
                self.learn_ping_period(ping.time, session);
                return answer(PacketType::Pingreq, Exchange::Ping, ping);
            }
            Likely::Message => {
                self.unacknowledged[sender].get_or_insert((origin, 0)).1 += 1;
                self.may_release |= sender == Side::Client;
            }
            Likely::Acknowledgement => {
                self.has_acknowledged |= sender == Side::Client;
                if sender == Side::Client && self.unacknowledged[Side::Server].is_none() {
                    (self.uses_qos_2, self.may_release) = (true, false);
                }
                let Some((first, count)) = self.unacknowledged[sender.peer()].take() else {
                    self.await_pubcomp(sender, origin);
                    return None;
                };
                let is_certain = sender == Side::Server && count == 1;
                return answer(PacketType::Publish, Exchange::Qos1, first).filter(|_| is_certain);
            }
            Likely::Unknown => self.lose_track(sender),
            _ => {}
        }
        None
    }

    /// The broker's answer to an acknowledgement is PUBREL, so the client's next one is no DISCONNECT.
    fn await_pubcomp(&mut self, sender: Side, origin: Origin) {
        if sender == Side::Server
            && !self.uses_qos_2
            && self.latest[Side::Client].is_some_and(|it| it.likely == Likely::Acknowledgement)
        {
            self.unacknowledged[Side::Server].get_or_insert((origin, 1));
        }
    }

    fn replace_latest(&mut self, record: &InferredRecord) {
        let Some(before) =
            self.latest[record.sender].replace(*record).filter(|_| record.sender == Side::Client)
        else {
            return;
        };
        self.longest_silence = self.longest_silence.max(record.origin.time - before.origin.time);
    }

    /// Other traffic puts a ping off, so the shortest time between two is the period.
    fn learn_ping_period(&mut self, ping: Time, session: &mut Session) {
        if let Some(interval) = self.latest_answered_ping.replace(ping).map(|before| ping - before)
            && interval >= SHORTEST_KEEP_ALIVE
        {
            session.ping_period = Some(session.ping_period.map_or(interval, |it| it.min(interval)));
        }
    }

    /// Records of `side` went by unseen, and any answer may have been among them.
    fn lose_track(&mut self, side: Side) {
        (self.stage, self.ping) = (Stage::Anything, None);
        self.unacknowledged = BySide::default();
        if side == Side::Server && self.connack.is_none() {
            self.connect = None;
        }
    }
}

/// A TLS 1.3 record too short for a frame is an alert.
fn without_frame_header(sender: Side, record: EncryptedRecord) -> EncryptedRecord {
    let (header, SizeRange { min, max }) = (FRAME_HEADER[sender], record.size);
    if record.kind == RecordKind::DataOrAlert && max < header + BARE {
        return EncryptedRecord { kind: RecordKind::Alert, ..record };
    }
    let size = SizeRange { min: min.saturating_sub(header), max: max.saturating_sub(header) };
    EncryptedRecord { size, ..record }
}

fn with_or_without_frame_header(sender: Side, record: EncryptedRecord) -> EncryptedRecord {
    let (header, SizeRange { min, max }) = (FRAME_HEADER[sender], record.size);
    let min = if max < header + BARE { min } else { min.saturating_sub(header).max(BARE) };
    EncryptedRecord { size: SizeRange { min, max }, ..record }
}
