//! Frames built for tests.
