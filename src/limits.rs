//! Every bound on memory and waiting, by stage. `docs/limits.md` lists them for users.

/// Bounds on reading files and interfaces.
pub mod capture {}

/// Bounds on links, tunnels and IP fragments.
pub mod net {}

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
