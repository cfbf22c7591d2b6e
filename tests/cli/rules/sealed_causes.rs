//! Causes in TLS without keys, where real stacks close or answer in their own order.

use super::sealed::*;
use crate::support::*;

/// Connections of one device, each played by `script` after `begin`.
fn repeated(count: usize, begin: impl Fn(&Capture) -> Sealed, script: Script) -> Capture {
    let tap = Capture::new();
    (0..count).for_each(|_| _ = script(&mut begin(&tap)).wait(3.0));
    tap
}

/// Six messages, each acknowledged at once.
fn busy(c: &mut Sealed) -> &mut Sealed {
    (0..6).fold(c, |c, _| c.wait(1.0).publish())
}

#[test]
fn a_refused_client_may_close_before_the_brokers_goodbye_reaches_it() {
    for cipher in CIPHERS {
        let tap = played(cipher, |c| c.alert(Server).close(Client));
        let (mut frames, count) = (tap.frames(), tap.frame_count() as usize);
        // The client's FIN moves ahead of the alert, and neither acknowledges the other.
        let (alert, mut fin) = (frames.0[count - 5].clone(), frames.0[count - 3].clone());
        (fin.time, fin.ack) = (alert.time, alert.seq);
        frames.0.splice(count - 5.., [fin, alert]);
        assert_probably(&frames.save(), "request-refused");
    }
}

#[test]
fn a_client_may_answer_the_brokers_goodbye_before_its_fin() {
    for cipher in CIPHERS {
        let tap = played(cipher, |c| busy(c).send(Client, 5000).alert(Server).close(Client));
        assert_probably(&tap.save(), "closed-on-packet");
        let tap = repeated(
            1,
            |tap| Sealed::handshake(tap, 0, cipher),
            |c| c.send(Client, CONNECT_LEN).alert(Server).close(Client),
        );
        assert_probably(&tap.save(), "connect-dropped");
    }
}

#[test]
fn an_alert_that_answers_an_abandoned_handshake_is_not_its_cause() {
    for cipher in CIPHERS {
        let tap = Capture::new();
        let mut c = Sealed::begin(&tap, 0, cipher);
        c.tcp.fin(Client);
        match cipher {
            Cipher::Tls13 => _ = c.alert(Server),
            _ => _ = c.tcp.server(record(21, &[2, 50])),
        }
        c.tcp.fin(Server);
        assert_probably(&tap.save(), "tls-abandoned");
    }
}

#[test]
fn finished_handshakes_and_nothing_else_are_a_client_that_rejects_the_certificate() {
    let handshakes =
        |count, script| repeated(count, |tap| Sealed::handshake(tap, 0, Cipher::Gcm), script);
    let tap = handshakes(3, |c| c.close(Client));
    assert_probably(&tap.save(), "tls-abandoned");
    Sealed::open(&tap, 1, Cipher::Gcm);
    for monitor in
        [tap, handshakes(2, |c| c.close(Client)), handshakes(3, |c| c.alert(Client).close(Client))]
    {
        assert_eq!(alarms(&monitor.save()), []);
    }
}

#[test]
fn bare_hang_ups_after_the_same_silence_are_an_idle_timer() {
    for cipher in CIPHERS {
        let tap = repeated(
            3,
            |tap| Sealed::open(tap, 0, cipher),
            |c| {
                c.wait(30.0).tcp.fin(Server);
                c.alert(Client).tcp.fin(Client);
                c
            },
        );
        assert_probably(&tap.save(), "idle-drop");
    }
}

#[test]
fn a_release_just_before_a_hang_up_is_no_disconnect() {
    fn release(c: &mut Sealed) -> &mut Sealed {
        c.wait(5.0).publish().send(Client, 4)
    }
    let tap = played(Cipher::Gcm, |c| release(release(c).send(Server, 4)).close(Server));
    assert_eq!(ends(&tap.save()), ["server-closed"]);
    let tap =
        played(Cipher::Gcm, |c| release(c).send(Server, 4).wait(5.0).send(Client, 4).close(Server));
    assert_eq!(ends(&tap.save()), ["disconnect"]);
}

#[test]
fn a_backlog_of_answers_shows_a_stall_and_a_late_message_none() {
    let stall: Script = |c| {
        let c = (0..8).fold(busy(c), |c, _| c.wait(1.0).send(Client, 60)).send(Server, 4);
        let answer = record(23, &[9; 21]);
        c.tcp.server(answer.repeat(7));
        c
    };
    assert_probably(&played(Cipher::Tls13, stall).save(), "broker-stall");
    let messages: Script = |c| {
        let c = (0..6).fold(c, |c, _| c.wait(0.4).send(Client, 60).send(Server, 40));
        c.send(Client, 60).wait(8.0).send(Server, 40)
    };
    // Messages at QoS 0, and then one whose answer takes a little longer than usual.
    let mixed: Script =
        |c| (0..8).fold(busy(c), |c, _| c.wait(1.0).send(Client, 60)).wait(0.2).send(Server, 4);
    for healthy in [messages, mixed] {
        assert_eq!(alarms(&played(Cipher::Tls13, healthy).save()), []);
    }
}

#[test]
fn a_hello_that_is_answered_late_shows_a_stall() {
    let tap = Capture::new();
    let mut first = Sealed::open(&tap, 0, Cipher::Tls13);
    busy(&mut first).send(Client, 60).wait(8.0).tcp.fin(Client).ack(Server);
    let mut next = tap.connect_between(device_address(0), (BROKER.ip(), 8883).into());
    next.client(hello(1, &[0, 2, 0x13, 1, 1, 0])).wait(2.0).server(hello(2, &[0xc0, 0x2f, 0]));
    assert_probably(&tap.save(), "broker-stall");
}

#[test]
fn a_subscribers_pubcomp_just_before_a_hang_up_is_no_disconnect() {
    let tap = played(Cipher::Tls13, |c| {
        c.wait(2.0).send(Server, 60).send(Client, 4).send(Server, 4).send(Client, 4);
        c.wait(0.3).alert(Server).close(Client)
    });
    assert_eq!(ends(&tap.save()), ["server-closed"]);
}

#[test]
fn a_handshake_that_losses_held_up_is_no_rejected_certificate() {
    for (resends, is_rejected) in [(1, true), (4, false)] {
        let tap = Capture::new();
        let mut c = tap.connect_between(device_address(0), (BROKER.ip(), 8883).into());
        c.resent(Client, hello(1, &[0, 2, 0x13, 1, 1, 0]), resends);
        c.server(hello(2, &[0xc0, 0x2f, 0])).reset(Client);
        assert_eq!(tap.save().rules().contains(&"tls-abandoned".to_owned()), is_rejected);
    }
}

#[test]
fn an_answer_to_each_message_that_waited_shows_a_stall() {
    // With fewer answers, the earlier messages were at QoS 0.
    for (answers, is_stall) in [(8, true), (4, false)] {
        let tap = played(Cipher::Tls13, |c| {
            let c = (0..8).fold(busy(c), |c, _| c.wait(1.0).send(Client, 60));
            (0..answers).fold(c, |c, _| c.send(Server, 4))
        });
        assert_eq!(tap.save().rules().contains(&"broker-stall".to_owned()), is_stall);
    }
}

#[test]
fn a_backlog_of_answers_may_end_with_pingresp() {
    let tap = played(Cipher::Tls13, |c| {
        let c = (0..8).fold(busy(c), |c, _| c.wait(1.0).send(Client, 60));
        c.send(Client, 2).wait(0.3).send(Server, 4);
        c.tcp.server(record(23, &[9; 21]).repeat(7).and(record(23, &[9; 19])));
        c
    });
    assert_probably(&tap.save(), "broker-stall");
}

#[test]
fn prompt_answers_to_a_burst_after_messages_at_qos_0_are_no_stall() {
    for pings in [0, 1] {
        let tap = played(Cipher::Tls13, |c| {
            let c = busy(c).wait(1.0).send(Client, 60).wait(8.0).pings(pings, 0.0);
            (0..5)
                .fold(&mut *c, |c, _| c.send(Client, 60))
                .tcp
                .server(record(23, &[9; 21]).repeat(5));
            c
        });
        assert_eq!(alarms(&tap.save()), []);
    }
}

#[test]
fn a_message_as_long_as_more_answers_than_are_due_is_no_backlog() {
    let tap = played(Cipher::Tls13, |c| {
        let five_answers = 5 * 26 - 22;
        busy(c).wait(1.0).send(Client, 60).wait(8.0).send(Server, five_answers)
    });
    assert_eq!(alarms(&tap.save()), []);
}

#[test]
fn pubcomp_is_no_answer_to_an_earlier_message_at_qos_0() {
    let tap = played(Cipher::Tls13, |c| {
        let c = busy(c).send(Server, 40).wait(1.0).send(Client, 60).wait(8.0);
        (0..2).fold(c, |c, _| c.publish().send(Client, 4).send(Server, 4))
    });
    assert_eq!(alarms(&tap.save()), []);
}
