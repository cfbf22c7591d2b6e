//! Rows for programs: JSON Lines and CSV.

use super::Cell;

/// The formats that list every row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFormat {
    Json,
    Csv,
}

impl RowFormat {
    /// Appends what precedes the rows: CSV's header.
    pub fn header<'a>(self, out: &mut Vec<u8>, columns: impl IntoIterator<Item = &'a str>) {
        if self == Self::Csv {
            out.extend_from_slice(columns.into_iter().collect::<Vec<_>>().join(",").as_bytes());
            out.push(b'\n');
        }
    }

    /// Appends one row of a table whose rows all have the same columns.
    pub fn row<'a>(self, out: &mut Vec<u8>, cells: impl IntoIterator<Item = (&'a str, Cell<'a>)>) {
        match self {
            Self::Json => {
                let mut object = Object::open(out);
                cells.into_iter().for_each(|(key, cell)| object.put(key, cell));
                object.close();
            }
            Self::Csv => {
                for (_, cell) in cells {
                    cell.push_csv(out);
                    out.push(b',');
                }
                out.pop();
            }
        }
        out.push(b'\n');
    }
}

/// A JSON object that is being written.
pub struct Object<'o> {
    out: &'o mut Vec<u8>,
    separator: u8,
}

impl<'o> Object<'o> {
    #[inline]
    pub fn open(out: &'o mut Vec<u8>) -> Self {
        Self { out, separator: b'{' }
    }

    /// Writes a key, one of our own names, and lends the buffer for its value.
    #[inline(always)]
    pub fn key(&mut self, key: &str) -> &mut Vec<u8> {
        self.out.extend_from_slice(&[std::mem::replace(&mut self.separator, b','), b'"']);
        self.out.extend_from_slice(key.as_bytes());
        self.out.extend_from_slice(b"\":");
        self.out
    }

    #[inline(always)]
    pub fn put<'a>(&mut self, key: &str, value: impl Into<Cell<'a>>) {
        value.into().push_json(self.key(key));
    }

    /// Writes the value only if there is one.
    #[inline(always)]
    pub fn put_some<'a>(&mut self, key: &str, value: Option<impl Into<Cell<'a>>>) {
        if let Some(value) = value {
            self.put(key, value);
        }
    }

    #[inline]
    pub fn close(self) {
        self.out.extend_from_slice(if self.separator == b'{' { b"{}" } else { b"}" });
    }
}
