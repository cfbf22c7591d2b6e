use super::parse_pasted;
use super::stamp::Stamp;
use crate::model::{Elapsed, Side, Time};

const CONNECT: &[u8] = b"\x10\x15\x00\x04MQTT\x04\x02\x00\x3c\x00\x09demo-a1b2";
const SPACED: &str = "10 15 00 04 4D 51 54 54 04 02 00 3C 00 09 64 65 6D 6F 2D 61 31 62 32";
const CONNACK: &[u8] = b"\x20\x02\x00\x00";

/// `@` stands for CONNECT with spaces, and `%` for it without.
fn turns(text: &str) -> Vec<(Side, Vec<u8>)> {
    let text = text.replace('@', SPACED).replace('%', &SPACED.replace(' ', ""));
    parse_pasted(text.as_bytes()).unwrap_or_else(|why| panic!("{why}: {text}")).turns
}

fn misread<'a>(
    forms: &[&'a str],
    expected: &[(Side, Vec<u8>)],
) -> Vec<(&'a str, Vec<(Side, String)>)> {
    let wrong =
        forms.iter().map(|&form| (form, turns(form))).filter(|(_, turns)| turns != expected);
    wrong
        .map(|(form, turns)| {
            (form, turns.into_iter().map(|(side, bytes)| (side, hex::encode(bytes))).collect())
        })
        .collect()
}

#[test]
fn every_usual_form_gives_the_same_bytes() {
    let forms = [
        "@",
        "\u{feff}101500044d5154540402003c\r\n000964656d6f2d61316232\r\n",
        "10:15:00:04:4d:51:54:54:04:02:00:3c:00:09:64:65:6d:6f:2d:61:31:62:32",
        "10-15-00-04-4D-51-54-54-04-02-00-3C-00-09-64-65-6D-6F-2D-61-31-62-32",
        "1015 0004 4d51 5454 0402 003c 0009 6465 6d6f 2d61 3162 32",
        "12:00:01.123 -> 10 15 0 4 4D 51 54 54 4 2 0 3C 0 9 64 65 6D 6F 2D 61 31 62 32",
        "Connecting to 10.0.0.1 port 1883\n[1234] TX 23 bytes: 10 15 00 04 4D 51 54 54 04 02 00 3C\n\
         12:00:01 I (77) mqtt: 00 09 64 65 6D 6F 2D 61 31 62 32 (done)\nOK",
        "TX:% len=23",
        "TX 23 @",
        "<Buffer @>",
        "Buffer.from('%', 'hex')",
        "bytes.fromhex(\"@\")",
        "Fixed header: 10 15\nName: 00 04 4D 51 54 54\nLevel and flags: 04 02\nKeep-alive: 00 3C\n\
         Client id: 00 09 64 65 6D 6F 2D 61 31 62 32",
        "uint8_t p[23] = { // CONNECT, {not this}\n 0x10, 21, 0, 0x4, 'M', 'Q', 'T', 'T', /* level, 4 */ 4, 0b00000010,\n\
         0, (uint8_t)60, 0x00, 0x09, 0x64, 0x65, 0x6d, 0x6f, '-', 0x61, 0x31, 0x62, 0x32u,\n};",
        "0x10, 0x15, 0x00, 0x04, 0x4d, 0x51, 0x54, 0x54, 0x04, 0x02, 0x00, 0x3c, // header\n\
         0x00,0x09,0x64,0x65,0x6d,0x6f,0x2d,0x61,0x31,0x62,0x32",
        "[warning] bad frame: <<16,21,0,4,77,81,84,84,4,2,0,60,\n    0,9,100,101,109,111,45,97,49,98,50>>",
        "data: [16 21 0 4 77 81 84 84 4 2 0 60 0 9 100 101 109 111 45 97 49 98 50]",
        "[10][15][00][04][4D][51][54][54][04][02][00][3C][00][09][64][65][6D][6F][2D][61][31][62][32]",
        "\t  [0x10],   [0x15],   [0x00],   [0x04], M [0x4D], Q [0x51], T [0x54], T [0x54], \n\
         \t  [0x04],   [0x02],   [0x00], < [0x3C],   [0x00],   [0x09], d [0x64], e [0x65], \n\
         \tm [0x6D], o [0x6F], - [0x2D], a [0x61], 1 [0x31], b [0x62], 2 [0x32], ",
        r"bytearray(b'\x10\x15\x00\x04MQTT\x04\x02\x00<\x00\tdemo-a1b2')",
        "\"\\x10\\x15\\x00\\x04\\x4d\\x51\\x54\\x54\\x04\\x02\\x00\\x3c\" \\\n\"\\x00\\x09\"\n\"demo-a1b2\";",
        "00000000: 1015 0004 4d51 5454 0402 003c 0009 6465  ....MQTT...<..de\n\
         00000010: 6d6f 2d61 3162 32                        mo-a1b2",
        "00000000  10 15 00 04 4d 51 54 54  04 02 00 3c 00 09 64 65  |....MQTT...<..de|\n\
         00000010  6d 6f 2d 61 31 62 32                              |mo-a1b2|\n00000017",
        "0000000 10 15 00 04 4d 51 54 54 04 02 00 3c 00 09 64 65\n0000020 6d 6f 2d 61 31 62 32\n0000027",
        "0000   10 15 00 04 4d 51 54 54 04 02 00 3c 00 09 64 65   ....MQTT...<..de\n\
         0010   6d 6f 2d   mo-\n0013   61 31 62 32   a1b2",
        "D (7) net: 0x3ffb0010   10 15 00 04 4d 51 54 54  04 02 00 3c 00 09 64 65  |....MQTT...<..de|\n\
         D (7) net: 0x3ffb0020   6d 6f 2d 61 31 62 32                              |mo-a1b2|",
    ];
    assert_eq!(misread(&forms, &[(Side::Client, CONNECT.to_vec())]), []);
}

#[test]
fn a_signed_char_is_one_byte() {
    let expected = [(Side::Client, vec![0xc0, 0])];
    assert_eq!(
        misread(&["0xFFFFFFC0 0x0", "FFFFFFC0 0", "{-64, 0}", "TX: ffffffc0 00"], &expected),
        []
    );
}

#[test]
fn every_usual_log_gives_both_directions() {
    let forms = [
        "TX: @\nRX: 20 02 00 00",
        "-> @\n<- 20 02 00 00",
        ">> @\n<< 20 02 00 00",
        "> %\n< 20020000",
        "\u{2192} @\n\u{2190} 20 02 00 00",
        "C->S @\nS->C 20 02 00 00",
        "client: @\nserver: 20 02 00 00",
        "[OUT] @\n[IN] 20 02 00 00",
        "12:00:01.100 -> @\n12:00:01.200 <- 20 02 00 00",
        "12:00:01.100 -> Sending:\n12:00:01.100 -> @\n12:00:01.200 -> Received:\n12:00:01.200 -> 20 2 0 0",
        "1700000000 mqttSend(23) @\n1700000001 mqttRecv(4) 20020000",
        "dev a4cf12b3c4d5 TX @\ndev a4cf12b3c4d5 RX 20 02\ndev a4cf12b3c4d5 RX 00 00",
        "\x1b[0;32mI (10) app: sending 23 bytes\x1b[0m\n\x1b[0;32mI (10) app: @\x1b[0m\n\
         \x1b[0;32mI (20) app: got 4 bytes\x1b[0m\n\x1b[0;32mI (20) app: 20 02 00 00 \x1b[0m",
        "[00:00:03.200,000] <dbg> net: tx\n   10 15 00 04 4d 51 54 54  04 02 00 3c 00 09 64 65 |....MQTT ...<..de\n\
         \x20  6d 6f 2d 61 31 62 32                             |mo-a1b2\n\
         [00:00:03.300,000] <dbg> net: rx\n   20 02 00 00                                      | ...",
        "TX: @\nRX: 20\nRX: 02\nRX: 00 00",
        // The broker's own log.
        "recv: @\nsend: 20 02 00 00",
        "boot 0x10, feed 20 02\ni2c tx: 48 00 01 02\nTX: @\nwifi: tx power 20\nrx mac: 20:02:aa:bb:cc:dd\n\
         adc 12 34\nmodbus RX: 01 03 02 00 0a\n{\"rx\":[1,2],\"ok\":1}\nRX: 20 02 00 00\nsent 12 messages\nreceived: 4\nread 20\nrx queue 30",
        "> 2027/01/04 12:00:00.000123456  length=23 from=0 to=22\n @\n\
         < 2027/01/04 12:00:00.000223456  length=4 from=0 to=3\n 20 02 00 00",
        "Node 0: 10.0.0.1:5000\nNode 1: 10.0.0.2:1883\n%\n\t20020000\n=====",
        "00000000  10 15 00 04 4d 51 54 54  04 02 00 3c 00 09 64 65   ....MQTT ...<..de\n\
         00000010  6d 6f 2d 61 31 62 32                               mo-a1b2\n\
         \x20   00000000  20 02 00 00                                         ...",
        "char peer0_0[] = { /* Packet 4 */\n0x10, 0x15, 0x00, 0x04, 0x4d, 0x51, 0x54, 0x54, \n\
         0x04, 0x02, 0x00, 0x3c, 0x00, 0x09, 0x64, 0x65, \n0x6d, 0x6f, 0x2d, 0x61, 0x31, 0x62, 0x32 };\n\
         char peer1_0[] = { /* Packet 6 */\n0x20, 0x02, 0x00, 0x00 };",
        "AT+QCCID\n89441000301234567890\nOK\nAT+QISENDEX=0,\"%\"\nSEND OK\n+QIURC: \"recv\",0\nAT+QIRD=0,1500\n+QIRD: 4\n20020000\n\nOK",
        "AT+USOWR=0,23,\"%\"\n+USOWR: 0,23\nOK\n+UUSORD: 0,4\nAT+USORD=0,4\n+USORD: 0,4,\"20020000\"\nOK",
        "AT+CSOSEND=0,46,%\nOK\n+CSONMI: 0,8,20020000",
        "AT+CIPSEND=23\n>\n%\nSEND OK\n+CIPRXGET: 1\nAT+CIPRXGET=3,100\n+CIPRXGET: 3,4,0\n20020000\nOK",
        "AT+CIPSEND=23\n> @\nSEND OK\n+IPD,4:20020000",
        "AT+CIPSEND=23\n> @\nSEND OK\n+IPD,4:20 02 00 00",
        "AT+CASEND=0,23\n>\n%\nOK\nAT+CARECV=0,100\n+CARECV: 4,20020000",
        "AT+NSOSD=1,23,%\n1,23\nOK\n+NSONMI:1,4,20020000",
        "[1.5] TX: AT+QISENDEX=0,\"%\"\n[1.5] RX: AT+QISENDEX=0,\"%\"\n[1.6] RX: SEND OK\n\
         [1.7] RX: +QIURC: \"recv\",0,4\n[1.7] RX: 20020000",
        // Another socket carries something else.
        "AT+USOWR=0,23,\"%\"\nOK\nAT+USOWR=1,4,\"47455420\"\nOK\n+USORD: 1,4,\"48545450\"\n+USORD: 0,4,\"20020000\"",
    ];
    let expected = [(Side::Client, CONNECT.to_vec()), (Side::Server, CONNACK.to_vec())];
    assert_eq!(misread(&forms, &expected), []);
}

#[test]
fn doubt_names_its_line_and_cause_and_quotes_nothing() {
    let problem = |text: &str| parse_pasted(text.as_bytes()).unwrap_err().to_string();
    assert_eq!(
        problem("e0 00\n10 15 O0 04"),
        "line 2, column 7: a word among the bytes is not hexadecimal"
    );
    assert_eq!(problem("{0x10, 0x100}"), "line 1, column 8: an item of the list is not a byte");
    for (text, cause) in [
        ("e0000", "odd number"),
        ("TX: 101500044d5154540402003c000964656", "odd number"),
        ("0000000 1510 0400", "bytes swapped"),
        ("16 21 0 4 77 81 84 84 4 2 0 60", "decimal"),
        ("TX: 30 20 00 03 61 2f 62 ...", "only some"),
        ("TX (2): c0 00\nTX (34): 30 20 00 03 61 2f 62", "only some"),
        ("00000000  30 40 00 00 00 00 00 00\n*\n00000040  00 00", "-v"),
    ] {
        let problem = problem(text);
        assert!(problem.contains(cause) && !problem.contains("4d51"), "{text}: {problem}");
    }
}

#[test]
fn times_are_read_where_their_unit_is_known() {
    let millis =
        |line| Stamp::find(line).map(|it| (it.after(None) - Time::default()).0 / 1_000_000);
    for (line, expected) in [
        ("[    3.200] TX", Some(3200)),
        ("I (3200) net", Some(3200)),
        ("[3200 ms] TX", Some(3200)),
        ("[00:00:03.200,000] <inf>", Some(3200)),
        ("Jan  4 00:00:03 gw app[7]:", Some(3000)),
        ("12:00:03.2 AM TX", Some(3200)),
        ("1970-01-02T01:00:03.200+01:00 TX", Some(86_403_200)),
        ("[3200] TX", None),
        ("TX 10:15:00:04:4d", None),
    ] {
        assert_eq!(millis(line), expected, "{line}");
    }
    let before_midnight = Stamp::find("23:59:59 TX").unwrap().after(None);
    let later = Stamp::find("00:00:01 RX").unwrap().after(Some(before_midnight));
    assert_eq!(later - before_midnight, Elapsed::seconds(2));
}

#[test]
fn any_bytes_read_back_from_each_layout() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..200 {
        let alphabet: &[u8] =
            random.choice([&b"abcdef 0123"[..], b"\0\xff.|#/ \"\\x{[,+AT:=<"]).unwrap();
        let mut packet = vec![0x30, random.u8(3..100), 0, 1, b't'];
        packet.resize_with(2 + usize::from(packet[1]), || *random.choice(alphabet).unwrap());
        let spaced = |row: &[u8]| row.iter().map(|byte| format!("{byte:02x} ")).collect::<String>();
        let shown = |row: &[u8]| {
            row.iter()
                .map(|&it| if (32..127).contains(&it) { char::from(it) } else { '.' })
                .collect::<String>()
        };
        type Layout<'a> = &'a dyn Fn(usize, &[u8]) -> String;
        let layouts: [Layout<'_>; 4] = [
            &|at, row| format!("{at:08X}  {:48}  {}\n", spaced(row), shown(row)),
            &|at, row| {
                format!("I (9) tx: {:#x}   {:48} |{}|\n", 0x3ffb_0000 + at, spaced(row), shown(row))
            },
            &|_, row| format!("  {:48} {}\n", spaced(row), shown(row)),
            &|_, row| format!("I (9) app: {}\n", spaced(row)),
        ];
        for layout in layouts {
            let text: String =
                packet.chunks(16).enumerate().map(|(row, bytes)| layout(row * 16, bytes)).collect();
            let turns = parse_pasted(text.as_bytes()).map(|it| it.turns);
            assert_eq!(turns, Ok(vec![(Side::Client, packet.clone())]), "\n{text}");
        }
    }
}
