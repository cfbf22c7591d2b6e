//! The units that templates write numbers in, and the markup of prose.

use std::fmt::Display;

use askama::filters::{Html, Safe, escape};
use askama::{PrimitiveType, Result, Values, filter_fn};

use super::charts;
use crate::output::bandwidth::wording;
use crate::output::units;

/// Makes a filter of a function. Templates pass numbers behind any number of references.
macro_rules! filters {
    ($($module:ident::$name:ident($number:ty $(, $word:ident)?);)*) => {$(
        #[filter_fn]
        pub fn $name<N: PrimitiveType<Value = $number>>(number: N, _: &dyn Values $(, $word: &str)?) -> Result<String> {
            Ok($module::$name(number.get() $(, $word)?))
        }
    )*};
}

filters! {
    units::size(u64);
    units::grouped(u64);
    units::counted(u64, noun);
    wording::signed_size(i64);
    charts::rate(f64);
    wording::percent(f64);
}

#[filter_fn]
pub fn prose(text: impl Display, _: &dyn Values) -> Result<Safe<String>> {
    Ok(Safe(markup_of_prose(&text.to_string())))
}

/// Escapes text that has code between backticks. With an odd one, some are captured, and all stay as they are.
pub fn markup_of_prose(text: &str) -> String {
    let Ok(escaped) = escape(text, Html);
    let escaped = escaped.to_string();
    if escaped.matches('`').count() % 2 == 1 {
        return escaped;
    }
    let tags = ["<code>", "</code>"].into_iter().cycle();
    let mut pieces = escaped.split('`');
    let first = pieces.next().unwrap_or_default();
    [first].into_iter().chain(tags.zip(pieces).flat_map(<[_; 2]>::from)).collect()
}
