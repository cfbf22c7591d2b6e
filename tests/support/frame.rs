//! One TCP segment as a capture holds it, and the file that it is written to.

use std::io::Write;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use etherparse::{IpHeaders, IpNumber, Ipv4Header, PacketBuilder, TcpHeader, TcpOptionElement};
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapWriter};

/// The bits of [`Frame::flags`].
pub mod flag {
    pub const FIN: u8 = 0x01;
    pub const SYN: u8 = 0x02;
    pub const RST: u8 = 0x04;
    pub const PSH: u8 = 0x08;
    pub const ACK: u8 = 0x10;
}

/// A segment kept as fields, so that damage can change it before its checksums are computed.
#[derive(Clone, Debug)]
pub struct Frame {
    /// Since the Unix epoch.
    pub time: Duration,
    pub from: SocketAddr,
    pub to: SocketAddr,
    pub ip_id: u16,
    pub ttl: u8,
    pub window: u16,
    pub seq: u32,
    pub ack: u32,
    pub flags: u8,
    pub payload: Vec<u8>,
    /// How many bytes of the Ethernet frame the capture keeps.
    pub snaplen: usize,
}

impl Frame {
    /// The whole Ethernet frame, before any cut by `snaplen`.
    pub fn ethernet(&self) -> Vec<u8> {
        let link = PacketBuilder::ethernet2(mac_address(self.from), mac_address(self.to));
        let ip = match (self.from.ip(), self.to.ip()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => {
                let mut header =
                    Ipv4Header::new(0, self.ttl, IpNumber::TCP, from.octets(), to.octets())
                        .unwrap();
                header.identification = self.ip_id;
                link.ip(IpHeaders::Ipv4(header, Default::default()))
            }
            (IpAddr::V6(from), IpAddr::V6(to)) => link.ipv6(from.octets(), to.octets(), self.ttl),
            _ => panic!("{} and {} are of different address families", self.from, self.to),
        };
        let tcp = ip.tcp_header(self.tcp_header());
        let mut bytes = Vec::with_capacity(tcp.size(self.payload.len()));
        tcp.write(&mut bytes, &self.payload).unwrap();
        bytes
    }

    fn tcp_header(&self) -> TcpHeader {
        let mut header = TcpHeader::new(self.from.port(), self.to.port(), self.seq, self.window);
        header.acknowledgment_number = self.ack;
        [header.fin, header.syn, header.rst, header.psh, header.ack] =
            [flag::FIN, flag::SYN, flag::RST, flag::PSH, flag::ACK]
                .map(|bit| self.flags & bit != 0);
        if header.syn {
            let mss = TcpOptionElement::MaximumSegmentSize(super::MSS as u16);
            header
                .set_options(&[mss, TcpOptionElement::Noop, TcpOptionElement::WindowScale(7)])
                .unwrap();
        }
        header
    }
}

/// A locally administered address that follows from the IP address.
fn mac_address(host: SocketAddr) -> [u8; 6] {
    let [a, b, c, d] = match host.ip() {
        IpAddr::V4(ip) => ip.octets(),
        IpAddr::V6(ip) => (ip.to_bits() as u32).to_be_bytes(),
    };
    [2, 0, a, b, c, d]
}

/// An Ethernet pcap file, written frame by frame.
pub struct PcapFile<W: Write>(PcapWriter<W>);

impl<W: Write> PcapFile<W> {
    pub fn new(out: W) -> Self {
        let header = PcapHeader { snaplen: 262_144, ..PcapHeader::default() };
        Self(PcapWriter::with_header(out, header).unwrap())
    }

    pub fn write(&mut self, frame: &Frame) {
        self.write_ethernet(frame.time, &frame.ethernet(), frame.snaplen);
    }

    /// For frames that are not plain TCP over IP, such as tunnels.
    pub fn write_ethernet(&mut self, time: Duration, bytes: &[u8], snaplen: usize) {
        let kept = &bytes[..bytes.len().min(snaplen)];
        self.0.write_packet(&PcapPacket::new(time, bytes.len() as u32, kept).unwrap()).unwrap();
    }
}
