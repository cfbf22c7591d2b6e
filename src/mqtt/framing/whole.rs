//! Framing of bytes that are all there is.

use super::context::{Framing, Listener, Settings};
use super::framer::Framer;
use super::resync::opens_with_packets;
use crate::model::{BySide, Chunk, Origin, Side};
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

/// Frames whole streams, given as what each side sent in turn. A stream may hold packets of either side.
pub fn frame_all(
    turns: &[(Side, Vec<u8>)],
    version: Option<Version>,
    settings: Settings,
    listener: &mut dyn Listener,
) {
    let framing =
        &mut Framing { settings, reading: &mut Reading::new(version), sender: None, listener };
    let mut framers = BySide([Framer::new(true), Framer::new(true)]);
    for (side, bytes) in turns {
        // What the peer has answered comes before the answer.
        if framers[side.peer()].is_undecided() {
            framers[side.peer()].settle(Urgency::Paused, framing);
        }
        // The last byte goes alone, since only a short segment shows that the sender stopped.
        let (most, last) = bytes.split_at(bytes.len().saturating_sub(1));
        for (bytes, ends_write) in
            [(most, false), (last, true)].into_iter().filter(|(bytes, _)| !bytes.is_empty())
        {
            framers[*side]
                .data(Chunk { bytes, origin: Origin::default(), ends_write, place: None }, framing);
        }
    }
    framers.0.iter_mut().for_each(|framer| framer.settle(Urgency::Finished, framing));
}
