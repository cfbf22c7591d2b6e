//! Matches the first bytes of a stream, of which more may come.

/// Whether some bytes are the start of what is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match<T = ()> {
    Yes(T),
    /// There are too few of them to tell.
    Maybe,
    No,
}

impl<T> Match<T> {
    pub fn and_then<U>(self, next: impl FnOnce(T) -> Match<U>) -> Match<U> {
        match self {
            Self::Yes(found) => next(found),
            Self::Maybe => Match::Maybe,
            Self::No => Match::No,
        }
    }

    /// The better of two: `Yes`, then `Maybe`, then `No`.
    pub fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Yes(_) => self,
            _ => match other() {
                Self::No => self,
                better => better,
            },
        }
    }

    pub fn means<U>(self, meaning: U) -> Match<U> {
        self.and_then(|_| Match::Yes(meaning))
    }
}

pub fn starts_with(bytes: &[u8], prefix: &[u8]) -> Match {
    match bytes.iter().zip(prefix).all(|(byte, wanted)| byte == wanted) {
        true if bytes.len() >= prefix.len() => Match::Yes(()),
        true => Match::Maybe,
        false => Match::No,
    }
}

pub fn starts_with_any(bytes: &[u8], prefixes: &[&[u8]]) -> Match {
    prefixes.iter().fold(Match::No, |best, prefix| best.or_else(|| starts_with(bytes, prefix)))
}
