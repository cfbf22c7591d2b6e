//! What a port number says about the protocol.

/// What the server's port promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    /// 1883, a port that the user named, or a listener that has already spoken MQTT.
    Mqtt,
    /// 8883 or 8084.
    SecureMqtt,
    /// Nothing.
    Other,
}

impl Port {
    /// What `number` promises by itself. `named` are the user's further MQTT ports.
    pub fn of(number: u16, named: &[u16]) -> Self {
        match number {
            _ if named.contains(&number) => Self::Mqtt,
            1883 => Self::Mqtt,
            8883 | 8084 => Self::SecureMqtt,
            _ => Self::Other,
        }
    }
}
