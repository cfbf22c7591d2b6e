//! The PROXY header that a load balancer writes before the client's own bytes.

use std::net::{IpAddr, SocketAddr};

use super::outlet::Outlet;
use super::prefix::{Match, starts_with};
use crate::model::{NoticeKind, Origin, Overhead, Side};

const V1_SIGNATURE: &[u8] = b"PROXY ";
const V1_LONGEST: usize = 107;
const V2_SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
const V2_FIXED: usize = 16;

/// A whole header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub len: usize,
    version: u8,
    /// Absent where the balancer speaks for itself, as in a health check.
    client: Option<SocketAddr>,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Match<Self> {
        let text = starts_with(bytes, V1_SIGNATURE).and_then(|()| parse_v1(bytes));
        text.or_else(|| starts_with(bytes, V2_SIGNATURE).and_then(|()| parse_v2(bytes)))
    }

    pub fn report(self, origin: Origin, out: &mut Outlet<'_>) {
        out.overhead(Side::Client, Overhead::Proxy, self.len);
        let text = match self.client {
            Some(client) => {
                out.describe(|wrapping| wrapping.proxied_client = Some(client));
                format!("PROXY v{} header: the client is {client}", self.version)
            }
            None => format!("PROXY v{} header with no client address", self.version),
        };
        out.notice(NoticeKind::Step, Side::Client, origin, text);
    }
}

fn parse_v1(bytes: &[u8]) -> Match<Header> {
    let Some(end) = memchr::memmem::find(&bytes[..bytes.len().min(V1_LONGEST)], b"\r\n") else {
        return if bytes.len() < V1_LONGEST { Match::Maybe } else { Match::No };
    };
    let line = String::from_utf8_lossy(&bytes[..end]);
    let client = match line.split(' ').collect::<Vec<_>>()[1..] {
        ["UNKNOWN", ..] => None,
        ["TCP4" | "TCP6", address, _, port, _] => match (address.parse(), port.parse()) {
            (Ok(address), Ok(port)) => Some(SocketAddr::new(address, port)),
            _ => return Match::No,
        },
        _ => return Match::No,
    };
    Match::Yes(Header { len: end + 2, version: 1, client })
}

fn parse_v2(bytes: &[u8]) -> Match<Header> {
    const LOCAL: u8 = 0x20;
    const PROXY: u8 = 0x21;
    let Some(&[.., command, family, high, low]) = bytes.first_chunk::<V2_FIXED>() else {
        return Match::Maybe;
    };
    let len = V2_FIXED + usize::from(u16::from_be_bytes([high, low]));
    let client = match (command, family >> 4, bytes.get(V2_FIXED..len)) {
        (LOCAL | PROXY, _, None) => return Match::Maybe,
        (PROXY, 1, Some(addresses)) => source::<4>(addresses),
        (PROXY, 2, Some(addresses)) => source::<16>(addresses),
        (LOCAL | PROXY, _, _) => None,
        _ => return Match::No,
    };
    Match::Yes(Header { len, version: 2, client })
}

/// The first of two addresses of `N` bytes, with the first of the two ports that follow them.
fn source<const N: usize>(addresses: &[u8]) -> Option<SocketAddr>
where
    IpAddr: From<[u8; N]>,
{
    let port = u16::from_be_bytes(*addresses.get(2 * N..)?.first_chunk()?);
    Some(SocketAddr::new(IpAddr::from(*addresses.first_chunk()?), port))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn v2(rest: &[u8]) -> Vec<u8> {
        [V2_SIGNATURE, rest].concat()
    }

    #[test]
    fn both_versions_give_the_client_and_wait_for_their_last_byte() {
        let mut ipv6 = v2(&[0x21, 0x21, 0, 36]);
        ipv6.extend([1u128, 2].iter().flat_map(|address| address.to_be_bytes()));
        ipv6.extend([0, 9, 7, 91]);
        let headers = [
            (b"PROXY TCP4 192.0.2.7 192.0.2.1 4711 1883\r\n".to_vec(), Some("192.0.2.7:4711")),
            (b"PROXY TCP6 2001:db8::7 ::1 4711 1883\r\n".to_vec(), Some("[2001:db8::7]:4711")),
            (b"PROXY UNKNOWN\r\n".to_vec(), None),
            (
                v2(&[0x21, 0x11, 0, 16, 192, 0, 2, 7, 192, 0, 2, 1, 0, 80, 7, 91, 4, 0, 1, 0]),
                Some("192.0.2.7:80"),
            ),
            (ipv6, Some("[::1]:9")),
            (v2(&[0x20, 0, 0, 0]), None),
        ];
        for (bytes, client) in headers {
            let Match::Yes(header) = Header::parse(&[&bytes[..], b"\x10\x0c"].concat()) else {
                panic!("{bytes:?} is a header");
            };
            assert_eq!(header.len, bytes.len());
            assert_eq!(header.client.map(|client| client.to_string()).as_deref(), client);
            assert!((0..bytes.len()).all(|len| Header::parse(&bytes[..len]) == Match::Maybe));
        }
    }

    #[test]
    fn text_that_only_begins_like_a_header_is_not_one() {
        assert_eq!(Header::parse(b"PROXY is down\r\n"), Match::No);
        assert_eq!(Header::parse(b"PROXY TCP4 a b 1 2\r\n"), Match::No);
        assert_eq!(Header::parse(&v2(&[0x31, 0x11, 0, 0])), Match::No);
    }
}
