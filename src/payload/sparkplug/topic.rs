//! Sparkplug B's topics: `spBv1.0/GROUP/TYPE/NODE[/DEVICE]`.

const NAMESPACE: &[u8] = b"spBv1.0/";
/// Where a Sparkplug-aware broker retains a copy of each birth message.
const CERTIFICATES: &[u8] = b"$sparkplug/certificates/spBv1.0/";

/// What the topics of Sparkplug B payloads begin with.
pub const TOPIC_PREFIXES: &[&[u8]] = &[NAMESPACE, CERTIFICATES];

/// The types of message that carry protobuf. A host's STATE carries JSON or text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageType {
    NodeBirth,
    NodeData,
    NodeCommand,
    NodeDeath,
    DeviceBirth,
    DeviceData,
    DeviceCommand,
    DeviceDeath,
}

impl MessageType {
    fn parse(level: &[u8]) -> Option<Self> {
        Some(match level {
            b"NBIRTH" => Self::NodeBirth,
            b"NDATA" => Self::NodeData,
            b"NCMD" => Self::NodeCommand,
            b"NDEATH" => Self::NodeDeath,
            b"DBIRTH" => Self::DeviceBirth,
            b"DDATA" => Self::DeviceData,
            b"DCMD" => Self::DeviceCommand,
            b"DDEATH" => Self::DeviceDeath,
            _ => return None,
        })
    }

    pub const fn is_birth(self) -> bool {
        matches!(self, Self::NodeBirth | Self::DeviceBirth)
    }
}

/// The topic of an edge node, or of one of its devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topic<'a> {
    pub group: &'a [u8],
    pub kind: MessageType,
    pub node: &'a [u8],
    pub device: Option<&'a [u8]>,
    /// The message is the broker's copy of an earlier one.
    pub is_certificate: bool,
}

impl<'a> Topic<'a> {
    pub fn parse(topic: &'a [u8]) -> Option<Self> {
        let (rest, is_certificate) = match topic.strip_prefix(NAMESPACE) {
            Some(rest) => (rest, false),
            None => (topic.strip_prefix(CERTIFICATES)?, true),
        };
        let mut levels = rest.splitn(4, |&byte| byte == b'/');
        let (group, kind, node) =
            (levels.next()?, MessageType::parse(levels.next()?)?, levels.next()?);
        let device = levels.next().filter(|device| !device.is_empty());
        Some(Self { group, kind, node, device, is_certificate })
    }
}
