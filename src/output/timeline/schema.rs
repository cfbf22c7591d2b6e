//! The fields of the timeline's rows. In JSON each kind has its own, and in CSV all share one set of columns.

use std::net::SocketAddr;

use super::queue::Label;
use crate::model::{Elapsed, Origin, Side, Time};
use crate::mqtt::{FieldName, Packet, PacketType};
use crate::output::rows::{CsvOnly, Data, IfSome, PacketDecoded, PacketRow, row};
use crate::sink::{InferredRecord, Sent, Session};

row! {
    /// What every row begins with.
    pub struct RowStart<'a> {
        kind: &'static str,
        session: u64,
        client_id: CsvOnly<Option<&'a [u8]>>,
        frame: Option<u64>,
        pub time: Time,
        sender: Option<&'static str>,
    }

    /// Whose row it is, in JSON.
    pub struct Client<'a> {
        /// Absent where CONNECT's own field follows.
        client_id: IfSome<Option<&'a [u8]>>,
        client: SocketAddr,
    }

    pub struct Opened {
        server: SocketAddr,
        transport: &'static str,
    }

    pub struct JsonPacket<'a> {
        packet: PacketRow<'a>,
        delay_ms: IfSome<Elapsed>,
        decoded: IfSome<PacketDecoded<'a>>,
        payload: IfSome<Data<'a>>,
        /// As much as was captured of a payload that is not whole.
        payload_start: IfSome<Data<'a>>,
    }

    /// A TLS record that no key opens.
    pub struct Record {
        likely: &'static str,
        inferred: bool,
        size_min: u32,
        size_max: u32,
        delay_ms: IfSome<Elapsed>,
    }

    /// A gap.
    pub struct Missing<'a> {
        pub bytes: Option<u32>,
        pub message: &'a [u8],
    }

    pub struct Skipped {
        pub bytes: usize,
    }

    pub struct Tcp<'a> {
        pub event: &'static str,
        pub message: &'a [u8],
    }

    pub struct Transport<'a> {
        pub message: &'a [u8],
    }

    pub struct Closed<'a> {
        pub end: &'static str,
        pub reason: &'a [u8],
    }

    pub struct CsvRow<'a> {
        pub start: RowStart<'a>,
        pub packet: IfSome<CsvPacket<'a>>,
        /// Everything else, in words.
        pub detail: &'a [u8],
    }

    pub struct CsvPacket<'a> {
        r#type: &'static str,
        size: usize,
        topic: Option<&'a [u8]>,
        qos: Option<u8>,
        packet_id: Option<u16>,
        retain: Option<bool>,
        delay_ms: Option<Elapsed>,
        payload_size: Option<usize>,
        payload: IfSome<Data<'a>>,
    }
}

impl<'a> RowStart<'a> {
    pub fn new(
        kind: &'static str,
        session: Label<'a>,
        frame: Option<u64>,
        time: Time,
        sender: Option<Side>,
    ) -> Self {
        let (client_id, sender) = (CsvOnly(session.client_id), sender.map(Side::name));
        Self { kind, session: session.number, client_id, frame, time, sender }
    }

    /// For something in a sender's stream.
    pub fn at(kind: &'static str, session: Label<'a>, origin: Origin, sender: Side) -> Self {
        Self::new(kind, session, Some(origin.frame), origin.time, Some(sender))
    }
}

impl<'a> Client<'a> {
    pub fn new(session: Label<'a>, packet: Option<&Packet<'_>>) -> Self {
        let has_own_id = packet.is_some_and(|packet| {
            packet.kind == PacketType::Connect && packet.field(FieldName::ClientId).is_some()
        });
        Self {
            client_id: IfSome((!has_own_id).then_some(session.client_id)),
            client: session.client,
        }
    }
}

impl Opened {
    pub fn new(session: &Session) -> Self {
        Self { server: session.server, transport: session.transport() }
    }
}

impl Record {
    pub fn new(record: &InferredRecord) -> Self {
        Self {
            likely: record.likely.name(),
            inferred: true,
            size_min: record.size.min,
            size_max: record.size.max,
            delay_ms: IfSome(record.answers.map(|answer| answer.delay)),
        }
    }
}

impl<'a> JsonPacket<'a> {
    pub fn new(sent: &Sent<'a>) -> Self {
        let packet = &sent.framed.packet;
        let payload = |is_wanted: bool| {
            IfSome((is_wanted && packet.payload_size.is_some()).then_some(Data(packet.payload)))
        };
        Self {
            packet: PacketRow::new(sent.framed, sent.topic),
            delay_ms: IfSome(sent.answers.map(|answer| answer.delay)),
            decoded: IfSome(sent.decoded().map(PacketDecoded::new)),
            payload: payload(packet.has_whole_payload()),
            payload_start: payload(!packet.has_whole_payload()),
        }
    }
}

impl<'a> CsvPacket<'a> {
    pub fn new(sent: &Sent<'a>) -> Self {
        let packet = &sent.framed.packet;
        let is_publish = packet.kind == PacketType::Publish;
        Self {
            r#type: packet.kind.name(),
            size: sent.framed.size,
            topic: sent.topic,
            qos: is_publish.then_some(packet.qos()),
            packet_id: packet.id,
            retain: is_publish.then_some(packet.retain()),
            delay_ms: sent.answers.map(|answer| answer.delay),
            payload_size: sent.framed.publish_sizes().payload,
            payload: IfSome(packet.has_whole_payload().then_some(Data(packet.payload))),
        }
    }
}
