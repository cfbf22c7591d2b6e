//! A server that hangs up before it answers CONNECT or the TLS hello.

use crate::connection::{Effect, IdForm, PacketContext, Transition};
use crate::fleet::{End, Ending, Fleet, ListenerId, Listeners, PROMPT};
use crate::model::{Handshake, Hangup, Origin, Side};
use crate::mqtt::{TLS_PORT, Version};
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "connect-dropped",
        summary: "The server hangs up before it answers CONNECT or the TLS hello",
        meaning: "It accepted the TCP connection, and closed it without a word. The finding names what the attempt has \
            and no accepted one on that listener had: a PROXY header, the wrong port, or an unusual CONNECT.",
        remedy: "Read the broker's log. Check its limit on connections and its list of allowed addresses, and that a \
            balancer in front of it has a working backend.",
        explains: &["reconnect-loop", "invalid-connect"],
    }
    DROPPED: [],
}

/// Most CONNECTs are far shorter, and some brokers take no more before they know the client.
const LARGE_CONNECT: usize = 1024;
/// The longest keep-alive that the large clouds accept, in seconds.
const LONG_KEEP_ALIVE: u16 = 1200;

/// Something about an attempt that some servers hang up over.
struct Peculiarity {
    is_there: fn(&Context<'_>) -> bool,
    /// It follows "the attempt".
    words: &'static str,
    advice: &'static str,
}

/// The likeliest first.
const PECULIARITIES: &[Peculiarity] = &[
    Peculiarity {
        is_there: |cx| {
            // Made-up frames are plain, whatever was on the wire.
            let is_plain = cx.session.tls().is_none() && cx.evidence.shows_network();
            cx.session.server.port() == TLS_PORT && is_plain && has_connect(cx)
        },
        words: "is plain MQTT, on the port for TLS",
        advice: "Turn on TLS in the client, or connect to the plain listener, usually on port 1883.",
    },
    Peculiarity {
        is_there: |cx| cx.session.wrapping.as_ref().is_some_and(|it| it.proxied_client.is_some()),
        words: "begins with a PROXY header",
        advice: "Turn on the PROXY protocol for this listener, or turn it off in the balancer.",
    },
    Peculiarity {
        is_there: |cx| {
            cx.session.wrapping.as_ref().is_some_and(|it| it.websocket.is_some())
                && cx.connection.handshake.connect_writes > 1
        },
        words: "has its CONNECT split over several WebSocket frames",
        advice: "That is legal, and some brokers read only the first frame. Send CONNECT in one frame.",
    },
    Peculiarity {
        is_there: |cx| {
            cx.connection.handshake.connect.as_ref().is_some_and(|it| it.will_qos() == Some(2))
        },
        words: "has a will at QoS 2",
        advice: "Brokers without QoS 2 hang up on that. Try a will at QoS 1.",
    },
    Peculiarity {
        is_there: |cx| cx.connection.handshake.connect.as_ref().is_some_and(|it| it.retains_will()),
        words: "has a will with RETAIN set",
        advice: "Brokers that retain nothing hang up on that. Try a will without RETAIN.",
    },
    Peculiarity {
        is_there: |cx| {
            cx.connection.handshake.connect.as_ref().is_some_and(|it| it.size > LARGE_CONNECT)
        },
        words: "has a CONNECT of over 1 kB",
        advice: "Check the broker's limit on a packet's size, or shorten the will and the token.",
    },
    Peculiarity {
        is_there: |cx| {
            cx.session.keep_alive.is_some_and(|seconds| !(1..=LONG_KEEP_ALIVE).contains(&seconds))
        },
        words: "has a keep-alive that is off or above 20 minutes",
        advice: "Some brokers allow neither. Try a keep-alive of 60 s.",
    },
    Peculiarity {
        is_there: |cx| {
            cx.connection.handshake.connect.as_ref().is_some_and(|it| it.id == IdForm::Empty)
        },
        words: "has an empty client id",
        advice: "Try a client id of up to 23 letters and digits.",
    },
    Peculiarity {
        is_there: |cx| cx.session.version == Some(Version::V31),
        words: "is in MQTT 3.1",
        advice: "Many brokers no longer speak it. Try MQTT 3.1.1.",
    },
];

fn has_connect(cx: &Context<'_>) -> bool {
    cx.connection.handshake.connect.is_some()
}

/// A bit for each of [`PECULIARITIES`] that the connection has.
fn peculiarities(cx: &Context<'_>) -> u16 {
    PECULIARITIES.iter().enumerate().map(|(bit, it)| u16::from((it.is_there)(cx)) << bit).sum()
}

/// For each listener that has accepted a client, the peculiarities that it has put up with.
#[derive(Default)]
pub struct ConnectDropped(Listeners<Option<u16>>);

impl FleetRule for ConnectDropped {
    type State = ();

    #[inline(always)]
    fn packet(
        &mut self,
        _: &mut (),
        packet: &PacketContext<'_>,
        transition: &Transition,
        _: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        if matches!(transition.effect, Effect::Connack)
            && packet.packet.code == 0
            && let Some(accepted) = self.0.of(cx.session.server, &mut ListenerId::default())
        {
            *accepted = Some(accepted.unwrap_or(0) | peculiarities(cx));
        }
    }

    fn close(&mut self, _: &mut (), ending: &Ending, _: &mut Fleet, cx: &mut Context<'_>) {
        if let Some(hangup) = dropped_at(ending, cx) {
            let accepted =
                self.0.of(cx.session.server, &mut ListenerId::default()).and_then(|it| *it);
            report(&hangup, accepted, cx);
        }
    }
}

/// The server's hang-up, if it came before any answer and nothing else explains it.
pub fn dropped_at(ending: &Ending, cx: &Context<'_>) -> Option<Hangup> {
    let (connection, evidence, session) = (cx.connection, &cx.evidence, cx.session);
    let hangup = connection
        .hangup_of_broker(evidence.link)
        .filter(|_| connection.handshake.connack.is_none())?;
    let is_proxied = session.wrapping.as_ref().is_some_and(|it| it.proxied_client.is_some());
    // A CONNECT that brokers only may reject is a weaker clue than a header that they cannot read.
    let is_unexplained = (ending.end == End::ServerClosed && !ending.is_health_check)
        || (ending.end == End::ProtocolError
            && is_proxied
            && connection.offence.as_ref().is_some_and(|it| !it.is_proven));
    let has_failed_below =
        connection.layer_failure.as_ref().is_some_and(|it| it.0.frame < hangup.origin.frame);
    let has_server_spoken = evidence.link.ends[Side::Server].sent.is_some();
    let awaits_answer = if has_connect(cx) {
        // Where none of the server's bytes is captured, CONNECT's acknowledgement shows where they began.
        let lacks_bytes =
            |connect: Origin| !has_server_spoken && hangup.origin.sent - connect.heard > 1;
        connection.activity.latest[Side::Server].is_none()
            && !connection.handshake.connect.as_ref().is_some_and(|it| lacks_bytes(it.origin))
    } else if let Some(inference) = connection.inference.as_ref().filter(|it| it.connect.is_some())
    {
        inference.connack.is_none() && !evidence.lacks_packets_of(Side::Server)
    } else if session.tls().is_some_and(|tls| tls.handshake == Handshake::HelloSent) {
        !has_server_spoken
    } else {
        // A server is right to drop a client that says nothing for long.
        !has_server_spoken && session.from_start && ending.time - session.started < PROMPT
    };
    let is_certain = evidence.link.is_two_way()
        && evidence.lacks_nothing_from_sender(&hangup)
        && evidence.has_all_packets_of(Side::Server);
    (is_unexplained && !has_failed_below && awaits_answer && is_certain).then_some(hangup)
}

/// `accepted` has the peculiarities of the connections that the listener has accepted, if there were any.
fn report(hangup: &Hangup, accepted: Option<u16>, cx: &mut Context<'_>) {
    let connect = cx.connection.handshake.connect.as_ref();
    let inferred = cx.connection.inference.as_ref().is_some_and(|it| it.connect.is_some());
    let awaited = match connect {
        Some(_) => "before CONNACK",
        None if inferred => "after the TLS handshake, probably before CONNACK",
        None if cx.session.tls().is_some() => "without answering the TLS hello",
        None => "as soon as it had accepted it",
    };
    // What the server had not received is no reason.
    let had_read = connect.is_none_or(|it| cx.evidence.had_received(hangup, it.span));
    let unusual = if had_read { peculiarities(cx) & !accepted.unwrap_or(0) } else { 0 };
    let peculiarity = PECULIARITIES.get(unusual.trailing_zeros() as usize);
    let clue = peculiarity.map_or(String::new(), |it| format!(", and the attempt {}", it.words));
    let (server, age) = (cx.session.server, hangup.origin.time - cx.session.started);
    let is_unheard_of_5 = had_read && accepted.is_none() && cx.session.version == Some(Version::V5);
    let finding = cx.raise(
        &DROPPED,
        None,
        hangup.origin,
        format!("{server} closed the connection {awaited}{clue}"),
    );
    finding
        .inferred(inferred)
        .await_cause()
        .fact("age_ms", age)
        .fact("stands_out", peculiarity.map(|it| it.words));
    match peculiarity {
        Some(it) => finding.variant(it.words).advise(it.advice),
        None if inferred => finding.variant(awaited).advise(
            "Read the broker's log. Many hang up so on a client whose certificate, client id or login they do not allow.",
        ),
        None if !had_read => finding
            .variant(awaited)
            .detail("It had not received CONNECT yet, so nothing in that is to blame."),
        None if accepted.is_some() => finding
            .variant(awaited)
            .detail("It has accepted other clients, and nothing in this attempt stands out."),
        None => finding
            .variant(awaited)
            .detail("Nothing in the attempt stands out.")
            .details(is_unheard_of_5.then_some("An old broker may not speak MQTT 5.")),
    };
}
