use super::kit::*;
use crate::model::Side::{Client, Server};
use crate::model::{Elapsed, SegmentKind, TcpEvent, TcpOptions};

const fn ms(count: i64) -> Elapsed {
    Elapsed::millis(count)
}

#[test]
fn a_healthy_connection_has_round_trips_and_no_trouble() {
    let mut tap = Tap::connected(80, 3);
    tap.data(Client, 0..700, 0).wait(2).data(Server, 0..4, 700).wait(120).ack(Client, 700, 4);
    tap.wait(30_000).data(Client, 700..702, 4).wait(2).ack(Server, 4, 702);
    let [client, server] = &tap.link().health.0;
    assert_eq!((client.round_trip, server.round_trip), (Some(ms(80)), Some(ms(2))));
    assert_eq!((client.longest_silence, client.largest_delivered), (ms(30_000), 700));
    assert!(client.trouble().is_none() && server.trouble().is_none());
}

#[test]
fn data_alone_measures_no_round_trip() {
    let mut tap = Tap::default();
    tap.data(Server, 0..2, 0).wait(30_000).data(Client, 0..2, 2);
    assert_eq!(tap.link().round_trip(), None);
}

#[test]
fn a_silence_with_missing_bytes_is_the_captures() {
    let mut tap = Tap::connected(0, 10);
    tap.wait(200_000).data(Client, 50..60, 0).wait(10).ack(Server, 0, 60);
    assert_eq!(tap.link().health[Client].longest_silence, Elapsed::ZERO);
    assert_eq!((tap.trouble(Client).hole, tap.trouble(Client).retransmissions), (None, 0));
}

#[test]
fn a_segment_sent_again_is_unanswered_until_it_is_acknowledged() {
    let mut tap = Tap::connected(0, 30);
    tap.wait(40_000).data(Client, 0..2, 0).wait(200).data(Client, 0..2, 0);
    tap.wait(400).data(Client, 0..2, 0);
    let run = tap.trouble(Client).unanswered.unwrap();
    assert_eq!((run.resends, run.duration(), run.first.silence), (2, ms(600), ms(40_000)));
    assert_eq!(tap.out.events, [TcpEvent::Retransmission { kind: SegmentKind::Data, size: 2 }; 2]);

    let trouble = tap.wait(1).ack(Server, 0, 2).trouble(Client);
    assert_eq!((trouble.unanswered, trouble.longest_outage), (None, Some(run)));
    assert_eq!((trouble.losses.count, trouble.losses.total), (1, ms(600)));
    assert_eq!(tap.link().health[Server].round_trip, Some(ms(30)));
}

#[test]
fn a_run_that_begins_with_the_tail_keeps_the_silence_before_its_flight() {
    let mut tap = Tap::connected(0, 30);
    tap.wait(40_000).data(Client, 0..9, 0).data(Client, 9..20, 0);
    tap.wait(100).data(Client, 9..20, 0).wait(200).data(Client, 0..9, 0);
    let run = tap.trouble(Client).unanswered.unwrap();
    assert_eq!((run.resends, run.first.size, run.first.silence), (2, 9, ms(40_000)));
}

#[test]
fn a_fin_sent_again_is_unanswered() {
    let mut tap = Tap::connected(30, 0);
    tap.wait(9000).send(Server, FIN | ACK, 0..0, 0).wait(200).send(Server, FIN | ACK, 0..0, 0);
    let first = tap.trouble(Server).unanswered.unwrap().first;
    assert_eq!((first.kind, first.silence), (SegmentKind::Fin, ms(9000)));
}

#[test]
fn a_repeat_within_a_round_trip_is_no_loss() {
    let mut tap = Tap::connected(0, 900);
    tap.data(Client, 0..9, 0).wait(500).data(Client, 0..9, 0).wait(400).ack(Server, 0, 9);
    assert_eq!((tap.trouble(Client).retransmissions, tap.trouble(Client).losses.count), (1, 0));
}

#[test]
fn a_segment_whose_acknowledgements_are_all_lost_is_one_loss() {
    let mut tap = Tap::connected(30, 0);
    for wait in [0, 200, 400, 800] {
        tap.wait(wait).data(Client, 0..9, 0).ack(Server, 0, 9);
    }
    assert_eq!((tap.trouble(Client).retransmissions, tap.trouble(Client).losses.count), (3, 1));
}

#[test]
fn a_sender_that_moves_on_got_its_answer() {
    let mut tap = Tap::default();
    tap.data(Client, 0..9, 0).wait(200).data(Client, 0..9, 0).wait(5000).data(Client, 9..20, 0);
    assert_eq!(tap.trouble(Client).unanswered, None);
}

#[test]
fn a_selective_acknowledgement_shows_that_a_segment_was_overtaken() {
    let mut tap = Tap::connected(0, 30);
    let sack = TcpOptions::Sack { start: seq(Client, 1400), end: seq(Client, 1500) };
    tap.data(Client, 0..1400, 0).data(Client, 1400..1500, 0).wait(30);
    tap.send_with(Server, ACK, 0..0, 0, |it| it.options = sack).wait(10).data(Client, 0..1400, 0);
    let run = tap.trouble(Client).unanswered.unwrap();
    assert!(tap.trouble(Client).is_overtaken);
    assert_eq!((run.first.size, tap.link().health[Client].largest_delivered), (1400, 0));
}

#[test]
fn a_hole_that_fills_late_is_a_loss_and_one_that_was_overtaken_is_not() {
    for (ids, wait, losses) in [([0, 0], 250, 1), ([0, 0], 2, 0), ([8, 9], 2, 1), ([8, 7], 250, 0)]
    {
        let mut tap = Tap::connected(30, 0);
        tap.send_with(Client, ACK, 10..20, 0, |it| it.ip_id = ids[0]).ack(Server, 0, 0);
        assert!(tap.trouble(Client).hole.is_some_and(|it| it.is_confirmed && it.len == 10));
        tap.wait(wait).send_with(Client, ACK, 0..10, 0, |it| it.ip_id = ids[1]);
        let trouble = tap.trouble(Client);
        assert_eq!((trouble.losses.count, trouble.retransmissions), (losses, losses));
        assert_eq!(trouble.hole, None);
    }
}

#[test]
fn keep_alive_probes_are_no_retransmissions() {
    for len in [0, 1] {
        let mut tap = Tap::connected(0, 10);
        tap.data(Client, 0..9, 0).ack(Server, 0, 9);
        tap.wait(15_000).data(Client, 8..8 + len, 0).ack(Server, 0, 9);
        let health = &tap.link().health[Client];
        assert_eq!((health.probes, health.longest_silence), (1, ms(15_000)));
        assert!(health.trouble().is_none());

        tap.wait(15_000).data(Client, 8..8 + len, 0).wait(5000).data(Client, 8..8 + len, 0);
        assert_eq!(tap.trouble(Client).unanswered.unwrap().first.kind, SegmentKind::Probe);
    }
}

#[test]
fn a_window_that_shuts_again_at_once_is_one_backlog() {
    let mut tap = Tap::connected(10, 0);
    for pause in [10, 10, 60_000] {
        tap.wait(pause).send_with(Client, ACK, 0..0, 0, |it| it.window = 0);
        tap.wait(3000).ack(Client, 0, 0);
    }
    let window = tap.trouble(Client).window;
    assert_eq!((window.count, window.total, window.worst.shut), (3, ms(9000), ms(6000)));
    assert_eq!(
        tap.out.events[..2],
        [TcpEvent::WindowShut, TcpEvent::WindowOpened { after: ms(3000) }]
    );
}

#[test]
fn a_write_that_follows_a_delayed_ack_at_once_has_waited() {
    // How long after the ACK the second half comes, whether the next write does so too, and the waits recorded.
    for (after_ack, is_stream, waits) in [(20, false, 4), (90, false, 0), (20, true, 0)] {
        let mut tap = Tap::connected(20, 0);
        for at in (0..100).step_by(20) {
            tap.data(Client, at..at + 2, 0).wait(40).ack(Server, 0, at + 2).wait(after_ack);
            tap.data(Client, at + 2..at + 20, 0).wait(40).ack(Server, 0, at + 20);
            tap.wait(if is_stream { after_ack } else { 1000 });
        }
        assert_eq!(tap.trouble(Client).nagle_waits.count, waits);
    }
}

#[test]
fn bytes_from_before_the_capture_were_not_lost_since_1970() {
    let mut tap = Tap::default();
    tap.wait(1_000_000).ack(Server, 0, 20).send(Client, FIN | ACK, 20..20, 0);
    tap.ack(Server, 0, 21).wait(1).data(Client, 0..20, 0);
    assert_eq!(tap.trouble(Client).losses.total, Elapsed::ZERO);
}

#[test]
fn a_reset_keeps_its_ttl_and_what_it_answers() {
    let mut tap = Tap::connected(0, 30);
    tap.wait(50_000)
        .data(Client, 0..2, 0)
        .wait(4)
        .send_with(Server, RST, 0..0, 0, |it| it.ttl = 255);
    let reset = tap.trouble(Server).reset.unwrap();
    assert_eq!((reset.ttl, reset.answers.map(|it| it.silence)), (255, Some(ms(50_000))));
    assert_eq!(tap.link().health[Server].ttl, Some((64, 64)));
}
