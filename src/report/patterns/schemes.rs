//! Naming schemes that are published, so that their levels need no guess.

use crate::mqtt::topic::levels;

/// What a scheme says of a level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Unknown,
    /// It names a device. `+` in a scheme.
    Device,
    /// It names a group of devices, of which there may be only one. `?` in a scheme.
    Group,
    /// It says what a message is. `*` in a scheme, `#` for all further levels, or spelt out.
    Kind,
}

/// The first that fits a topic decides.
const SCHEMES: [&str; 13] = [
    "$SYS/#",
    "$aws/things/+",
    "spBv1.0/STATE/+",
    "spBv1.0/?/*/+/+",
    "zigbee2mqtt/bridge/#",
    "zigbee2mqtt/+",
    "homeassistant/*/+",
    "homie/+",
    "owntracks/?/+",
    "shellies/+",
    // Tasmota.
    "cmnd/?",
    "stat/?",
    "tele/?",
];

/// The role of each level of a topic, without end.
pub fn roles(topic: &[u8]) -> impl Iterator<Item = Role> + use<> {
    let fits = |scheme: &&[u8]| {
        let agree = |(ours, level): (&[u8], _)| {
            matches!(ours, [b'+' | b'?' | b'*' | b'#']) || ours == level
        };
        scheme.first() == topic.first() && levels(scheme).zip(levels(topic)).all(agree)
    };
    let scheme = SCHEMES.into_iter().map(str::as_bytes).find(fits);
    let rest = if scheme.is_some_and(|it| it.ends_with(b"#")) { Role::Kind } else { Role::Unknown };
    let role = |level: &[u8]| match level {
        b"+" => Role::Device,
        b"?" => Role::Group,
        _ => Role::Kind,
    };
    scheme.into_iter().flat_map(levels).map(role).chain(std::iter::repeat(rest))
}
