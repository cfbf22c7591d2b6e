//! Every bound on memory and waiting, by stage. `docs/limits.md` lists them for users.

/// Bounds on reading files and interfaces.
pub mod capture {
    use std::time::Duration;

    use crate::model::Elapsed;

    /// Bytes read at a time: enough to hide the system call, and few enough to stay in the cache.
    pub const BLOCK: usize = 128 << 10;
    /// Bytes read at a time while looking for a file's first frame, of which there may be thousands.
    pub const PEEK: usize = 4 << 10;
    /// Blocks that the reading thread, or the thread on a pipe, may run ahead.
    pub const BLOCKS_AHEAD: usize = 8;
    /// The longest pcap record. BIG TCP stops at 512 kB, so a longer one is damage.
    pub const FRAME: usize = 1 << 20;
    /// The longest pcapng block. It is more than a frame because one block holds a whole key log.
    pub const PCAPNG_BLOCK: usize = 16 << 20;
    /// Interfaces in one pcapng section. Old packet blocks cannot name more.
    pub const INTERFACES: usize = 1 << 16;
    /// A zstd window may be 2 to this power: 32 MB, which covers levels up to 20.
    pub const ZSTD_WINDOW_LOG: u32 = 25;
    /// Files that overlap in time and so are open at once. macOS allows a process 256.
    pub const OPEN_FILES: usize = 128;
    /// Warnings kept, so that a folder of bad files does not bury the result.
    pub const WARNINGS: usize = 20;

    /// Bytes kept of a live frame: libpcap's maximum.
    pub const SNAPLEN: i32 = 256 << 10;
    /// The kernel's buffer for an interface: over a second of small frames at 200,000 a second.
    pub const KERNEL_BUFFER: i32 = 64 << 20;
    /// The longest wait on a pipe or interface, and the longest the kernel may hold frames back.
    pub const POLL: Duration = Duration::from_millis(20);
    /// How long a pipe or interface is still read after a stop. The kernel needs up to two polls to let go.
    pub const LAST_CALL: Duration = Duration::from_millis(50);
    /// How often an idle source reports the time.
    pub const TICK: Duration = Duration::from_millis(100);
    /// A pipe that keeps us waiting this long is live. A program that copies a file does not.
    pub const LIVE_AFTER: Duration = Duration::from_millis(400);
    /// How far a live pipe's capture time may run ahead: tcpdump hands over a second of frames at once.
    pub const LIVE_LEAD: Elapsed = Elapsed::seconds(2);
}

/// Bounds on links, tunnels and IP fragments.
pub mod net {
    use crate::model::Elapsed;

    /// Headers in one frame. Three VXLAN tunnels inside each other take 20.
    pub const LAYERS: u8 = 48;
    /// Datagrams that wait for fragments, at up to 64 kB each. Fragments travel together, so few wait.
    pub const PARTIAL_DATAGRAMS: usize = 256;
    /// How long fragments wait for the rest, as on Linux. Later ones may belong to a reused id.
    pub const FRAGMENT_WAIT: Elapsed = Elapsed::seconds(30);
    /// Datagrams remembered to spot a second copy. Copies arrive within a few frames of each other.
    pub const RECENT_DATAGRAMS: usize = 4096;
    /// How far apart two copies of a datagram may be. No retransmission timer is this short.
    pub const DOUBLE_WITHIN: Elapsed = Elapsed::millis(5);
    /// Tunnelled connections remembered, in each of two generations.
    pub const TUNNELLED_CONNECTIONS: usize = 1 << 15;
    /// Tunnels that carry the same addresses and ports at once. Each segment searches them.
    pub const TUNNELS_PER_ADDRESS: usize = 256;
    /// How far sequence numbers may jump when a connection turns up in another tunnel: a large window.
    pub const TUNNEL_CHANGE_BYTES: u32 = 4 << 20;
    /// The same during a handshake, where only the data on one SYN can be under way.
    pub const SYN_DATA_BYTES: u32 = 1500;
    /// TCP ports named when a capture holds no MQTT.
    pub const PORTS_NAMED: usize = 5;
}

/// Bounds on connections and reassembly.
pub mod tcp {}

/// Bounds on PROXY, TLS and WebSocket.
pub mod transport {
    use crate::model::Elapsed;

    /// Bytes held while a connection's protocol is unclear. The longest PROXY header fits, as does a hello sent a byte at a time.
    pub const DETECTION_BYTES: usize = 256 * 1024;
    /// How long a greeting may pause or go unanswered. A broker in a reconnect storm can take many seconds over a hello.
    pub const ANSWER_WAIT: Elapsed = Elapsed::seconds(30);
    /// Notices kept until a connection is recognised. PROXY, TLS and WebSocket together give fewer than ten.
    pub const EARLY_NOTICES: usize = 16;
    /// Secrets kept from key logs, at 82 bytes each: 450,000 connections of TLS 1.3, or four times that of TLS 1.2.
    pub const SECRETS: usize = 1_800_000;
}

/// Bounds on framing and diagnosis.
pub mod mqtt {
    /// The start of every packet that is kept whatever the output asks for: enough to judge its payload by.
    pub const KEPT_BYTES: usize = 2048;
}

/// Bounds on what is remembered about conversations and clients.
pub mod session {}

/// Bounds on totals and the HTML page.
pub mod report {
    /// Delays that a session keeps exactly, at 8 bytes each. Past this, the commonest kind goes into a histogram.
    pub const EXACT_SAMPLES: usize = 64;
}

/// Bounds on what is held for output.
pub mod output {
    /// Output is written in pieces of this size: few system calls, and still within the cache.
    pub const WRITE_BUFFER: usize = 128 << 10;
    /// Rows that wait to be put in order go to a temporary file past this size.
    pub const SPOOL_MEMORY: usize = 12 << 20;
}
