//! What the next stage is told.

use crate::model::{Chunk, EncryptedRecord, Gap, LayerPart, Notice, Overhead, Side, Wrapping};

/// Whether a connection carries MQTT.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detection {
    /// Too few bytes to tell. Nothing has reached the [`Receiver`].
    #[default]
    Undecided,
    /// It does, even if it cannot be decrypted.
    Mqtt,
    /// Only the port says so. The bytes are passed on as they are.
    Unproven,
    /// It does not, and can be forgotten.
    Foreign,
}

/// Takes what is unwrapped.
pub trait Receiver {
    /// Detection gave [`Detection::Mqtt`]. Called once, and first.
    fn recognised(&mut self);
    /// More is known about the layers. Never called for a plain connection.
    fn wrapping(&mut self, wrapping: &Wrapping);
    /// The next bytes of the MQTT stream.
    fn data(&mut self, side: Side, chunk: Chunk<'_>);
    /// Bytes of the MQTT stream that cannot be shown.
    fn gap(&mut self, side: Side, gap: Gap);
    /// A TLS record that no key opens. None is reported once application data has been decrypted.
    fn encrypted(&mut self, side: Side, record: EncryptedRecord);
    /// Bytes of the TCP stream that a layer used for itself.
    fn overhead(&mut self, side: Side, kind: Overhead, bytes: u32);
    /// What a layer has read, whether or not it is MQTT. Only if the context is tapped.
    fn layer(&mut self, _side: Side, _part: LayerPart<'_>) {}
    /// Something happened in a layer.
    fn notice(&mut self, notice: Notice);
}
