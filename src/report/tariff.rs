//! How traffic is billed. Every price comes from the user.

use super::{Basis, Counts, Metering};

#[derive(Clone, Copy, Debug, Default)]
pub struct Tariff {
    pub metering: Option<Metering>,
    pub per_byte: Option<f64>,
    pub per_message: Option<f64>,
}

/// What traffic comes to. Messages and cost are absent where the tariff says nothing of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Charge {
    pub bytes: f64,
    pub messages: Option<f64>,
    pub cost: Option<f64>,
}

impl Tariff {
    /// How messages are counted, if they are counted at all.
    pub fn meter(&self) -> Option<Metering> {
        self.metering.or(self.per_message.map(|_| Metering::WHOLE))
    }

    pub fn has_price(&self) -> bool {
        self.per_byte.or(self.per_message).is_some()
    }

    pub fn charge(&self, counts: Counts, basis: Basis) -> Charge {
        let (bytes, messages) = (counts.bytes(basis) as f64, counts.metered as f64);
        let cost =
            bytes * self.per_byte.unwrap_or(0.0) + messages * self.per_message.unwrap_or(0.0);
        Charge {
            bytes,
            messages: self.meter().map(|_| messages),
            cost: self.has_price().then_some(cost),
        }
    }
}

impl Charge {
    pub fn times(self, factor: f64) -> Self {
        let scale = |amount| amount * factor;
        Self {
            bytes: scale(self.bytes),
            messages: self.messages.map(scale),
            cost: self.cost.map(scale),
        }
    }
}
