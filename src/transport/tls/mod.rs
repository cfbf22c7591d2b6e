//! TLS 1.2 and 1.3, opened with the secrets of a key log, or else judged by the sizes of its records.

mod alert;
mod certificates;
mod cipher;
mod classifier;
mod decoder;
mod decryptor;
mod failures;
mod flights;
mod handshake;
mod negotiation;
mod records;
mod schedule;
mod sizes;
mod suites;

use super::context::Context;
use super::held::{Event, Held};
use super::keylog::Random;
use super::outlet::Outlet;
use super::stream::{Inner, Stream};
use crate::limits::transport::{KEY_WAIT, KEY_WAIT_BYTES};
use crate::model::{BySide, LayerPart, Origin, Side, Time};
use decoder::Decoder;
use handshake::Message;
use records::{Header, Record, Records};

/// Whether a segment that begins a ClientHello leaves any chance of finding MQTT.
pub fn hello_is_promising(segment: &[u8], context: &Context) -> bool {
    match Record::first(segment, Origin::default()).and_then(|record| Message::parse(record.body()))
    {
        Some(Message::ClientHello(hello)) => {
            hello.extensions.names_mqtt() || hello.may_be_readable(context)
        }
        _ => true,
    }
}

/// Whether a segment begins with a record's header.
pub fn begins_record(segment: &[u8]) -> bool {
    Header::parse(segment).is_some()
}

/// Whether a record begins in a segment, and ends where the segment or another record does.
pub fn holds_record(segment: &[u8]) -> bool {
    let record_at =
        |at: usize| Some(at + Record::first(&segment[at..], Origin::default())?.bytes.len());
    let end = records::find_record(segment).and_then(record_at);
    end.is_some_and(|end| end == segment.len() || begins_record(&segment[end..]))
}

/// What came while the key log had yet to catch up.
struct KeyWait {
    held: Held,
    deadline: Time,
}

/// The TLS layer of one connection.
pub struct Tls {
    records: BySide<Records>,
    decoder: Decoder,
    wait: Option<Box<KeyWait>>,
    /// The hello whose keys have been waited for already.
    waited_for: Option<Random>,
}

impl Tls {
    pub fn new(inner: Inner, from_hello: bool, out: &mut Outlet<'_>) -> Self {
        out.describe(|wrapping| wrapping.tls = Some(Default::default()));
        let records = BySide(
            Side::BOTH.map(|_| if from_hello { Records::default() } else { Records::late() }),
        );
        Self { records, decoder: Decoder::new(inner), wait: None, waited_for: None }
    }
}

impl Stream for Tls {
    fn take(&mut self, side: Side, event: Event<'_>, out: &mut Outlet<'_>) {
        if let Event::Data(chunk) = event
            && let Some(start) = chunk.place_of_first(0)
        {
            out.layer(side, LayerPart::TlsStart(start.end));
        }
        if self.wait.is_none() && self.keys_are_due(out.context) {
            let deadline = event.origin().time + KEY_WAIT;
            self.wait = Some(Box::new(KeyWait { held: Held::default(), deadline }));
        }
        match &mut self.wait {
            Some(wait) => {
                wait.held.push(side, event);
                let full = wait.held.held_bytes() > KEY_WAIT_BYTES;
                self.end_wait_by(if full { Time::NEVER } else { event.origin().time }, out);
            }
            None => self.records[side]
                .take(event, out, |piece, out| self.decoder.take(side, piece, out)),
        }
    }

    fn is_waiting(&self) -> bool {
        self.wait.is_some() || self.decoder.inner.stream.is_waiting()
    }

    fn wake(&mut self, now: Time, out: &mut Outlet<'_>) {
        self.end_wait_by(now, out);
        self.decoder.inner.stream.wake(now, out);
    }

    fn finish(&mut self, out: &mut Outlet<'_>) {
        self.end_wait_by(Time::NEVER, out);
        for side in Side::BOTH {
            self.records[side].finish(out, |piece, out| self.decoder.take(side, piece, out));
        }
        self.decoder.finish(out);
    }

    fn inner(&self) -> Option<&dyn Stream> {
        Some(&*self.decoder.inner.stream)
    }

    fn held_bytes(&self) -> usize {
        let waiting = self.wait.as_ref().map_or(0, |wait| wait.held.held_bytes());
        let partial: usize = self.records.0.iter().map(Records::held_bytes).sum();
        size_of::<Self>() + waiting + partial + self.decoder.held_bytes()
    }
}

impl Tls {
    /// Whether the keys of the latest hello are absent, and may yet be logged.
    fn keys_are_due(&mut self, context: &Context) -> bool {
        let random = self.decoder.client_random();
        let Some(random) =
            random.filter(|_| context.keys_may_grow && random != self.waited_for.as_ref())
        else {
            return false;
        };
        let arrived = context.keys.is_complete(random);
        if arrived {
            self.waited_for = Some(*random);
        }
        !arrived
    }

    fn end_wait_by(&mut self, now: Time, out: &mut Outlet<'_>) {
        let Some(deadline) = self.wait.as_ref().map(|wait| wait.deadline) else { return };
        if now < deadline && self.keys_are_due(out.context) {
            return;
        }
        self.waited_for = self.decoder.client_random().copied();
        let held = self.wait.take().map(|wait| wait.held).unwrap_or_default();
        for (side, event) in held.events() {
            self.records[side].take(event, out, |piece, out| self.decoder.take(side, piece, out));
        }
    }
}
