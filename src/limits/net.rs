//! Bounds on links, tunnels and IP fragments.

use crate::model::Elapsed;

/// Tags, tunnels and extension headers in one frame. Real frames have fewer than ten.
pub const LAYERS: u8 = 24;
/// Datagrams that wait for fragments, at up to 64 kB each. Fragments travel together, so few wait.
pub const PARTIAL_DATAGRAMS: usize = 256;
/// How long fragments wait for the rest, as on Linux. Later ones may belong to a reused id.
pub const FRAGMENT_WAIT: Elapsed = Elapsed::seconds(30);
/// How far apart the fragments of one datagram arrive. One that has waited longer has lost the rest.
pub const FRAGMENT_SPREAD: Elapsed = Elapsed::seconds(1);
/// Datagrams remembered to spot a second copy. Copies arrive within a few frames of each other.
pub const RECENT_DATAGRAMS: usize = 1024;
/// Places in the network remembered as showing everything twice. A capture has one for each neighbour.
pub const MIRRORS: usize = 256;
/// How far apart two copies of a datagram may be. No retransmission timer is this short.
pub const COPY_WITHIN: Elapsed = Elapsed::millis(5);
/// Tunnelled connections remembered, in each of two generations.
pub const TUNNELLED_CONNECTIONS: usize = 2_000_000;
/// A generation of this many ends sooner, after [`TUNNEL_IDLE`].
pub const IDLE_TUNNELLED_CONNECTIONS: usize = 1 << 15;
/// How long an idle tunnelled connection is remembered at least. Longer than keep-alive periods in common use.
pub const TUNNEL_IDLE: Elapsed = Elapsed::seconds(30 * 60);
/// Tunnels that carry the same addresses and ports at once. Each segment searches them.
pub const TUNNELS_PER_ADDRESS: usize = 256;
/// How far sequence numbers may jump when a connection turns up in another tunnel: a large window.
pub const TUNNEL_CHANGE_BYTES: u32 = 4 << 20;
/// The same during a handshake, where only the data on one SYN can be under way.
pub const SYN_DATA_BYTES: u32 = 1500;
/// TCP ports named when a capture holds no MQTT.
pub const PORTS_NAMED: usize = 5;
/// Ports of MQTT-SN and QUIC that are counted.
pub const UNREAD_PORTS: usize = 256;
/// DNS look-ups remembered, by asker and name. Those that succeeded are forgotten first.
pub const LOOKUPS: usize = 4096;
/// How long an answer to a DNS question may take: the usual time-out of a resolver library.
pub const DNS_WAIT: Elapsed = Elapsed::seconds(5);
/// Failed look-ups named when a capture holds no MQTT.
pub const LOOKUPS_NAMED: usize = 5;
