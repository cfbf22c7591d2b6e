//! A kit for making captures and running the binary on them, shared by the tests and the benchmarks.
//!
//! ```ignore
//! let capture = Capture::new();
//! let mut pump = capture.connect();
//! pump.client(V5.connect("pump-7")).server(V5.connack(0));
//! pump.wait(2.0).client(V5.subscribe(1, &[("a/#", 1)]).first_byte(0x80)).close(Server);
//! assert_eq!(capture.save().rules(), ["reserved-flags"]);
//! ```

#![allow(
    dead_code,
    unused_imports,
    reason = "each target that includes the kit uses a different part of it"
)]

mod capture;
mod connection;
mod damage;
mod frame;
mod mqtt;
pub mod property;
// Cargo tells only tests and benchmarks where the binary is.
#[cfg(test)]
mod run;

pub use capture::{BROKER, Capture, device_address};
pub use connection::Side::{self, Client, Server};
pub use connection::{Connection, MSS};
pub use damage::Frames;
pub use frame::{Frame, PcapFile, flag};
pub use mqtt::Version::{self, V5, V31, V311};
pub use mqtt::{Connect, Encode, PINGREQ, PINGRESP, Packet, hex, raw_packet, string, varint};
#[cfg(test)]
pub use run::{BINARY, CAUSE_RULES, CaptureFile, Outcome, json_lines, mqttscope};
