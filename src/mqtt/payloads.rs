//! How much of each payload is held for whoever reads the packets.

/// The payloads that someone reads. The first 2,048 bytes of a packet are kept in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
}

impl Payloads {
    /// How much to keep of a payload beyond its start. `topic` is called only if it matters.
    pub(super) fn wanted<'a>(self, topic: impl FnOnce() -> Option<&'a [u8]>) -> usize {
        match self {
            Self::Whole => usize::MAX,
            Self::Under { prefixes, bytes }
                if topic().is_some_and(|topic| {
                    topic.is_empty() || prefixes.iter().any(|it| topic.starts_with(it))
                }) =>
            {
                bytes
            }
            _ => 0,
        }
    }
}
