//! A RST that neither end sent.

use super::{idle_drop, stall};
use crate::connection::path::OTHER_TTL;
use crate::connection::{ForgedReset, Forgery};
use crate::fleet::{End, Ending};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "reset-in-transit",
        family: Network,
        summary: "A RST came from a middlebox",
        meaning: "The RST has another TTL than the segments of the side in whose name it came, or it answered sooner \
            than that side can. Each end then believes that the other hung up.",
        thresholds: sentences![
            "A TTL that is off by {OTHER_TTL} or more is proof. One that is slightly higher makes it probable.",
        ],
        remedy: "Look in the logs of the firewalls, NATs and load balancers on the way, for a rule or a timeout.",
        explains: stall::EFFECTS,
    }
    FORGED_RESET: [],
}

#[derive(Default)]
pub struct ResetInTransit;

impl ConnectionRule for ResetInTransit {
    fn close(&mut self, ending: &Ending, cx: &mut Context<'_>) {
        if ending.end == End::ResetInTransit
            && let Some(forged) = cx.evidence.forged_reset(cx.session)
            && idle_drop::refused_after_idle_time(ending, cx).is_none()
        {
            report(forged, ending, cx);
        }
    }
}

fn report(ForgedReset { claims, reset, sign }: ForgedReset, ending: &Ending, cx: &mut Context<'_>) {
    let noun = claims.noun();
    let (usual_ttl, sentence) = match sign {
        Forgery::Ttl { usual, .. } => (
            Some(usual),
            format!(
                "The RST has a TTL of {}, and the {noun}'s own segments have {usual}.",
                reset.ttl
            ),
        ),
        Forgery::TooSoon { after, round_trip } => {
            (None, format!("The RST answered within {after}, and the {noun} is {round_trip} away."))
        }
    };
    let idle = Some(reset.silence).filter(|&it| cx.evidence.is_longest_silence(it));
    cx.raise(&FORGED_RESET, None, reset.at.origin(), ending.reason.clone())
        .variant(if idle.is_some() { "idle" } else { "busy" })
        .inferred(!sign.is_certain())
        .detail(sentence)
        .details(
            idle.map(|it| {
                format!("It came after {it} of silence: try a keep-alive well below that.")
            }),
        )
        .fact("in_the_name_of", claims.name())
        .fact("ttl", reset.ttl)
        .fact("usual_ttl", usual_ttl)
        .fact("silence_ms", reset.silence);
}
