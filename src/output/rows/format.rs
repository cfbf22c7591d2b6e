//! Writes whole rows.

use super::field::{Field, Key, push_object};
use crate::output::out::Buffer;

/// The formats that list every row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFormat {
    Json,
    Csv,
}

impl RowFormat {
    /// Appends what precedes the rows: CSV's header.
    pub fn push_header<R: Field>(self, out: &mut impl Buffer) {
        if self == Self::Csv {
            R::push_header(Key::default(), out.bytes());
            out.bytes().pop();
            out.bytes().push(b'\n');
        }
    }

    pub fn push(self, out: &mut impl Buffer, row: &impl Field) {
        match self {
            Self::Json => push_object(out, row),
            Self::Csv => {
                row.push_cells(out);
                out.bytes().pop();
            }
        }
        out.bytes().push(b'\n');
        out.spill();
    }
}

#[cfg(test)]
mod tests {
    use super::super::{CsvOnly, Data, IfSome, Json, Prefixed, row};
    use super::*;

    row! {
        struct Size {
            bytes: u64,
            packets: Option<u64>,
        }

        struct Sample<'a> {
            r#type: &'static str,
            label: CsvOnly<&'a [u8]>,
            both: Size,
            up: IfSome<Prefixed<Size>>,
            facts: Json<&'a serde_json::Value>,
            payload: Data<'a>,
        }
    }

    fn written(format: RowFormat, rows: &[Sample<'_>]) -> String {
        let mut out = Vec::new();
        format.push_header::<Sample<'_>>(&mut out);
        rows.iter().for_each(|row| format.push(&mut out, row));
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn one_struct_gives_both_formats() {
        let facts = serde_json::json!({"idle_ms": 5});
        let sample = |up, payload| Sample {
            r#type: "PUBLISH",
            label: CsvOnly(b"x"),
            both: Size { bytes: 9, packets: None },
            up: IfSome(up),
            facts: Json(&facts),
            payload: Data(payload),
        };
        let rows = [
            sample(Some(Prefixed(Size { bytes: 4, packets: Some(1) })), b"on"),
            sample(None, b"\xff"),
        ];
        assert_eq!(
            written(RowFormat::Json, &rows),
            r#"{"type":"PUBLISH","bytes":9,"packets":null,"up_bytes":4,"up_packets":1,"facts":{"idle_ms":5},"payload":"on"}
{"type":"PUBLISH","bytes":9,"packets":null,"facts":{"idle_ms":5},"payload_base64":"/w=="}
"#
        );
        assert_eq!(
            written(RowFormat::Csv, &rows),
            r#"type,label,bytes,packets,up_bytes,up_packets,facts,payload,payload_base64
PUBLISH,x,9,,4,1,"{""idle_ms"":5}",on,
PUBLISH,x,9,,,,"{""idle_ms"":5}",,/w==
"#
        );
    }
}
