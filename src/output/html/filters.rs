//! The units that templates write numbers in.

use askama::{PrimitiveType, Result, Values, filter_fn};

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
    wording::rate(f64);
    wording::percent(f64);
}
