//! A path that carries small segments and silently drops large ones.

use super::stall;
use crate::connection::path::{ALWAYS_FITS, HOLE_PATIENCE};
use crate::connection::{LargeLoss, PathFailure};
use crate::fleet::Ending;
use crate::model::{IcmpKind, Side};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "mtu-black-hole",
        family: Network,
        summary: "Full-size segments never arrive, and small ones do",
        meaning: "A tunnel or a cellular link has a smaller MTU than the two ends assume, and the ICMP error that would \
            tell them is lost. Pings and short messages work. The first long message or certificate blocks the \
            connection for good.",
        thresholds: sentences![
            "At the sender, a segment of over {ALWAYS_FITS} bytes is sent again and again, while smaller ones got \
                through.",
            "At the receiver, a small segment waits {HOLE_PATIENCE} behind such a hole.",
        ],
        remedy: "Lower the MTU of the device's interface, to 1280 for a start, or clamp the MSS on the router. Let \
            ICMP \"fragmentation needed\" and \"packet too big\" through the firewalls.",
        explains: stall::EFFECTS,
    }
    BLACK_HOLE: [],
}

#[derive(Default)]
pub struct BlackHole;

impl ConnectionRule for BlackHole {
    fn tick(&mut self, cx: &mut Context<'_>) {
        look(None, cx);
    }

    fn close(&mut self, ending: &Ending, cx: &mut Context<'_>) {
        look(Some(ending), cx);
    }
}

fn look(ending: Option<&Ending>, cx: &mut Context<'_>) {
    if let Some(PathFailure::BlackHole { sender, sign }) = stall::failure(ending, cx)
        && !cx.has_raised(&BLACK_HOLE, None)
    {
        report(sender, sign, cx);
    }
}

fn report(sender: Side, sign: LargeLoss, cx: &mut Context<'_>) {
    let (health, peer) = (&cx.evidence.link.health[sender], sender.peer().noun());
    let is_overtaken = health.trouble().is_some_and(|it| it.is_overtaken);
    let icmp = health.trouble().and_then(|it| it.icmp);
    let too_big = icmp.filter(|it| matches!(it.kind, IcmpKind::TooBig { .. }));
    let (at, lost, is_certain, sentence) = match sign {
        LargeLoss::Resent(run) => {
            let life = match run.peer_spoke {
                _ if is_overtaken => {
                    format!(", while the {peer} acknowledged smaller ones behind them")
                }
                Some(at) => format!(", while the {peer} was still heard in frame {}", at.frame),
                None => String::new(),
            };
            let sentence = format!("{}{life}.", stall::describe(sender, &run));
            (run.first.at, u32::from(run.first.size), is_overtaken || too_big.is_some(), sentence)
        }
        LargeLoss::Missing(hole) => {
            let sentence = format!(
                "A small segment arrived behind {} bytes that never did. The {peer} lacks them too, so the capture \
                 is not at fault.",
                hole.len
            );
            (hole.since, hole.len, false, sentence)
        }
    };
    let passed = Some(health.largest_delivered).filter(|&it| it > 0 && u32::from(it) < lost);
    let message = format!(
        "large segments from the {} never arrive: the path's MTU is {}too small",
        sender.noun(),
        if is_certain { "" } else { "probably " }
    );
    cx.raise(&BLACK_HOLE, None, at.origin(), message)
        .variant(sender.name())
        .inferred(!is_certain)
        .detail(sentence)
        .details(passed.map(|it| format!("The largest that was acknowledged had {it} bytes.")))
        .details(
            too_big
                .map(|it| format!("{} sent ICMP \"{}\", and that was ignored.", it.from, it.kind)),
        )
        .fact("from", sender.name())
        .fact("lost_bytes", lost)
        .fact("largest_delivered_bytes", passed);
}
