use super::kit::*;
use crate::model::Side::{Client, Server};
use crate::model::{GapCause, Goodbye, Origin};

#[test]
fn segments_in_any_order_and_overlap_give_the_stream_once() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pieces: Vec<_> = (0..30).map(|index| index * 10..index * 10 + 10).collect();
        pieces.extend((0..20).map(|_| random.i32(0..280)).map(|at| at..at + 20));
        random.shuffle(&mut pieces);
        let mut tap = Tap::connected(0, 0);
        for piece in pieces {
            tap.data(Client, piece, 0);
        }
        assert_eq!(tap.out.bytes[Client], stream(0..300), "seed {seed}");
        assert!(tap.out.gaps.is_empty() && !tap.tcp.holds_segments());
    }
}

#[test]
fn an_answer_waits_for_the_request_that_it_acknowledges() {
    let mut tap = Tap::connected(0, 0);
    tap.data(Server, 0..4, 10).wait(1).data(Client, 0..10, 0);
    assert_eq!(tap.out.order, [Client, Server]);
}

#[test]
fn an_acknowledged_hole_is_soon_the_captures_gap() {
    let mut tap = Tap::connected(0, 0);
    tap.data(Client, 10..20, 0).ack(Server, 0, 20).wait(500);
    assert_eq!(tap.out.gaps, [(Client, Some(10), GapCause::Missed)]);
    assert_eq!(tap.out.bytes[Client], stream(10..20));
}

#[test]
fn an_unacknowledged_hole_waits_for_its_retransmission() {
    let mut tap = Tap::connected(0, 0);
    tap.data(Client, 10..20, 0).ack(Server, 0, 0).wait(60_000).data(Client, 0..10, 0);
    assert_eq!(tap.out.bytes[Client], stream(0..20));
    assert!(tap.out.gaps.is_empty());
}

#[test]
fn a_hole_that_the_receiver_has_too_is_the_networks() {
    let mut tap = Tap::connected(0, 0);
    tap.data(Client, 10..20, 0).ack(Server, 0, 0).flush();
    assert_eq!(tap.out.gaps, [(Client, Some(10), GapCause::Lost)]);
}

#[test]
fn a_syn_that_the_capture_shows_late_belongs_to_its_connection() {
    let mut tap = Tap::default();
    tap.data(Client, 0..10, 0).data(Server, 0..4, 10).send(Server, SYN | ACK, -1..-1, 0);
    tap.data(Server, 4..6, 10);
    assert_eq!(tap.out.bytes[Server], stream(0..6));
    assert!(!tap.was_superseded);
    assert!(tap.send(Server, SYN | ACK, -900_000..-900_000, 0).was_superseded);
}

#[test]
fn a_cut_frame_leaves_a_gap_of_the_rest() {
    let mut tap = Tap::connected(0, 0);
    tap.send_with(Client, ACK, 0..30, 0, |it| it.payload = &it.payload[..12]);
    assert_eq!(tap.out.gaps, [(Client, Some(18), GapCause::Cut)]);
}

#[test]
fn acknowledged_bytes_that_never_show_are_a_gap_at_the_end() {
    let mut tap = Tap::connected(0, 0);
    tap.ack(Server, 0, 25).flush();
    assert_eq!(tap.out.gaps, [(Client, Some(25), GapCause::Missed)]);
}

#[test]
fn a_fin_takes_effect_after_the_bytes_before_it() {
    let mut tap = Tap::connected(0, 0);
    tap.send(Client, FIN | ACK, 10..10, 0);
    assert_eq!(tap.link().hangup, None);
    tap.data(Client, 0..10, 0).send(Server, FIN | ACK, 0..0, 11);
    assert_eq!(tap.link().hangup.map(|it| (it.by, it.how)), Some((Client, Goodbye::Fin)));
    assert!(tap.tcp.is_over());
}

#[test]
fn a_reset_without_ack_acknowledges_nothing_new() {
    let sent = |offset| Origin { sent: seq(Client, offset), ..Origin::default() };
    let mut tap = Tap::connected(0, 0);
    tap.data(Client, 0..5, 0).ack(Server, 0, 5).data(Client, 5..10, 0).send(Server, RST, 0..0, 0);
    let reset = tap.link().hangup.unwrap().origin;
    assert!(reset.had_heard(&sent(5)) && !reset.had_heard(&sent(10)));

    let mut late = Tap::default();
    late.data(Client, 0..5, 0).send(Server, RST, 0..0, 0);
    assert!(!late.link().hangup.unwrap().origin.had_heard(&sent(5)));
}
