//! Terse builders for MQTT packets. They check nothing, so they build illegal packets as readily as legal ones.

pub const PINGREQ: [u8; 2] = [0xc0, 0];
pub const PINGRESP: [u8; 2] = [0xd0, 0];

/// Anything that can be written to a connection: builders, byte strings and text.
pub trait Encode {
    fn bytes(&self) -> Vec<u8>;

    /// These bytes and `next`, for one write.
    fn and(&self, next: impl Encode) -> Vec<u8> {
        [self.bytes(), next.bytes()].concat()
    }
}

impl<T: AsRef<[u8]>> Encode for T {
    fn bytes(&self) -> Vec<u8> {
        self.as_ref().to_vec()
    }
}

/// The bytes of text such as `"20 02 00 00"`.
pub fn hex(text: &str) -> Vec<u8> {
    let digits: Vec<u32> =
        text.split_whitespace().flat_map(str::chars).map(|c| c.to_digit(16).unwrap()).collect();
    digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect()
}

/// A Variable Byte Integer.
pub fn varint(mut value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 0x7f {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

/// A string or binary field: two bytes of length, then the content.
pub fn string(content: impl AsRef<[u8]>) -> Vec<u8> {
    (content.as_ref().len() as u16).to_be_bytes().and(content)
}

/// Any body behind a first byte and a true Remaining Length.
pub fn raw_packet(first_byte: u8, body: impl AsRef<[u8]>) -> Vec<u8> {
    [&[first_byte][..], &varint(body.as_ref().len()), body.as_ref()].concat()
}

fn property_block(properties: &Option<Vec<u8>>) -> Vec<u8> {
    properties.as_ref().map_or_else(Vec::new, |bytes| varint(bytes.len()).and(bytes))
}

/// Each method starts a packet in the layout of this version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V31 = 3,
    V311 = 4,
    V5 = 5,
}

impl Version {
    /// A clean session with a keep-alive of 60 s.
    pub fn connect(self, client_id: impl AsRef<[u8]>) -> Connect {
        Connect {
            version: self,
            level: self as u8,
            flags: Connect::CLEAN,
            keep_alive: 60,
            properties: self.no_properties(),
            client_id: string(client_id),
            will_properties: None,
            will: Vec::new(),
            username: Vec::new(),
            password: Vec::new(),
        }
    }

    pub fn connack(self, code: u8) -> Packet {
        self.packet(0x20, vec![0, code], Vec::new())
    }

    /// Accepts the client, with Session Present.
    pub fn connack_resumed(self) -> Packet {
        self.packet(0x20, vec![1, 0], Vec::new())
    }

    /// At QoS 0 until [`Packet::qos`] says otherwise.
    pub fn publish(self, topic: impl AsRef<[u8]>, payload: impl AsRef<[u8]>) -> Packet {
        self.packet(0x30, string(topic), payload.bytes())
    }

    pub fn puback(self, id: u16) -> Packet {
        Packet::short(0x40, id.to_be_bytes())
    }

    pub fn pubrec(self, id: u16) -> Packet {
        Packet::short(0x50, id.to_be_bytes())
    }

    pub fn pubrel(self, id: u16) -> Packet {
        Packet::short(0x62, id.to_be_bytes())
    }

    pub fn pubcomp(self, id: u16) -> Packet {
        Packet::short(0x70, id.to_be_bytes())
    }

    /// Each filter comes with its options byte, whose low bits are the QoS.
    pub fn subscribe(self, id: u16, filters: &[(&str, u8)]) -> Packet {
        let list = filters.iter().flat_map(|(filter, options)| string(filter).and([*options]));
        self.packet(0x82, id.to_be_bytes().into(), list.collect())
    }

    pub fn suback(self, id: u16, codes: &[u8]) -> Packet {
        self.packet(0x90, id.to_be_bytes().into(), codes.into())
    }

    pub fn unsubscribe(self, id: u16, filters: &[&str]) -> Packet {
        self.packet(0xa2, id.to_be_bytes().into(), filters.iter().flat_map(string).collect())
    }

    /// Only MQTT 5 has codes here.
    pub fn unsuback(self, id: u16, codes: &[u8]) -> Packet {
        self.packet(0xb0, id.to_be_bytes().into(), codes.into())
    }

    pub fn disconnect(self) -> Packet {
        Packet::short(0xe0, [])
    }

    pub fn auth(self, reason: u8) -> Packet {
        self.packet(0xf0, vec![reason], Vec::new())
    }

    fn packet(self, first_byte: u8, header: Vec<u8>, payload: Vec<u8>) -> Packet {
        Packet { first_byte, header, properties: self.no_properties(), payload }
    }

    fn no_properties(self) -> Option<Vec<u8>> {
        (self == Self::V5).then(Vec::new)
    }
}

/// Any packet but CONNECT.
#[derive(Clone, Debug)]
pub struct Packet {
    first_byte: u8,
    header: Vec<u8>,
    properties: Option<Vec<u8>>,
    payload: Vec<u8>,
}

impl Packet {
    fn short(first_byte: u8, header: impl Into<Vec<u8>>) -> Self {
        Self { first_byte, header: header.into(), properties: None, payload: Vec::new() }
    }

    /// Sets the QoS of a PUBLISH and adds the identifier, even at QoS 0.
    pub fn qos(mut self, qos: u8, id: u16) -> Self {
        self.first_byte |= qos << 1;
        self.header.extend(id.to_be_bytes());
        self
    }

    pub fn retain(mut self) -> Self {
        self.first_byte |= 0x01;
        self
    }

    pub fn dup(mut self) -> Self {
        self.first_byte |= 0x08;
        self
    }

    /// Adds the reason code to an acknowledgement or a DISCONNECT, which otherwise take their shortest form.
    pub fn reason(mut self, code: u8) -> Self {
        self.header.push(code);
        self
    }

    /// Adds one of [`super::property`].
    pub fn with(mut self, property: impl Encode) -> Self {
        self.properties.get_or_insert_default().extend(property.bytes());
        self
    }

    /// Replaces the type and the flags.
    pub fn first_byte(self, first_byte: u8) -> Self {
        Self { first_byte, ..self }
    }
}

impl Encode for Packet {
    fn bytes(&self) -> Vec<u8> {
        raw_packet(
            self.first_byte,
            [&self.header[..], &property_block(&self.properties), &self.payload].concat(),
        )
    }
}

#[derive(Clone, Debug)]
pub struct Connect {
    version: Version,
    level: u8,
    flags: u8,
    keep_alive: u16,
    properties: Option<Vec<u8>>,
    client_id: Vec<u8>,
    will_properties: Option<Vec<u8>>,
    will: Vec<u8>,
    username: Vec<u8>,
    password: Vec<u8>,
}

impl Connect {
    const CLEAN: u8 = 0x02;

    pub fn keep_alive(self, seconds: u16) -> Self {
        Self { keep_alive: seconds, ..self }
    }

    /// Clears Clean Session or Clean Start.
    pub fn resume(self) -> Self {
        Self { flags: self.flags & !Self::CLEAN, ..self }
    }

    pub fn username(self, name: impl AsRef<[u8]>) -> Self {
        Self { username: string(name), ..self }.set_flags(0x80)
    }

    pub fn password(self, password: impl AsRef<[u8]>) -> Self {
        Self { password: string(password), ..self }.set_flags(0x40)
    }

    pub fn will(self, topic: impl AsRef<[u8]>, payload: impl AsRef<[u8]>, qos: u8) -> Self {
        let will = string(topic).and(string(payload));
        Self { will, will_properties: self.version.no_properties(), ..self }
            .set_flags(0x04 | qos << 3)
    }

    /// Adds one of [`super::property`].
    pub fn with(mut self, property: impl Encode) -> Self {
        self.properties.get_or_insert_default().extend(property.bytes());
        self
    }

    /// Adds a property to the will, after [`Connect::will`].
    pub fn will_with(mut self, property: impl Encode) -> Self {
        self.will_properties.get_or_insert_default().extend(property.bytes());
        self
    }

    /// Sets bits of the connect flags without adding the fields that they announce.
    pub fn set_flags(self, bits: u8) -> Self {
        Self { flags: self.flags | bits, ..self }
    }

    /// Changes the protocol level and keeps the layout.
    pub fn level(self, level: u8) -> Self {
        Self { level, ..self }
    }
}

impl Encode for Connect {
    fn bytes(&self) -> Vec<u8> {
        let name = string(if self.version == Version::V31 { "MQIsdp" } else { "MQTT" });
        let fields = [
            &name[..],
            &[self.level, self.flags],
            &self.keep_alive.to_be_bytes(),
            &property_block(&self.properties),
            &self.client_id,
            &property_block(&self.will_properties),
            &self.will,
            &self.username,
            &self.password,
        ];
        raw_packet(0x10, fields.concat())
    }
}
