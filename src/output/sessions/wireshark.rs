//! A display filter that shows one session in Wireshark.

use super::tally::Tally;
use crate::output::units::{push_ip, push_number, push_padded};
use crate::sink::Session;

/// Appends the filter. Its bounds keep out other connections between the same ports.
pub fn push_display_filter(out: &mut Vec<u8>, session: &Session, tally: &Tally) {
    let client = session.proxy.as_deref().unwrap_or(&session.client);
    for end in [client, &session.server] {
        out.extend_from_slice(if end.is_ipv4() { b"ip.addr==" } else { b"ipv6.addr==" });
        push_ip(out, end.ip());
        out.extend_from_slice(b" && tcp.port==");
        push_number(out, end.port());
        out.extend_from_slice(b" && ");
    }
    out.extend_from_slice(b"frame.number>=");
    push_number(out, session.first_frame);
    if let Some(last) = tally.last_datagram {
        let millis = last.0.max(0).unsigned_abs().div_ceil(1_000_000);
        out.extend_from_slice(b" && frame.time_epoch<=");
        push_number(out, millis / 1000);
        out.push(b'.');
        push_padded(out, millis % 1000, 3, b'0');
    }
}
