//! What is added up for a session until its row is written.

use crate::model::Time;
use crate::report::Latencies;
use crate::sink::Ending;

/// It fills one cache line, since every datagram updates it.
#[derive(Default)]
#[repr(align(64))]
pub struct Tally {
    pub number: u64,
    pub packets: u64,
    pub mqtt_bytes: u64,
    pub ip_bytes: u64,
    pub last_datagram: Option<Time>,
    pub latencies: Option<Box<Latencies>>,
    pub ending: Option<Box<Ending>>,
}
