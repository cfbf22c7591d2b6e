//! The table of mistakes in a packet's fields. To add one, write its hypothesis and give it a row.

mod packet_id;
mod property_length;
mod string_length;

use super::edit::FieldHypothesis;

/// Where two fit equally well, the earlier is taken.
pub static FIELD_HYPOTHESES: [&FieldHypothesis; 8] = [
    &packet_id::MISSING_PACKET_ID,
    &packet_id::PACKET_ID_ON_QOS_0,
    &property_length::MISSING_PROPERTY_LENGTH,
    &property_length::UNEXPECTED_PROPERTY_LENGTH,
    &property_length::PLAIN_PROPERTY_LENGTH,
    &string_length::LENGTH_IN_CHARACTERS,
    &string_length::WRONG_STRING_LENGTH,
    &string_length::MISSING_STRING_LENGTH,
];
