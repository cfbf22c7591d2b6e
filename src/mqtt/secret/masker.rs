//! Masks the packets and diagnoses of one direction of a stream.

use super::excerpt::{secrets_as_sent, secrets_in};
use super::fields::{self, Search};
use super::{loose, modem, sentence};
use crate::model::credential::may_hold_jwt;
use crate::mqtt::PacketType::{Auth, Connack, Connect};
use crate::mqtt::framed::Unmasked;
use crate::mqtt::login::{Credential, Login};
use crate::mqtt::redacted::{Redacted, Spans};
use crate::mqtt::{
    Cause, Diagnosis, Dialect, Framed, Header, Health, Mistake, Packet, Payloads, decode,
};

/// Whether passwords, tokens and other credentials are shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Secrets {
    /// Replaced by asterisks.
    #[default]
    Masked,
    /// Left as they were sent.
    Shown,
}

/// Whether a secret may go on in the bytes that come next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Overrun {
    #[default]
    No,
    /// The last packet was a login or had a secret, but it was sound.
    Possible,
    /// A packet with a secret, or a modem command, did not end properly, and no sound packet has come since.
    Likely,
}

/// Where the bytes of a diagnosis stand in their stream.
#[derive(Clone, Copy)]
pub struct Position {
    pub opens_write: bool,
    /// Their first bytes are fit for a fixed header.
    pub could_be_packet: bool,
}

#[derive(Default)]
pub struct Masker {
    overrun: Overrun,
    /// A credential was sent, and may still lie in the sender's buffer.
    has_logged_in: bool,
}

impl Masker {
    /// Whether a packet can be passed on as it is. Nearly all can, so this is kept cheap.
    #[inline(always)]
    pub fn lets_pass(&self, framed: &Framed<'_>, payloads: Payloads) -> bool {
        let packet = &framed.packet;
        let unread = if payloads == Payloads::Unread { packet.payload.len() } else { 0 };
        self.overrun == Overrun::No
            && packet.health == Health::Clean
            && !framed.repaired
            && !matches!(packet.kind, Connect | Connack | Auth)
            && !may_hold_jwt(&packet.bytes[..packet.bytes.len() - unread])
    }

    /// Passes on a packet with its secrets masked, and with its login.
    #[inline(never)]
    pub fn packet(
        &mut self,
        framed: &Framed<'_>,
        secrets: Secrets,
        payloads: Payloads,
        pass_on: impl FnOnce(&Framed<'_>),
    ) {
        let (packet, login) = (&framed.packet, Login::of(&framed.packet, framed.repaired));
        let malformed =
            login.map_or(framed.repaired || packet.health > Health::Doubtful, |it| it.malformed);
        // After a repair the rest of a token may follow, which only a search of the payload shows.
        let search = Search { malformed, payload: payloads != Payloads::Unread || framed.repaired };
        let spans = self.secrets_of(framed, search);
        let is_misframed = framed.repaired
            || packet.health > Health::Doubtful
            || (malformed && packet.bytes.len() == packet.size);
        self.overrun = match self.overrun {
            _ if is_misframed && (login.is_some() || !spans.is_empty()) => Overrun::Likely,
            Overrun::Likely if packet.health > Health::Doubtful => Overrun::Likely,
            Overrun::Possible if packet.health == Health::Broken => Overrun::Possible,
            _ if login.is_some() || !spans.is_empty() => Overrun::Possible,
            _ => Overrun::No,
        };
        self.has_logged_in |= login.is_some_and(|login| login.credential.is_some());
        let framed = &Framed { login: login.as_ref(), ..*framed };
        if spans.is_empty() || secrets == Secrets::Shown {
            return pass_on(framed);
        }
        let unmasked = spans.are_all_labelled().then_some(Unmasked(packet.payload));
        let redacted = spans.mask(packet.bytes);
        if let Some(masked) = decode(&redacted.bytes, packet.dialect()) {
            let packet = Packet { health: packet.health, ..masked };
            pass_on(&Framed { packet, masked: &redacted.masked, unmasked, ..*framed });
        }
    }

    fn secrets_of(&self, framed: &Framed<'_>, search: Search) -> Spans {
        let (packet, bytes) = (&framed.packet, framed.packet.bytes);
        let is_login = matches!(packet.kind, Connect | Auth);
        let has_data = packet.kind == Connack && !packet.properties.is_empty();
        let searched =
            &bytes[..bytes.len() - if search.payload { 0 } else { packet.payload.len() }];
        let mut spans = Spans::default();
        if is_login || has_data || search.malformed || may_hold_jwt(searched) {
            spans = fields::secrets(packet, search);
        }
        if is_login {
            return spans;
        }
        if search.malformed {
            spans.add(loose::buried_connect(bytes, 0));
        }
        if packet.health == Health::Broken || framed.repaired {
            loose::add_secrets(&mut spans, bytes);
        }
        if packet.health == Health::Broken {
            spans.add_jwts(bytes, 0);
        }
        if let Ok(header) = Header::parse(bytes) {
            let is_likely = self.overrun == Overrun::Likely;
            if (self.overrun != Overrun::No && loose::begins_with_text(bytes))
                || (is_likely && packet.health == Health::Broken && is_noise(packet))
            {
                spans.push(header.len..bytes.len());
            } else if is_likely && is_end_of_string(packet) {
                spans.push(header.len + 2..bytes.len());
            }
        }
        spans
    }

    /// Masks the excerpt of a diagnosis, and whatever its sentences repeat of the masked bytes.
    pub fn diagnosis(&mut self, diagnosis: &mut Diagnosis, secrets: Secrets, position: Position) {
        let dialect = Dialect { version: diagnosis.version, sender: None };
        let malformed = diagnosis.proven || matches!(diagnosis.cause, Cause::Mistake(_));
        let excerpt = &mut diagnosis.excerpt;
        let sent = &excerpt.sent.bytes;
        let meant = excerpt.fix.as_ref().and_then(|fix| decode(&fix.bytes, dialect));

        // A write that is too long sends what an earlier packet left in the buffer.
        let is_left_over = self.has_logged_in
            && diagnosis.cause == Cause::Mistake(Mistake::StrayBytes)
            && !position.opens_write;
        let is_rest_of_secret = !loose::is_chatter(sent)
            && (is_left_over || self.is_rest_of_secret(sent, meant.as_ref(), dialect, position));
        let commands = || modem::commands(sent).filter(|_| diagnosis.topic.is_none());
        excerpt.credential = commands().any(|it| it.is_login()).then_some(Credential::ModemCommand);
        let is_login = matches!(diagnosis.packet, Some(Connect | Auth))
            || loose::buried_connect(sent, 0).is_some();
        let ends_in_command = commands().any(|it| it.secret.end == sent.len())
            || (diagnosis.topic.is_none() && modem::ends_before_arguments(sent));
        if (is_login && malformed) || ends_in_command {
            self.overrun = Overrun::Likely;
        }
        if secrets == Secrets::Shown {
            return;
        }

        let has_arguments = commands().any(|command| !command.secret.is_empty());
        let mask = |bytes: &[u8], mut spans: Spans| {
            spans.add(is_rest_of_secret.then_some(0..bytes.len()));
            spans.mask(bytes)
        };
        let masked = mask(sent, secrets_as_sent(sent, meant.as_ref(), dialect, malformed));
        let hidden: Vec<_> = masked.masked.iter().filter_map(|it| sent.get(it.clone())).collect();
        if !hidden.is_empty() {
            let sentences = diagnosis.details.iter_mut().chain([&mut diagnosis.message]);
            sentences.for_each(|text| sentence::mask(text, &hidden));
        }
        if let Some(topic) = &mut diagnosis.topic {
            let mut spans = Spans::default();
            spans.add_jwts(topic, 0);
            spans.add(loose::buried_connect(topic, 0));
            *topic = mask(topic, spans).bytes;
        }
        excerpt.sent = masked;
        if let Some(Redacted { bytes, .. }) = &excerpt.fix {
            let mut spans = secrets_in(bytes, dialect, malformed);
            // A correction takes a modem command for a packet, and changes the letters that it is known by.
            spans.add(has_arguments.then_some(1..bytes.len()));
            excerpt.fix = Some(mask(bytes, spans));
        }
    }

    /// Whether the bytes of a diagnosis may be the end of a secret, and not something of their own.
    fn is_rest_of_secret(
        &self,
        sent: &[u8],
        meant: Option<&Packet<'_>>,
        dialect: Dialect,
        position: Position,
    ) -> bool {
        if self.overrun == Overrun::No {
            return false;
        }
        let is_text = loose::begins_with_text(sent);
        let is_packet = meant
            .is_some_and(|packet| packet.health <= Health::Doubtful && !is_end_of_string(packet))
            || decode(sent, dialect)
                .is_some_and(|packet| !is_noise(&packet) && !is_end_of_string(&packet));
        let goes_on = self.overrun == Overrun::Likely
            || loose::begins_with_string(sent)
            || (!position.opens_write && (is_text || !position.could_be_packet));
        goes_on && (is_text || !is_packet)
    }
}

/// Whether nothing but its first byte speaks for a packet.
fn is_noise(packet: &Packet<'_>) -> bool {
    let is_sound = packet.health < Health::Broken && packet.bytes.len() == packet.size;
    !is_sound && packet.topic.is_none() && !matches!(packet.kind, Connect | Connack | Auth)
}

/// Whether an unfinished packet may be a string's last two characters and the next string.
/// A client id that ends in digits, with the user name after it, reads as a PUBLISH to that name.
fn is_end_of_string(packet: &Packet<'_>) -> bool {
    packet.bytes.len() < packet.size
        && packet.bytes.iter().take(2).all(u8::is_ascii_graphic)
        && loose::begins_with_string(packet.bytes.get(2..).unwrap_or_default())
}
