//! A captured frame, and what it can turn out to be.

use crate::model::Time;

/// A frame as it was captured.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// Its number, as Wireshark counts.
    pub number: u64,
    pub time: Time,
    /// The link type, as capture files number them.
    pub link: u16,
    /// Which of the capture's interfaces saw it.
    pub interface: u16,
    /// Its length on the wire. More than `bytes.len()` where the capture cut it.
    pub wire_len: u32,
    pub bytes: &'a [u8],
}

/// What a frame is, under any tunnels. Every frame is of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Tcp,
    Udp,
    Icmp,
    Arp,
    /// IPsec or MACsec.
    Vpn,
    WifiEncrypted,
    /// 802.11 that carries no data, such as beacons.
    WifiControl,
    /// A second copy of a TCP segment or a fragment.
    Duplicate,
    /// An IP fragment, other than the one that completes its datagram.
    Fragment,
    /// Its headers are cut short or make no sense.
    Damaged,
    /// It has more headers than the limit.
    TooDeep,
    UnsupportedLink,
    /// A record that is not traffic.
    Event,
    Other,
}
