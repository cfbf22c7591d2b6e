//! Framing of bytes that are all there is.

use super::context::{Framing, Listener, Settings};
use super::framer::Framer;
use super::resync::opens_with_packets;
use crate::model::{Chunk, Origin};
use crate::mqtt::decoder::Decoder;
use crate::mqtt::window::{Mark, Urgency, Window};
use crate::mqtt::{Reading, Version};

/// Whether `bytes` are sound packets that end with them, or a convincing start of one. The version is unknown.
pub fn looks_like_mqtt(bytes: &[u8]) -> bool {
    let mark = Mark { end: bytes.len(), origin: Origin::default(), ends_write: true };
    opens_with_packets(
        Window::of_chunk(bytes, &mark, true),
        Decoder { reading: Reading::new(None), sender: None },
    )
}

/// Frames bytes that are a whole stream, from either side.
pub fn frame_all(
    bytes: &[u8],
    version: Option<Version>,
    settings: Settings,
    listener: &mut dyn Listener,
) {
    let framing =
        &mut Framing { settings, reading: &mut Reading::new(version), sender: None, listener };
    let mut framer = Framer::new(true);
    // The last byte goes alone, since only a short segment shows that the sender stopped.
    let (most, last) = bytes.split_at(bytes.len().saturating_sub(1));
    for (bytes, ends_write) in
        [(most, false), (last, true)].into_iter().filter(|(bytes, _)| !bytes.is_empty())
    {
        framer.data(Chunk { bytes, origin: Origin::default(), ends_write }, framing);
    }
    framer.settle(Urgency::Finished, framing);
}
