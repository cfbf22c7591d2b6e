//! A payload that is decoded only if someone looks at it. Filters and the page pass over most.

use std::cell::OnceCell;
use std::fmt;
use std::net::IpAddr;

use super::decoded::Decoded;
use super::decoder::Decoder;
use super::format::Publication;
use crate::mqtt::{Framed, Property, Value};

pub struct LazyPayload<'a> {
    decoder: &'a Decoder,
    framed: &'a Framed<'a>,
    publication: Publication<'a>,
    /// Boxed, because this is moved for every PUBLISH.
    decoded: OnceCell<Option<Box<Decoded>>>,
}

impl<'a> LazyPayload<'a> {
    /// Has `decoder` follow a packet. Nothing unless it is a PUBLISH with its whole payload.
    #[inline(always)]
    pub fn new(
        decoder: &'a mut Decoder,
        broker: IpAddr,
        framed: &'a Framed<'a>,
        topic: Option<&'a [u8]>,
    ) -> Option<Self> {
        let payload = framed.packet.has_whole_payload().then_some(framed.packet.payload)?;
        let publication =
            Publication { broker, topic: topic.unwrap_or_default(), content_type: None, payload };
        decoder.follow(publication);
        Some(Self { decoder, framed, publication, decoded: OnceCell::new() })
    }

    pub fn decoded(&self) -> Option<&Decoded> {
        let decode = || {
            let packet = &self.framed.packet;
            let content_type = packet.property(Property::ContentType).and_then(Value::bytes);
            let unmasked = self.framed.unmasked.map_or(packet.payload, |it| it.0);
            self.decoder
                .decode(Publication { content_type, ..self.publication }, unmasked)
                .map(Box::new)
        };
        self.decoded.get_or_init(decode).as_deref()
    }
}

impl fmt::Debug for LazyPayload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.decoded().fmt(f)
    }
}
