//! Whether frames were captured, or made up around bytes from somewhere else.

use super::Side;

/// Where a connection's frames come from. In all but captured ones, only the payload is real.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Provenance {
    /// From a network.
    #[default]
    Captured,
    /// From the relay, with real addresses, times and hang-ups.
    Relay,
    /// From Wireshark's exported PDUs, with real addresses and times.
    Export,
    /// From a log with times.
    Log,
    /// From a log without times.
    UntimedLog,
}

impl Provenance {
    const MADE_UP: [Self; 4] = [Self::Relay, Self::Export, Self::Log, Self::UntimedLog];

    /// The experimental TCP option that marks a made-up segment, so that the mark survives in a saved file.
    pub(crate) const fn option(self, sender: Side) -> [u8; 8] {
        [253, 8, b'm', b'q', b's', b'c', self as u8, sender as u8]
    }

    /// What a segment's options say of it and its sender, if they are that mark.
    pub(crate) fn of_options(options: &[u8]) -> Option<(Self, Side)> {
        let &[253, 8, .., sender] = options else { return None };
        let sender = *Side::BOTH.get(usize::from(sender))?;
        Some((Self::MADE_UP.into_iter().find(|it| it.option(sender) == options)?, sender))
    }

    /// Whether the IP and TCP headers are real.
    pub fn shows_network(self) -> bool {
        self == Self::Captured
    }

    /// Whether the times are real.
    pub fn has_times(self) -> bool {
        self != Self::UntimedLog
    }

    /// Whether frame numbers are line numbers, and the addresses are made up too.
    pub fn is_log(self) -> bool {
        matches!(self, Self::Log | Self::UntimedLog)
    }
}
