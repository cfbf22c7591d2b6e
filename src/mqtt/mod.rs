//! Framing, decoding and repairs. Knows nothing of captures.
