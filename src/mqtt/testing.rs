//! For unit tests: builds packets, writes them to a framer, and keeps what it finds.

use super::{
    Cause, Diagnosis, Framed, Framer, Framing, Listener, Mistake, PacketType, Reading, Settings,
    Urgency, Version, varint,
};
use crate::model::{Chunk, Gap, GapCause, Origin, Side};

pub const JSON: &str = r#"{"temp":21.5}"#;
/// How many packets [`Stream::sound_packets`] writes.
pub const SOUND_PACKETS: usize = 3;

pub fn string(content: impl AsRef<[u8]>) -> Vec<u8> {
    [&(content.as_ref().len() as u16).to_be_bytes(), content.as_ref()].concat()
}

pub fn packet(first_byte: u8, body: &[u8]) -> Vec<u8> {
    [&[first_byte], &varint(body.len())[..], body].concat()
}

pub fn publish(topic: impl AsRef<[u8]>, payload: impl AsRef<[u8]>) -> Vec<u8> {
    packet(0x30, &[&string(topic), payload.as_ref()].concat())
}

pub fn publish_v5(topic: &str, payload: impl AsRef<[u8]>) -> Vec<u8> {
    publish(topic, [&[0], payload.as_ref()].concat())
}

/// `fields` are those after the keep-alive.
pub fn connect_body(level: u8, flags: u8, fields: &[&[u8]]) -> Vec<u8> {
    [string("MQTT"), vec![level, flags, 0, 60], fields.concat()].concat()
}

pub fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

#[derive(Default)]
pub struct Heard {
    /// Each one's type, and the bytes that it is counted with if it is whole.
    pub packets: Vec<(PacketType, usize)>,
    pub diagnoses: Vec<Diagnosis>,
    pub skipped: usize,
}

impl Heard {
    pub fn causes(&self) -> Vec<Cause> {
        self.diagnoses.iter().map(|diagnosis| diagnosis.cause).collect()
    }

    /// The causes that are known mistakes.
    pub fn mistakes(&self) -> Vec<Mistake> {
        let mistake = |diagnosis: &Diagnosis| match diagnosis.cause {
            Cause::Mistake(mistake) => Some(mistake),
            Cause::Fault(_) => None,
        };
        self.diagnoses.iter().filter_map(mistake).collect()
    }

    /// The words of the first diagnosis.
    pub fn message(&self) -> &str {
        &self.diagnoses[0].message
    }

    pub fn counted_bytes(&self) -> usize {
        self.skipped + self.packets.iter().map(|(_, size)| size).sum::<usize>()
    }
}

impl Listener for Heard {
    fn packet(&mut self, framed: &Framed<'_>) {
        self.packets.push((framed.packet.kind, if framed.partial { 0 } else { framed.size }));
    }

    fn diagnosis(&mut self, diagnosis: Diagnosis) {
        self.diagnoses.push(diagnosis);
    }

    fn skipped(&mut self, _: Origin, bytes: usize) {
        self.skipped += bytes;
    }
}

/// What a client sends, from its first byte.
pub struct Stream {
    pub framer: Framer,
    pub heard: Heard,
    reading: Reading,
}

impl Stream {
    pub fn of(version: Version) -> Self {
        Self {
            framer: Framer::new(true),
            heard: Heard::default(),
            reading: Reading::new(Some(version)),
        }
    }

    pub fn v311() -> Self {
        Self::of(Version::V311)
    }

    pub fn v5() -> Self {
        Self::of(Version::V5)
    }

    pub fn with(mut self, act: impl FnOnce(&mut Framer, &mut Framing<'_>)) -> Self {
        let (settings, sender) = (Settings::default(), Some(Side::Client));
        act(
            &mut self.framer,
            &mut Framing {
                settings,
                reading: &mut self.reading,
                sender,
                listener: &mut self.heard,
            },
        );
        self
    }

    pub fn chunk(self, bytes: &[u8], ends_write: bool) -> Self {
        self.with(|framer, framing| {
            framer
                .data(Chunk { bytes, origin: Origin::default(), ends_write, place: None }, framing)
        })
    }

    pub fn write(self, bytes: impl AsRef<[u8]>) -> Self {
        self.chunk(bytes.as_ref(), true)
    }

    pub fn writes(self, writes: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        writes.into_iter().fold(self, Self::write)
    }

    pub fn sound_packets(self) -> Self {
        let is_v5 = self.reading.version() == Some(Version::V5);
        let sound = if is_v5 { publish_v5("after/it", JSON) } else { publish("after/it", JSON) };
        self.writes([&sound; SOUND_PACKETS])
    }

    pub fn gap(self, len: usize) -> Self {
        let gap = Gap { len: Some(len as u32), cause: GapCause::Missed, origin: Origin::default() };
        self.with(|framer, framing| framer.gap(gap, framing))
    }

    pub fn press(self, urgency: Urgency) -> Self {
        self.with(|framer, framing| framer.settle(urgency, framing))
    }

    pub fn end(self, urgency: Urgency) -> Heard {
        self.press(urgency).heard
    }

    /// The sender closes the connection.
    pub fn finish(self) -> Heard {
        self.end(Urgency::Finished)
    }
}
