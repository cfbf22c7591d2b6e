//! What the spelling of one level of a topic suggests.

use std::sync::LazyLock;

use hashbrown::HashMap;

/// What devices measure. Single letters begin the likes of `l1` and `o3`.
const MEASUREMENTS: &str = "\
    acc accel acceleration alt altitude amps angle aqi bat batt battery brightness ch channel \
    co conductivity consumption count counter cpu current depth dewpoint distance energy flow \
    freq frequency fuel gas gps gyro hum humid humidity illuminance kw kwh l lat latitude \
    level light load location lon longitude lux mem memory moisture motion no noise nox o \
    occupancy odometer oxygen ph phase pm position power press pressure rain rainfall rh rpm \
    rssi signal snr so soc speed temp temperature tilt torque turbidity tvoc uptime uv \
    vibration voc volt voltage volts volume weight wind";

/// What else a message is for. `v` begins a version.
const PURPOSES: &str = "\
    accepted ack alarm alarms alert alerts attributes availability birth boot broadcast cfg \
    cmd command commands config configuration control data debug delete delta desired diag \
    diagnostics documents down downlink error errors event events firmware get health \
    heartbeat in info join log logs lwt meta metrics notify online ota out ping pong reading \
    readings rejected reply report reported req request res resp response result rpc rx set \
    settings stat state stats status tele telemetry tx up update uplink v value values will";

/// So many hexadecimal digits in a row, or decimal ones in all, are a serial number.
const SERIAL_DIGITS: usize = 6;

/// A word that says what a message holds, and so names no device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Measurement,
    Purpose,
}

static KINDS: LazyLock<HashMap<&[u8], Kind>> = LazyLock::new(|| {
    let words = |list: &'static str, kind| list.split(' ').map(move |it| (it.as_bytes(), kind));
    words(MEASUREMENTS, Kind::Measurement).chain(words(PURPOSES, Kind::Purpose)).collect()
});

fn kind_of_word(word: &[u8]) -> Option<Kind> {
    KINDS.get(&word.to_ascii_lowercase()[..]).copied()
}

/// The runs of letters, split again where camel case begins a word.
fn words(level: &[u8]) -> impl Iterator<Item = &[u8]> {
    let runs = level.split(|byte| !byte.is_ascii_alphabetic());
    runs.flat_map(|run| run.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())))
}

/// The kind that it ends in, as `battery_voltage` and `outdoorTemp` do.
pub fn last_kind(level: &[u8]) -> Option<Kind> {
    kind_of_word(words(level).last()?)
}

/// Whether it has words and all are kinds, as in `status` and `pm2_5`.
pub fn is_kind(level: &[u8]) -> bool {
    last_kind(level).is_some() && words(level).all(|word| kind_of_word(word).is_some())
}

/// Whether it has a digit, or is a serial number that happens to have none.
pub fn is_numbered(level: &[u8]) -> bool {
    level.iter().any(u8::is_ascii_digit) || is_serial(level)
}

/// Whether it holds a MAC address, a UUID, an IMEI or the like.
pub fn is_serial(level: &[u8]) -> bool {
    let is_hex = |byte: &u8| byte.is_ascii_hexdigit();
    let is_serial_run =
        |run: &[u8]| run.len() >= SERIAL_DIGITS && run.iter().any(u8::is_ascii_digit);
    level.len() >= SERIAL_DIGITS
        && (level.iter().filter(|byte| byte.is_ascii_digit()).count() >= SERIAL_DIGITS
            || level.split(|byte| !is_hex(byte)).any(is_serial_run)
            || (level.len() >= 2 * SERIAL_DIGITS
                && level.iter().all(|byte| is_hex(byte) || b":-".contains(byte))))
}

/// Whether it could be a Modbus register or an LwM2M object.
pub fn is_code(level: &[u8]) -> bool {
    (4..SERIAL_DIGITS).contains(&level.len()) && level.iter().all(u8::is_ascii_digit)
}

/// Equal for the members of a series, such as `pump-7` and `pump-12`, and for all serial numbers.
pub fn series(level: &[u8]) -> u32 {
    let stem = level.iter().filter(|byte| !byte.is_ascii_digit());
    match is_serial(level) {
        true => 0,
        false => stem.fold(1, |hash, &byte| hash.wrapping_mul(131).wrapping_add(byte.into())),
    }
}
