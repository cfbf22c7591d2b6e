//! Carries what a rule has learnt of a client over to its next connection.

use crate::fleet::{ClientKey, ClientMap};
use crate::model::Elapsed;
use crate::rules::connection::capture::limit_reached;
use crate::rules::context::Context;

/// How long a client is remembered for its next connection, unless a rule needs less.
pub const A_DAY: Elapsed = Elapsed::seconds(24 * 3600);

/// Keeps `value` for a later connection, and says so if that has made the map forget others.
pub fn remember<V>(
    map: &mut ClientMap<V>,
    key: ClientKey,
    value: V,
    lifetime: Elapsed,
    cx: &mut Context<'_>,
) {
    map.insert(key, value, cx.evidence.now, lifetime);
    map.take_limit_reached().into_iter().for_each(|cost| limit_reached(cost, cx));
}
