//! Whole frames through the dissector.
