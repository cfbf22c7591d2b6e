//! How a struct's fields become keys and columns.

use super::value::Value;
use crate::output::out::Buffer;

/// A key in JSON and a column in CSV: one of our own names, which need no escaping.
#[derive(Clone, Copy, Default)]
pub struct Key<'k> {
    prefix: &'k str,
    name: &'k str,
    /// `"name":`, if it is ready to be copied in one piece. That saves a tenth of a row's instructions.
    json: Option<&'k str>,
}

impl<'k> Key<'k> {
    pub const fn new(name: &'k str) -> Self {
        Self { prefix: "", name, json: None }
    }

    /// For [`row!`]. A field that is named after a keyword loses its `r#`.
    pub const fn of_field(identifier: &'k str, json: &'k str) -> Self {
        match identifier.as_bytes() {
            [b'r', b'#', ..] => Self::new(identifier.split_at(2).1),
            _ => Self { prefix: "", name: identifier, json: Some(json) },
        }
    }

    /// The same after `prefix` and an underscore.
    pub const fn after(self, prefix: &'k str) -> Self {
        if prefix.is_empty() { self } else { Self { prefix, name: self.name, json: None } }
    }

    /// For [`row!`]. The key of a field in the row that has this key.
    pub const fn inner(self, field: Self) -> Self {
        field.after(self.prefix)
    }

    #[inline(always)]
    pub fn push(self, out: &mut Vec<u8>) {
        if !self.prefix.is_empty() {
            out.extend_from_slice(self.prefix.as_bytes());
            out.push(b'_');
        }
        out.extend_from_slice(self.name.as_bytes());
    }
}

/// What a row's field can be: a [`Value`], or another row, whose fields then take its place.
///
/// Each method ends every column that it writes with a comma. The defaults suit a field that CSV lacks.
pub trait Field {
    /// How many columns it has in CSV.
    const COLUMNS: usize = 0;

    fn push_header(_key: Key<'_>, _out: &mut Vec<u8>) {}

    fn push_cells(&self, _out: &mut impl Buffer) {}

    fn push_members(&self, key: Key<'_>, out: &mut impl Buffer);
}

/// Declares a struct that is a row of JSON and CSV.
///
/// The writers are inlined so that each key is copied as a constant.
macro_rules! row {
    ($(
        $(#[$meta:meta])*
        $vis:vis struct $name:ident $(<$($life:lifetime)? $($part:ident)?>)? {
            $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty,)+
        }
    )+) => {$(
        $(#[$meta])*
        $vis struct $name $(<$($life)? $($part)?>)? {
            $($(#[$field_meta])* $field_vis $field: $type,)+
        }

        const _: () = {
            use $crate::output::Buffer;
            use $crate::output::rows::{Field, Key};

            impl $(<$($life)? $($part: Field)?>)? Field for $name $(<$($life)? $($part)?>)? {
                const COLUMNS: usize = 0 $(+ <$type>::COLUMNS)+;

                fn push_header(key: Key<'_>, out: &mut Vec<u8>) {
                    $(<$type>::push_header(key.inner(Key::of_field(stringify!($field), "")), out);)+
                }

                #[inline(always)]
                fn push_cells(&self, out: &mut impl Buffer) {
                    $(self.$field.push_cells(out);)+
                }

                #[inline(always)]
                fn push_members(&self, key: Key<'_>, out: &mut impl Buffer) {
                    $(
                        let name = const {
                            Key::of_field(stringify!($field), concat!("\"", stringify!($field), "\":"))
                        };
                        self.$field.push_members(key.inner(name), out);
                    )+
                }
            }
        };
    )+};
}
pub(crate) use row;

impl<T: Value> Field for T {
    const COLUMNS: usize = 1;

    fn push_header(key: Key<'_>, out: &mut Vec<u8>) {
        key.push(out);
        out.push(b',');
    }

    #[inline(always)]
    fn push_cells(&self, out: &mut impl Buffer) {
        self.push_csv(out.bytes());
        out.bytes().push(b',');
    }

    #[inline(always)]
    fn push_members(&self, key: Key<'_>, out: &mut impl Buffer) {
        let out = out.bytes();
        if let Some(json) = key.json {
            out.extend_from_slice(json.as_bytes());
        } else {
            out.push(b'"');
            key.push(out);
            out.extend_from_slice(b"\":");
        }
        self.push_json(out);
        out.push(b',');
    }
}

/// One row's fields, and then another's.
impl<A: Field, B: Field> Field for (A, B) {
    const COLUMNS: usize = A::COLUMNS + B::COLUMNS;

    fn push_header(key: Key<'_>, out: &mut Vec<u8>) {
        A::push_header(key, out);
        B::push_header(key, out);
    }

    #[inline(always)]
    fn push_cells(&self, out: &mut impl Buffer) {
        self.0.push_cells(out);
        self.1.push_cells(out);
    }

    #[inline(always)]
    fn push_members(&self, key: Key<'_>, out: &mut impl Buffer) {
        self.0.push_members(key, out);
        self.1.push_members(key, out);
    }
}

/// A field that JSON leaves out when it is absent, where a plain `Option` is null. CSV leaves it empty.
pub struct IfSome<T>(pub Option<T>);

impl<T: Field> Field for IfSome<T> {
    const COLUMNS: usize = T::COLUMNS;

    fn push_header(key: Key<'_>, out: &mut Vec<u8>) {
        T::push_header(key, out);
    }

    #[inline(always)]
    fn push_cells(&self, out: &mut impl Buffer) {
        match &self.0 {
            Some(field) => field.push_cells(out),
            None => out.bytes().extend(std::iter::repeat_n(b',', T::COLUMNS)),
        }
    }

    #[inline(always)]
    fn push_members(&self, key: Key<'_>, out: &mut impl Buffer) {
        if let Some(field) = &self.0 {
            field.push_members(key, out);
        }
    }
}

/// A row whose names begin with that of the field that holds it: `up` and `packets` give `up_packets`.
pub struct Prefixed<T>(pub T);

impl<T: Field> Field for Prefixed<T> {
    const COLUMNS: usize = T::COLUMNS;

    fn push_header(key: Key<'_>, out: &mut Vec<u8>) {
        T::push_header(Key::default().after(key.name), out);
    }

    #[inline(always)]
    fn push_cells(&self, out: &mut impl Buffer) {
        self.0.push_cells(out);
    }

    #[inline(always)]
    fn push_members(&self, key: Key<'_>, out: &mut impl Buffer) {
        self.0.push_members(Key::default().after(key.name), out);
    }
}

/// A column that JSON lacks.
pub struct CsvOnly<T>(pub T);

impl<T: Field> Field for CsvOnly<T> {
    const COLUMNS: usize = T::COLUMNS;

    fn push_header(key: Key<'_>, out: &mut Vec<u8>) {
        T::push_header(key, out);
    }

    #[inline(always)]
    fn push_cells(&self, out: &mut impl Buffer) {
        self.0.push_cells(out);
    }

    fn push_members(&self, _: Key<'_>, _: &mut impl Buffer) {}
}

/// Appends a row as a JSON object.
#[inline(always)]
pub fn push_object(out: &mut impl Buffer, row: &impl Field) {
    out.bytes().push(b'{');
    row.push_members(Key::default(), out);
    out.bytes().pop_if(|last| *last == b',');
    out.bytes().push(b'}');
}
