use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::kit::*;
use super::tunnels::{HTTP_CONNECT, SOCKS4, SOCKS5};
use crate::model::{BySide, NoticeKind, Side};
use crate::transport::Port;

/// Any nesting of the layers, on any port.
#[derive(Clone, Copy, Debug)]
struct Layers {
    port: Port,
    proxy: bool,
    /// What the client and the proxy say.
    tunnel: &'static [(Side, &'static [u8])],
    tls: bool,
    /// The upgrade's headers.
    websocket: Option<&'static str>,
    segment_len: usize,
}

impl Layers {
    fn exposed(self) -> Vec<NoticeKind> {
        Vec::from_iter((self.tunnel.len() > 2).then_some(NoticeKind::CleartextCredentials))
    }
}

fn layers() -> impl Strategy<Value = Layers> {
    let port = prop::sample::select(&[Port::Mqtt, Port::SecureMqtt, Port::Other][..]);
    let websocket = prop::option::of(prop::sample::select(&[MQTT_SUBPROTOCOL, DEFLATE][..]));
    let tunnel = prop::sample::select(&[&[], SOCKS4, SOCKS5, HTTP_CONNECT][..]);
    (port, any::<[bool; 2]>(), tunnel, websocket, prop_oneof![1..8usize, 1..2000usize]).prop_map(
        |(port, [proxy, tls], tunnel, websocket, segment_len)| Layers {
            port,
            proxy,
            tunnel,
            tls,
            websocket,
            segment_len,
        },
    )
}

fn writes() -> impl Strategy<Value = Vec<(Side, Vec<u8>)>> {
    let bytes = prop_oneof![vec(any::<u8>(), 1..300), vec(0..3u8, 1..1500)];
    vec((prop::sample::select(&Side::BOTH[..]), bytes), 0..8)
}

/// Connects through the layers, and gives a function that wraps a write in them.
fn connect(layers: Layers) -> (Wire, impl FnMut(Side, &[u8]) -> Vec<u8>) {
    let mut wire = Wire::new(layers.port, true);
    wire.segment_len = layers.segment_len;
    wire.context.add_key_log(key_log().concat().as_bytes());
    if layers.proxy {
        wire.send(Side::Client, b"PROXY TCP4 192.0.2.7 192.0.2.1 4711 1883\r\n");
    }
    for (side, bytes) in layers.tunnel {
        wire.send(*side, bytes);
    }
    let mut tls = layers.tls.then(|| TlsPeers::connect(&mut wire, ""));
    let mut seal = move |side, bytes: Vec<u8>| {
        tls.as_mut().map_or(bytes.clone(), |tls| tls.data(side, &bytes))
    };
    if let Some(headers) = layers.websocket {
        for side in Side::BOTH {
            wire.send(side, &seal(side, upgrade(side, headers)));
        }
    }
    let mut deflaters = BySide::<Deflater>::default();
    let mut wrap = move |side, bytes: &[u8]| {
        let framed = match layers.websocket {
            None => bytes.to_vec(),
            Some(DEFLATE) => frame(side, 0xc2, &deflaters[side].message(bytes)),
            Some(_) => frame(side, 0x82, bytes),
        };
        seal(side, framed)
    };
    wire.send(Side::Client, &wrap(Side::Client, CONNECT));
    (wire, wrap)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_layers_and_any_split_give_the_same_bytes_and_account_for_all(layers in layers(), writes in writes()) {
        let (mut wire, mut wrap) = connect(layers);
        let mut meant = BySide([CONNECT.to_vec(), Vec::new()]);
        for (side, bytes) in writes {
            wire.send(side, &wrap(side, &bytes));
            meant[side].extend(bytes);
        }
        let (sent, exposed) = (wire.sent, layers.exposed());
        let seen = wire.finish();
        prop_assert_eq!((seen.recognised, seen.remarks(), seen.accounted, &seen.bytes), (true, exposed, sent, &meant));
        let wrapping = &seen.wrapping;
        prop_assert_eq!(
            [wrapping.proxied_client.is_some(), wrapping.tls.is_some(), wrapping.websocket.is_some()],
            [layers.proxy, layers.tls, layers.websocket.is_some()]
        );
    }

    #[test]
    fn a_loss_is_reported_as_a_gap_and_never_as_a_fault(
        layers in layers(),
        writes in writes(),
        losses in vec(prop::option::of(any::<[prop::sample::Index; 2]>()), 8),
    ) {
        let (mut wire, mut wrap) = connect(layers);
        let mut meant = BySide([CONNECT.to_vec(), Vec::new()]);
        for ((side, bytes), loss) in writes.into_iter().zip(losses) {
            let wrapped = wrap(side, &bytes);
            meant[side].extend(bytes);
            let Some([start, len]) = loss else {
                wire.send(side, &wrapped);
                continue;
            };
            let (before, rest) = wrapped.split_at(start.index(wrapped.len()));
            let (lost, after) = rest.split_at(1 + len.index(rest.len()));
            wire.send(side, before).lose(side, lost.len()).send(side, after);
        }
        let seen = wire.finish();
        prop_assert_eq!(seen.remarks(), layers.exposed());
        for side in Side::BOTH {
            let intact = seen.gaps[side].first().map_or(meant[side].len(), |gap| gap.0);
            prop_assert_eq!(&seen.bytes[side][..intact], &meant[side][..intact]);
        }
    }

    #[test]
    fn arbitrary_bytes_are_never_counted_twice_or_shown_as_decrypted(layers in layers(), writes in writes()) {
        let (mut wire, _) = connect(layers);
        for (side, bytes) in writes {
            wire.send(side, &bytes);
        }
        let sent = wire.sent;
        let seen = wire.finish();
        prop_assert!(Side::BOTH.iter().all(|&side| seen.accounted[side] <= sent[side]));
        prop_assert!(!layers.tls || seen.bytes.0 == [CONNECT, &[]]);
    }
}
