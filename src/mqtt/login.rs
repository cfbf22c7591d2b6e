//! What rules may know of a login, without seeing its secrets.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::quality::RandomState;

use crate::model::credential::{jwts, may_hold_jwt, names_credential, parameters};
use crate::mqtt::{FieldName, Health, Packet, PacketType, Property, Value, flags};

/// Random for each run, so that a fingerprint cannot be matched against guesses.
static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Authentication methods whose data proves a secret without giving it away.
const CHALLENGE_METHODS: [&str; 6] = ["SCRAM", "CRAM", "DIGEST", "GS2", "GSSAPI", "KERBEROS"];

/// A kind of credential that someone who reads it can use. The surest kinds come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Credential {
    Password,
    Jwt,
    UserNameQuery,
    UserProperty,
    AuthenticationData,
    LoneUserName,
    /// The flags promise a user name or a password, and the packet is too broken to say where.
    Misplaced,
    ModemCommand,
}

impl Credential {
    /// Its name in a sentence such as "CONNECT carries a password".
    pub const fn noun(self) -> &'static str {
        match self {
            Self::Password => "a password",
            Self::Jwt => "a JSON Web Token",
            Self::UserNameQuery => "a credential in the query of its user name",
            Self::UserProperty => "a credential in a user property",
            Self::AuthenticationData => "authentication data",
            Self::LoneUserName => "a lone user name, which may be an access token,",
            Self::Misplaced => "credentials",
            Self::ModemCommand => "a modem command with a login",
        }
    }
}

/// What a CONNECT or an AUTH offers. It is the same whether secrets are masked or shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Login {
    /// The surest of its credentials.
    pub credential: Option<Credential>,
    /// A hash of the user name.
    pub user: Option<u64>,
    /// A hash of the user name, the password and the authentication data.
    pub fingerprint: u64,
    /// Its fields may not be what they seem, so all after the client id are masked, the will too.
    pub malformed: bool,
}

/// The fields of a packet that make up a login.
#[derive(Default)]
struct Offered<'a> {
    flags: u8,
    user: Option<&'a [u8]>,
    password: Option<&'a [u8]>,
    method: &'a [u8],
    data: &'a [u8],
    has_named_property: bool,
}

impl<'a> Offered<'a> {
    fn read(packet: &Packet<'a>) -> Self {
        let mut offered = Self::default();
        packet.each_field(|field| match (field.name, field.value) {
            (FieldName::ConnectFlags, Value::Flags(byte, _)) => offered.flags = byte,
            (FieldName::UserName, value) => offered.user = value.bytes(),
            (FieldName::Password, value) => offered.password = value.bytes(),
            (FieldName::Property(Property::AuthenticationMethod), Value::Text(method)) => {
                offered.method = method
            }
            (FieldName::Property(Property::AuthenticationData), Value::Binary(data)) => {
                offered.data = data
            }
            (_, Value::Pair(name, [_, ..])) => offered.has_named_property |= names_credential(name),
            _ => {}
        });
        offered
    }

    /// Whether the flags promise a user name or a password that was not read.
    fn lacks_a_field(&self) -> bool {
        (flags::USER_NAME.is_set(self.flags) && self.user.is_none())
            || (flags::PASSWORD.is_set(self.flags) && self.password.is_none())
    }

    fn credential(&self, packet: &Packet<'_>) -> Option<Credential> {
        let user = self.user.unwrap_or_default();
        let query = memchr::memchr(b'?', user);
        let is_challenge = || {
            let method = String::from_utf8_lossy(self.method).to_ascii_uppercase();
            CHALLENGE_METHODS.iter().any(|name| method.contains(name))
        };
        // A misplaced credential is read as a will or as a user name.
        let has_room_for_it = flags::WILL.is_set(self.flags) || flags::PASSWORD.is_set(self.flags);
        Some(if self.password.is_some_and(|password| !password.is_empty()) {
            Credential::Password
        } else if may_hold_jwt(packet.bytes) && jwts(packet.bytes).next().is_some() {
            Credential::Jwt
        } else if query
            .is_some_and(|at| parameters(user, at + 1, b'&').any(|it| names_credential(it.name)))
        {
            Credential::UserNameQuery
        } else if self.has_named_property {
            Credential::UserProperty
        } else if !self.data.is_empty() && !is_challenge() {
            Credential::AuthenticationData
        } else if self.lacks_a_field() && has_room_for_it {
            Credential::Misplaced
        } else if !user.is_empty() && query.is_none() && self.method.is_empty() {
            Credential::LoneUserName
        } else {
            return None;
        })
    }
}

impl Login {
    /// The login of a CONNECT or an AUTH. `repaired` says that the packet is a correction of what was sent.
    pub(super) fn of(packet: &Packet<'_>, repaired: bool) -> Option<Self> {
        if !matches!(packet.kind, PacketType::Connect | PacketType::Auth) {
            return None;
        }
        let offered = Offered::read(packet);
        Some(Self {
            credential: offered.credential(packet),
            user: offered.user.map(|user| KEY.hash_one(user)),
            fingerprint: KEY.hash_one((offered.user, offered.password, offered.data)),
            // MQTT 3.1 allows a promised field to be missing, and a snap length hides whether it is.
            malformed: repaired || offered.lacks_a_field() || packet.health > Health::Doubtful,
        })
    }
}
