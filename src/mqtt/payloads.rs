//! How much of each payload is held for whoever reads the packets.

use super::Packet;

/// The payloads that someone reads. The first 2,048 bytes of a packet are kept in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(
    unpredictable_function_pointer_comparisons,
    reason = "only the other variants are compared"
)]
pub enum Payloads {
    /// None. They are then not searched for tokens, so they must not be shown.
    Unread,
    /// No more than those first bytes.
    #[default]
    Start,
    /// All of each, which may be 256 MB.
    Whole,
    /// More of those on some topics, and of those whose topic an alias hides.
    Under {
        /// Each topic begins with one of these.
        prefixes: &'static [&'static [u8]],
        /// How much of each payload.
        bytes: usize,
    },
    /// As many bytes of each as this says, given the start of its packet.
    Chosen(fn(&Packet<'_>) -> usize),
}

impl Payloads {
    /// How much to keep of a payload beyond its start. `start` is called only if it matters.
    pub(super) fn wanted<'a>(self, start: impl FnOnce() -> Option<Packet<'a>>) -> usize {
        match self {
            Self::Unread | Self::Start => 0,
            Self::Whole => usize::MAX,
            Self::Chosen(choose) => start().map_or(0, |packet| choose(&packet)),
            Self::Under { prefixes, bytes } => {
                let is_under = |topic: &[u8]| {
                    topic.is_empty() || prefixes.iter().any(|it| topic.starts_with(it))
                };
                if start().and_then(|packet| packet.topic).is_some_and(is_under) {
                    bytes
                } else {
                    0
                }
            }
        }
    }
}
