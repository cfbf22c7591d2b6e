use super::kit::*;
use crate::model::RecordKind::{self, *};
use crate::model::Side::{self, Client, Server};
use crate::model::{self, ClientAuth};
use crate::transport::Port;

/// A record of TLS 1.3 with `size` bytes of text.
fn sealed(size: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(size as u64);
    record(23, &std::iter::repeat_with(|| random.u8(..)).take(size + 17).collect::<Vec<_>>())
}

/// Plays the hellos and the server's flight, then records of the given sizes, each in a segment of its own.
fn after_flight(sizes: &[(Side, usize)], snap: usize) -> Seen {
    let mut wire = Wire::new(Port::SecureMqtt, true);
    wire.send_cut(Client, &client_hello(""), snap);
    wire.send_cut(Server, &[server_hello(), sealed(6), sealed(900), sealed(36)].concat(), snap);
    sizes.iter().for_each(|&(side, size)| _ = wire.send_cut(side, &sealed(size), snap));
    wire.finish();
    let mut seen = wire.seen;
    seen.records.retain(|(_, record)| record.origin.frame > 2);
    seen
}

fn kinds(seen: &Seen) -> Vec<RecordKind> {
    seen.records.iter().map(|(_, record)| record.kind).collect()
}

#[test]
fn the_clients_flight_is_told_from_its_first_data_however_it_is_packed() {
    let flights: [(&[usize], _); 7] = [
        (&[36], None),
        (&[8, 36], Some(ClientAuth::Empty)),
        (&[44], Some(ClientAuth::Empty)),
        (&[800, 264, 36], Some(ClientAuth::Sent)),
        (&[800, 78, 36], Some(ClientAuth::Sent)),
        (&[1064, 36], Some(ClientAuth::Sent)),
        (&[1100], Some(ClientAuth::Sent)),
    ];
    for (flight, auth) in flights {
        // A CONNECT of 78 bytes has the size of a CertificateVerify, and must not be taken for one.
        for (connect, snap) in [(41, usize::MAX), (78, usize::MAX), (41, 30)] {
            let mut sizes: Vec<_> = flight.iter().map(|&size| (Client, size)).collect();
            sizes.extend([(Client, connect), (Server, 4)]);
            let seen = after_flight(&sizes, snap);
            assert_eq!(
                kinds(&seen),
                [vec![Handshake; flight.len()], vec![Data; 2]].concat(),
                "{sizes:?}"
            );
            assert_eq!(seen.records[flight.len()].1.size.exact(), Some(connect as u32));
            let tls = seen.wrapping.tls.unwrap();
            assert_eq!((tls.client_auth, tls.handshake), (auth, model::Handshake::Finished));
        }
    }
}

#[test]
fn tickets_are_told_from_the_first_answer() {
    let before =
        [(Client, 36), (Server, 57), (Client, 41), (Server, 57), (Server, 9), (Server, 57)];
    assert_eq!(
        kinds(&after_flight(&before, usize::MAX)),
        [Handshake, Ticket, Data, Ticket, Data, Data]
    );
    let after =
        [(Client, 36), (Client, 41), (Server, 249), (Server, 233), (Server, 55), (Server, 2)];
    assert_eq!(
        kinds(&after_flight(&after, usize::MAX)),
        [Handshake, Data, Ticket, Ticket, Data, DataOrAlert]
    );
}

#[test]
fn two_bytes_in_place_of_the_handshake_or_the_first_answer_are_an_alert() {
    let seen = after_flight(&[(Client, 2)], usize::MAX);
    assert_eq!(kinds(&seen), [Alert]);
    assert_eq!(seen.wrapping.tls.unwrap().handshake, model::Handshake::Answered);
    let seen = after_flight(&[(Client, 8), (Client, 36), (Client, 41), (Server, 2)], usize::MAX);
    assert_eq!(kinds(&seen), [Handshake, Handshake, Data, Alert]);
}

#[test]
fn the_padding_of_the_jdk_and_of_mbed_tls_is_allowed_for() {
    let last = |sizes: &[(Side, usize)]| {
        let (_, record) = after_flight(sizes, usize::MAX).records.pop().unwrap();
        (record.kind, record.size.min, record.size.max)
    };
    assert_eq!(last(&[(Client, 52), (Client, 57), (Server, 4), (Client, 18)]), (DataOrAlert, 2, 2));
    assert_eq!(
        last(&[(Client, 47), (Client, 47), (Server, 4), (Client, 15)]),
        (DataOrAlert, 1, 15)
    );
}

#[test]
fn a_late_start_narrows_the_cipher_down_from_the_records() {
    let counted = |number: u64, len: usize| {
        record(23, &[&(number | 7 << 60).to_be_bytes()[..], &vec![9; len - 8]].concat())
    };
    for (records, expected) in [
        ([counted(5, 90), counted(6, 26)], (2, 2)),
        ([counted(5, 90), counted(6, 18)], (2, 2)),
        ([sealed(90), sealed(2)], (2, 3)),
        ([sealed(90), sealed(9)], (9, 10)),
    ] {
        let mut wire = Wire::new(Port::SecureMqtt, false);
        let size = wire.send(Client, &records.concat()).finish().records[1].1.size;
        assert_eq!((size.min, size.max), expected);
    }
}

#[test]
fn a_gap_is_reported_and_the_records_after_it_are_found() {
    let mut wire = Wire::new(Port::SecureMqtt, false);
    wire.send(Client, &sealed(50))
        .lose(Client, 700)
        .send(Client, &[&[1; 90][..], &sealed(2)].concat());
    assert_eq!(kinds(wire.finish()), [Data, Unknown, Unknown, DataOrAlert]);
}

#[test]
fn with_no_payload_in_the_capture_each_segment_stands_for_a_record() {
    let mut wire = Wire::new(Port::SecureMqtt, true);
    wire.send_cut(Client, &sealed(300), 0).send_cut(Server, &sealed(2), 2);
    let sizes: Vec<_> = wire.finish().records.iter().map(|(_, record)| record.size).collect();
    assert!(sizes.len() == 2 && sizes[0].allows(300) && sizes[1].allows(2), "{sizes:?}");
}
