//! Requests that are turned down with a code.

use crate::connection::{
    Acknowledgement, Connect, Effect, FilterAnswer, IdForm, PacketContext, REACTION, Transition,
};
use crate::fleet::{End, Ending};
use crate::model::Side;
use crate::mqtt::{PacketType, Property, Reason, flags, quoted};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;
use crate::rules::finding::Finding;

rule! {
    RULE {
        name: "request-refused",
        summary: "A connect, subscribe or publish is turned down",
        meaning: "The answer carries a failure code, or the broker ends the connection with one. Many clients do not \
            look at it, and carry on.",
        remedy: "Act on the code that the finding names: most often the credentials or the permissions.",
        explains: &["reconnect-loop"],
    }
    pub REFUSED: [],
    SUBSCRIPTION_REFUSED_FOR_QOS: [cite("", "3.2.2-10")],
    ID_REFUSED: [cite("3.1.3-5", "3.1.3-5")],
}

/// Mosquitto's `max_keepalive` is rarely set below this.
const USUAL_KEEP_ALIVE: u16 = 60;

#[derive(Default)]
pub struct Refusals;

impl ConnectionRule for Refusals {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        if let Some(answer) = &transition.subscriptions {
            let refused = answer.filters.iter().filter(|it| it.reason.is_failure());
            refused.for_each(|it| filter_refused(packet, it, cx));
        } else if packet.packet.code != 0 && packet.packet.reason().is_failure() {
            judge_failure(packet, transition.effect, cx);
        }
    }

    fn close(&mut self, ending: &Ending, cx: &mut Context<'_>) {
        if ending.end == End::Refused
            && let Some(connack) = cx.connection.inference.as_ref().and_then(|it| it.connack)
        {
            let message = "the broker probably refuses the connection: it hangs up straight after its first answer";
            cx.raise(&REFUSED, None, connack, message).inferred(true).about(PacketType::Connack).variant("encrypted").advise(
                "The code is encrypted. Check the user name, password and client id, or read the code with --keylog FILE.",
            );
        }
    }
}

/// Tells of a refusal, which is no one's fault.
fn refuse<'c>(
    packet: &PacketContext<'_>,
    what: &str,
    reason: Reason,
    cx: &'c mut Context<'_>,
) -> &'c mut Finding {
    let (noun, label, code) = (packet.sender.noun(), reason.label(), reason.code);
    let finding = cx.raise(
        &REFUSED,
        None,
        packet.origin,
        format!("the {noun} {what}: {label} (0x{code:02x})"),
    );
    let words = packet.packet.property(Property::ReasonString).and_then(|value| value.bytes());
    finding.code = Some(code);
    finding
        .about(packet.kind())
        .fact("code", code)
        .details(words.map(|it| format!("It says {}.", quoted(it))))
}

#[cold]
fn judge_failure(packet: &PacketContext<'_>, effect: Effect, cx: &mut Context<'_>) {
    let (reason, connection) = (packet.packet.reason(), cx.connection);
    match effect {
        Effect::Connack => {
            let connect = connection.handshake.complete_connect();
            let (variant, advice) = advice(reason, connect, cx.session.keep_alive).unzip();
            let finding = refuse(packet, "refuses the connection", reason, cx);
            finding.variant(variant.unwrap_or_default()).advice = advice;
            if is_about_id(reason) && connect.is_some_and(|it| it.id == IdForm::Plain) {
                finding.cite(&ID_REFUSED, reason.version);
            }
        }
        Effect::Acknowledgement(Acknowledgement::Awaited { request, .. })
            if request.last == PacketType::Publish =>
        {
            refuse(packet, &format!("refuses the PUBLISH in frame {}", request.frame), reason, cx);
        }
        Effect::Disconnect => {
            // These have findings of their own.
            let is_provoked = connection.offence.as_ref().is_some_and(|it| {
                it.sender != packet.sender && packet.origin.time - it.time < REACTION
            });
            let is_told = is_provoked
                || matches!(reason.code, Reason::KEEP_ALIVE_TIMEOUT | Reason::SESSION_TAKEN_OVER)
                || !cx.findings.is_empty();
            if !is_told && (packet.sender == Side::Server || reason.blames_a_packet()) {
                // A broker that shuts down says so to everyone.
                refuse(packet, "ends the connection", reason, cx).awaits_cause =
                    reason.code == Reason::SERVER_SHUTTING_DOWN;
            }
        }
        _ => {}
    }
}

#[cold]
fn filter_refused(packet: &PacketContext<'_>, answer: &FilterAnswer, cx: &mut Context<'_>) {
    let (reason, subscribes) = (answer.reason, packet.kind() == PacketType::Suback);
    let limits = cx.connection.handshake.limits_binding(Side::Client);
    let is_above_maximum =
        limits.is_some_and(|(it, _)| flags::MAXIMUM_QOS.of(answer.options) > it.highest_qos);
    let verb = if subscribes { "the subscription to" } else { "to unsubscribe from" };
    let finding = refuse(packet, &format!("refuses {verb} {}", quoted(&answer.filter)), reason, cx);
    finding.on_topic(&answer.filter);
    if subscribes && is_above_maximum && reason.code != 0x87 {
        finding.cite(&SUBSCRIPTION_REFUSED_FOR_QOS, reason.version).variant("QoS").detail(
            "It asks for more than the broker's Maximum QoS, which is no reason to refuse it.",
        );
    } else if subscribes {
        finding.detail("The connection stays up, and nothing arrives for this filter.");
    }
}

/// Whether CONNACK turns down the credentials.
pub fn is_about_login(reason: Reason) -> bool {
    matches!(reason.code, 4 | 5 | 0x86 | 0x87)
}

fn is_about_id(reason: Reason) -> bool {
    matches!(reason.code, 2 | 0x85)
}

/// The likely cause of a refused connection, and what the client can do.
fn advice(
    reason: Reason,
    connect: Option<&Connect>,
    keep_alive: Option<u16>,
) -> Option<(&'static str, String)> {
    let has_id = connect.is_some_and(|it| it.id != IdForm::Empty);
    let has_plain_id = connect.is_some_and(|it| it.id == IdForm::Plain);
    let (variant, advice) = match (reason.code, keep_alive) {
        (1 | 0x84, _) if connect.is_some_and(|it| it.limits.is_some()) => {
            ("MQTT 5", "It does not speak MQTT 5: connect with 3.1.1.")
        }
        (1 | 0x84, _) => ("", "It does not speak this version of MQTT."),
        // Before MQTT 5 a broker has no code for a keep-alive above its limit, and Mosquitto sends this one.
        (2, Some(seconds))
            if has_plain_id || (has_id && !(1..=USUAL_KEEP_ALIVE).contains(&seconds)) =>
        {
            let asked = if seconds == 0 { "is off".to_owned() } else { format!("is {seconds} s") };
            let id = if has_plain_id {
                "Every broker must allow this client id"
            } else {
                "The client id may be sound"
            };
            let advice = format!(
                "{id}. The keep-alive {asked}, and Mosquitto answers so when that is off or above its `max_keepalive`. \
                 Try a shorter keep-alive, and then check the broker's rules on client ids."
            );
            return Some(("keep-alive", advice));
        }
        _ if is_about_id(reason) && has_plain_id => (
            "allow-list",
            "Every broker must allow this form of client id. Check its rules on client ids.",
        ),
        _ if is_about_id(reason) => ("", "Try a client id of up to 23 letters and digits."),
        (3 | 0x88 | 0x89 | 0x97 | 0x9f, _) => {
            ("", "The fault is not in the request: try again later, and back off.")
        }
        _ if is_about_login(reason) && connect.is_some_and(Connect::is_anonymous) => {
            ("anonymous", "CONNECT has no user name or password, and the broker wants them.")
        }
        _ if is_about_login(reason) => (
            "",
            "Check the user name and password, and that this user may connect with this client id.",
        ),
        _ => return None,
    };
    Some((variant, advice.to_owned()))
}
