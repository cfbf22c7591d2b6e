//! The statements that no check rests on.

use super::statement::{Citation, cite};

/// Each reason, with its statements.
pub const UNCHECKED: &[(&str, Citation)] = &[
    (
        "No traffic can show a breach",
        cite(
            "3.1.2-12 3.1.3-2 3.1.3-6 3.8.3-2 4.1.0-1 4.1.0-2 4.6.0-5 4.7.3-3 4.8.0-2 6.0.0-2 7.0.0-1 7.0.0-2 7.1.1-1 \
             7.1.2-1",
            "3.1.2-7 3.1.2-25 3.1.3-2 4.1.0-1 4.2.0-1 4.6.0-6 4.7.3-3 6.0.0-2",
        ),
    ),
    (
        "They govern what a side stores between connections: sessions, wills and retained messages",
        cite(
            "3.1.2-4 3.1.2-5 3.1.2.7 3.1.2-10 3.1.2-16 3.1.2-17 3.2.2-2 3.2.2-3 3.3.1-5 3.3.1-6 3.3.1-7 \
             3.3.1-8 3.3.1-10 3.3.1-12 3.14.4-3 4.4.0-1",
            "3.1.2-5 3.1.2-6 3.1.2-10 3.1.2-14 3.1.2-15 3.1.2-23 3.1.3-6 3.1.3-9 3.1.3-10 3.2.2-3 3.3.1-5 \
             3.3.1-6 3.3.1-8 3.3.1-9 3.8.4-4 3.14.4-3 4.1.0-2 4.3.3-7 4.8.2-4 4.8.2-5 4.8.2-6",
        ),
    ),
    (
        "They compare a delivery with the publication behind it, which another publisher outside the capture may \
         have made",
        cite(
            "1.5.3-3 3.3.5-1 3.10.4-1 3.10.4-2 4.6.0-6",
            "1.5.4-3 3.3.1-13 3.3.2-4 3.3.2-5 3.3.2-6 3.3.2-15 3.3.2-16 3.3.2-17 3.3.2-18 3.3.2-20 3.3.4-2 3.8.3-3 \
             3.10.4-2 4.6.0-5",
        ),
    ),
    (
        "They repeat the duty to answer for a special case, and `unanswered` cites the general one",
        cite(
            "3.10.4-3",
            "3.3.4-8 3.3.4-10 3.10.4-3 4.3.2-5 4.3.3-9 4.3.3-10 4.3.3-12 4.3.3-13 4.9.0-3",
        ),
    ),
    ("Brokers send on their reserved topics unasked", cite("4.7.2-1", "4.7.2-1")),
];
