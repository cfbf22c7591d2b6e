//! The parts of `captures/remake.sh` that Mosquitto's own clients cannot do.

#[path = "../../tests/support/mod.rs"]
mod support;

mod fleet;
mod mistakes;

use std::io::{self, Write};
use std::net::SocketAddr;

use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Make each known mistake against a broker, in a session of its own
    Mistakes { broker: SocketAddr },
    /// Send a broker one SUBSCRIBE with the wrong flags
    WrongFlags { broker: SocketAddr },
    /// Send a broker a PUBLISH whose length counts characters, and log the bytes as a device would
    SerialLog { broker: SocketAddr },
    /// Write the capture of an imagined farm to standard output
    Fleet {
        /// After an update of two devices
        #[arg(long)]
        tuned: bool,
    },
}

fn main() -> io::Result<()> {
    match Task::parse() {
        Task::Mistakes { broker } => mistakes::make_all(broker),
        Task::WrongFlags { broker } => mistakes::wrong_flags(broker),
        Task::SerialLog { broker } => mistakes::serial_log(broker),
        Task::Fleet { tuned } => io::stdout().write_all(&fleet::capture(tuned).frames().to_pcap()),
    }
}
