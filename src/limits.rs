//! Every bound on memory and waiting, by stage. `docs/limits.md` lists them for users.

/// Bounds on reading files and interfaces.
pub mod capture {
    use std::time::Duration;

    use crate::model::Elapsed;

    /// Bytes read at a time. Smaller blocks stay in the cache better, but lose more in waking the other thread.
    pub const BLOCK: usize = 512 << 10;
    /// Bytes read at a time from each of several files, or from a pipe, which holds no more.
    pub const SMALL_BLOCK: usize = 64 << 10;
    /// Bytes read at a time while looking for a file's first frame, of which there may be thousands.
    pub const PEEK: usize = 4 << 10;
    /// Blocks that the reading thread, or the thread on a pipe, may run ahead.
    pub const BLOCKS_AHEAD: usize = 4;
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

    /// Tags, tunnels and extension headers in one frame. Real frames have fewer than ten.
    pub const LAYERS: u8 = 24;
    /// Datagrams that wait for fragments, at up to 64 kB each. Fragments travel together, so few wait.
    pub const PARTIAL_DATAGRAMS: usize = 256;
    /// How long fragments wait for the rest, as on Linux. Later ones may belong to a reused id.
    pub const FRAGMENT_WAIT: Elapsed = Elapsed::seconds(30);
    /// Datagrams remembered to spot a second copy. Copies arrive within a few frames of each other.
    pub const RECENT_DATAGRAMS: usize = 1024;
    /// Places in the network remembered as showing everything twice. A capture has one for each neighbour.
    pub const MIRRORS: usize = 256;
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
pub mod tcp {
    use crate::model::Elapsed;

    /// Bytes held behind a hole, in one direction. Above the windows that operating systems open by default.
    pub const HELD_BYTES: usize = 16 << 20;
    /// Segments held behind a hole, in one direction.
    pub const HELD_SEGMENTS: usize = 16_384;
    /// How long a hole is waited for when the peer has not acknowledged it, so that it may be sent again.
    pub const WAIT_FOR_RETRANSMISSION: Elapsed = Elapsed::seconds(120);
    /// How long bytes that the peer has acknowledged are waited for. A capture can be a little out of order.
    pub const WAIT_FOR_CAPTURE: Elapsed = Elapsed::millis(400);
}

/// Bounds on all connections together.
pub mod pipeline {
    use crate::model::Elapsed;

    /// Connections followed at once. Past this, one that has long been idle is let go.
    pub const CONNECTIONS: usize = 200_000;
    /// Connections that have not come up, or not shown MQTT yet. A SYN flood costs no more than this.
    pub const UNPROVEN_CONNECTIONS: usize = 20_000;
    /// Closed connections that are kept for their last frames.
    pub const CLOSED_CONNECTIONS: usize = 4096;
    /// How long they are kept: as long as TCP's own TIME-WAIT.
    pub const LINGER: Elapsed = Elapsed::seconds(60);
    /// How long an unproven connection may be idle. Longer than the pause between two SYNs.
    pub const UNPROVEN_IDLE: Elapsed = Elapsed::seconds(70);
    /// How long a session may be idle, if that is also four keep-alive periods.
    pub const IDLE_WITH_KEEP_ALIVE: Elapsed = Elapsed::seconds(15 * 60);
    /// How long a session may be idle when its keep-alive is off or unknown.
    pub const IDLE_WITHOUT_KEEP_ALIVE: Elapsed = Elapsed::seconds(24 * 3600);
    /// Bytes held for all connections: segments, unfinished packets, aliases and requests in flight.
    pub const HELD_BYTES: usize = 40 << 20;
    /// For an output that shows whole payloads, this many of their bytes count as one: room for two of the largest.
    pub const PAYLOAD_DISCOUNT: usize = 32;
    /// Brokers on other ports that are remembered, to pick up connections that began before the capture.
    pub const LISTENERS: usize = 4096;
    /// A longer time without any frame is a jump of the clock, or a pause of the capture, and no one's silence.
    pub const CLOCK_JUMP: Elapsed = Elapsed::seconds(20 * 60);
    /// How long bytes that are wrong wait for more evidence.
    pub const EVIDENCE_WAIT: Elapsed = Elapsed::millis(300);
    /// How long a sender may pause inside a packet before its length is doubted: in a file, and when someone waits.
    pub const STALL: [Elapsed; 2] = [Elapsed::seconds(10), Elapsed::millis(700)];
    /// How long before it is taken to have stopped for good: in a file, and when someone waits.
    pub const ABANDONED: [Elapsed; 2] = [Elapsed::seconds(30), Elapsed::seconds(5)];
}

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
    /// How long a stream joined in the middle is held for a segment that shows its protocol. Busy streams show it at once.
    pub const LATE_START_WAIT: Elapsed = Elapsed::seconds(1);
    /// How long a live TLS connection waits for its keys. Programs log them within the handshake, but may buffer the file.
    pub const KEY_WAIT: Elapsed = Elapsed::seconds(5);
    /// Bytes held for that wait, for each connection: a handshake and a burst of retained messages.
    pub const KEY_WAIT_BYTES: usize = 4 * 1024 * 1024;
    /// The longest hello that is read. Those with post-quantum keys take about 2 kB.
    pub const HELLO_BYTES: usize = 64 * 1024;
    /// Early data held until the server accepts it. Servers commonly allow 16 kB.
    pub const EARLY_DATA_BYTES: usize = 256 * 1024;
    /// Bytes decrypted in search of a record's number after a gap: 500 full records, or 15,000 small ones.
    pub const RECORD_SEARCH_BYTES: usize = 8 * 1024 * 1024;
    /// How far that search reaches under a later key, in case the gap hid a key change.
    pub const RECORDS_INTO_NEXT_KEY: u64 = 64;
    /// Searches that may fail in a row. A wrong key would otherwise cost one for every record.
    pub const FAILED_SEARCHES: u8 = 8;
    /// Records that an untried key must fail before it is called wrong. One or two could be damage.
    pub const FAILURES_OF_A_WRONG_KEY: u8 = 3;
    /// Buffers kept for records that straddle segments, so that busy connections do not allocate.
    pub const SPARE_RECORD_BUFFERS: usize = 64;
    /// The longest HTTP head that is read. Servers refuse far shorter ones.
    pub const HTTP_HEAD_BYTES: usize = 64 * 1024;
    /// Headers in that head. A browser behind two proxies sends about 30.
    pub const HTTP_HEADERS: usize = 100;
    /// Places in a segment that are tried as the start of a WebSocket frame. Random bytes give one in 256.
    pub const FRAME_GUESSES: usize = 256;
    /// Frames followed from such a place before it is believed.
    pub const FRAMES_TO_CONFIRM: usize = 64;
    /// Output of one compressed WebSocket message. It is streamed, so this bounds time, not memory.
    pub const INFLATED_MESSAGE_BYTES: usize = 64 * 1024 * 1024;
    /// Bytes kept of a captured name, path or reason: enough for a signed URL.
    pub const QUOTED_BYTES: usize = 2048;
}

/// Bounds on Sparkplug B payloads.
pub mod sparkplug {
    /// The longest payload that is decoded: a birth of 20,000 metrics with their properties.
    pub const PAYLOAD_BYTES: usize = 2 * 1024 * 1024;
    /// Metrics, properties, cells and array elements decoded from one payload.
    pub const VALUES: usize = 100_000;
    /// Templates within templates. Real models have three or four levels.
    pub const NESTING: usize = 16;
    /// The longest name, with those of the templates around it, that a birth message can declare.
    pub const PATH_BYTES: usize = 512;
    /// Names and types remembered from birth messages: about 130,000 metrics. Others show by alias.
    pub const BIRTH_BYTES: usize = 32 * 1024 * 1024;
}

/// Bounds on framing and diagnosis.
pub mod mqtt {
    /// The start of every packet that is kept whatever the output asks for: enough to judge its payload by.
    pub const KEPT_BYTES: usize = 2048;
    /// Bytes held as evidence about a fault, or while looking for a packet boundary. Twice what 16 bits can count.
    pub const DIAGNOSIS_WINDOW: usize = 128 << 10;
    /// Bytes held of a packet's fields other than a PUBLISH's payload. Past this, the packet is shown in part.
    pub const LARGEST_HEADERS: usize = 1 << 20;
    /// Segments whose frame numbers are remembered among held bytes. Later ones are merged.
    pub const MARKS: usize = 512;
}

/// Bounds on what is remembered about conversations and clients.
pub mod session {
    use crate::model::Elapsed;

    /// Events that wait for a session's first packet, so that they are told with its client id.
    pub const EARLY_EVENTS: usize = 64;
    /// How long a finding waits to tell how the peer reacted.
    pub const REACTION_WAIT: Elapsed = Elapsed::millis(600);
    /// Findings of one session that wait for that.
    pub const HELD_FINDINGS: usize = 16;
    /// Topic aliases in one direction: all 65,535 of them, with topics of 80 bytes.
    pub const ALIAS_BYTES: usize = 8 << 20;
    /// Filters of one client that its deliveries are checked against. Each delivery tries them all.
    pub const FILTERS: usize = 32;
    /// Messages in flight among which retries are checked for their order. Each retry searches them all.
    pub const ORDERED_RETRIES: usize = 128;
    /// Retained topics of one client that are watched for coming twice.
    pub const RETAINED_TOPICS: usize = 1024;
    /// Subscriptions of all clients that are watched for missing deliveries.
    pub const WATCHED_FILTERS: usize = 32_768;
    /// Those of one client. Each UNSUBSCRIBE searches them all.
    pub const WATCHED_PER_SUBSCRIBER: usize = 1024;
    /// Subscribers of a filter that are asked whether a topic that nearly matches reaches them some other way.
    pub const NEAR_MISS_SAMPLE: usize = 4;
    /// Subscribers of one filter that are watched. Each message visits them all.
    pub const WATCHED_SUBSCRIBERS: usize = 64;
    /// Different placings of wildcards among those filters. Each message is looked up once for each.
    pub const FILTER_FORMS: usize = 64;
    /// Messages that are awaited by all subscribers.
    pub const EXPECTED_MESSAGES: usize = 65_536;
    /// Messages that are awaited by one. A delivery may search them all.
    pub const EXPECTED_PER_SUBSCRIBER: usize = 128;
    /// Clients whose earlier connections are remembered.
    pub const REMEMBERED_CLIENTS: usize = 32_768;
    /// Filters of one client that are remembered from one connection to the next.
    pub const REMEMBERED_FILTERS: usize = 8;
    /// Unanswered messages of one client whose resending is checked on its next connection.
    pub const REMEMBERED_MESSAGES: usize = 8;
    /// The length of a topic or filter that is watched across connections, and so is kept outside any one's budget.
    pub const WATCHED_TOPIC_BYTES: usize = 512;
    /// Addresses whose connection a message ended, for clients that change their id. Each CONNECT searches them.
    pub const REMEMBERED_ADDRESSES: usize = 16;
    /// Reconnect loops that are followed at once.
    pub const REMEMBERED_LOOPS: usize = 16_384;
}

/// Bounds on totals and the HTML page.
pub mod report {
    use crate::model::Elapsed;

    /// Delays that a session keeps exactly, at 8 bytes each. Past this, the commonest kind goes into a histogram.
    pub const EXACT_SAMPLES: usize = 64;
    /// Totals by topic go to a temporary file past this size: about 130,000 topics.
    pub const TOPIC_MEMORY: usize = 16 << 20;
    /// The same by client. It is smaller, because a client is looked up once a session and not once a packet.
    pub const CLIENT_MEMORY: usize = 2 << 20;
    /// Intervals of time in memory. Past this an automatic step grows, and a chosen one uses a temporary file.
    pub const INTERVALS: usize = 8192;
    /// A longer silence is taken for a jump of the clock. A device that reports once a week stays within it.
    pub const CLOCK_JUMP: Elapsed = Elapsed::seconds(8 * 86_400);
    /// The longest silence, in intervals, that is listed as rows of zeros.
    pub const SILENT_ROWS: i64 = 1000;
    /// How long a live interval stays open after its end, for packets that diagnosis held back.
    pub const INTERVAL_GRACE: Elapsed = Elapsed::millis(500);
    /// The shortest capture that is projected to a day: several keep-alive periods of a common client.
    pub const PROJECTED_CAPTURE: Elapsed = Elapsed::seconds(300);
    /// The shortest activity of a client that is projected. One burst says nothing of how often it recurs.
    pub const PROJECTED_CLIENT: Elapsed = Elapsed::seconds(60);
    /// Rows of a text table, at 3 kB each while it is laid out.
    pub const TEXT_ROWS: usize = 10_000;
    /// JSON and CSV are sorted by name in batches of this size: about 200,000 rows.
    pub const NAME_SORT_MEMORY: usize = 32 << 20;
    /// The seconds that the live view takes its rates over.
    pub const RECENT_SECONDS: usize = 10;
    /// The names of clients, and of topics, that the live view holds for each second: about 10,000.
    pub const RECENT_MEMORY: usize = 1 << 20;
    /// The seconds in the live view's chart, one to a column of the widest terminal.
    pub const VIEW_SECONDS: usize = 400;
    /// The latest findings that the live view holds.
    pub const VIEW_FINDINGS: usize = 8;

    /// The page's room for sessions and diagrams. The bounds below keep all else under 4 MB.
    pub const PAGE_SESSION_BYTES: usize = 5_500_000;
    /// Characters of a client id or of a level of a topic on the page.
    pub const PAGE_NAME_CHARS: usize = 64;
    /// Characters of a sentence that may quote the capture.
    pub const PAGE_SENTENCE_CHARS: usize = 400;
    /// Different problems on the page, the gravest first.
    pub const PAGE_PROBLEMS: usize = 120;
    /// Clients in the page's tables of bytes and of latency.
    pub const PAGE_CLIENTS: usize = 250;
    /// The heaviest topics, which the page's tree always shows.
    pub const TREE_TOPICS: usize = 300;
    /// Further branches near the root of the tree, so that one with many light topics is seen.
    pub const TREE_UPPER_BRANCHES: usize = 200;
    /// All the branches of the tree.
    pub const TREE_BRANCHES: usize = 1500;
    /// Levels of the tree. The rest of a deeper topic is its last level.
    pub const TREE_DEPTH: usize = 8;
    /// Clients whose latency the page tells apart. Later ones count only overall.
    pub const LATENCY_CLIENTS: usize = 16_384;
    /// The same for `sessions --latency`, at about 500 bytes each.
    pub const LISTED_LATENCY_CLIENTS: usize = 100_000;
    /// The page lists this many sessions from the start of the capture, beside those with findings.
    pub const FIRST_SESSIONS: usize = 1000;
    /// It also lists this many of the heaviest.
    pub const HEAVIEST_SESSIONS: usize = 100;
    /// Packets that are drawn from the start of each of the first sessions.
    pub const OPENING_STEPS: usize = 6;
    /// Further packets that the first sessions share, so that a small capture is drawn whole.
    pub const SHARED_STEPS: usize = 6000;
    /// The most of those that one session takes.
    pub const SESSION_STEPS: usize = 1500;
    /// Packets drawn on each side of a finding, and at the end of a session. A live session holds 32 bytes for each.
    pub const CONTEXT_STEPS: usize = 5;
    /// Live sessions that hold them. Any more are drawn only from a finding onwards.
    pub const TRACED_SESSIONS: usize = 25_000;
    /// Findings of one problem that are drawn in one session.
    pub const DRAWN_PER_SESSION: usize = 5;
    /// Sessions in which one problem is drawn.
    pub const DRAWN_SESSIONS: usize = 40;
    /// Findings that are drawn in all. The first of each problem is drawn in any case.
    pub const DRAWN_FINDINGS: usize = 1000;
}

/// Bounds on what is held for output.
pub mod output {
    /// Output is written in pieces of this size: few system calls, and still within the cache.
    pub const WRITE_BUFFER: usize = 128 << 10;
    /// Such pieces that may wait for the thread that writes them.
    pub const BUFFERS_BEHIND: usize = 4;
    /// Text that `decode` reads: a dump of a packet of some megabytes.
    pub const PASTED_TEXT: usize = 16 << 20;
    /// Rows that wait to be put in order go to a temporary file past this size. As many again are on their way there.
    pub const SPOOL_MEMORY: usize = 6 << 20;
}
