//! Whole captures through the feed.
