//! Masks secrets. Every packet and diagnosis passes through here before any later stage sees it.

mod excerpt;
mod fields;
mod login;
mod loose;
mod masker;
mod modem;
mod redacted;
mod sentence;

pub use login::{Credential, Login};
pub use masker::{Masker, Position, Secrets};
pub use redacted::{Examined, MASK, Redacted, mask_tokens};
