//! Capture files built for tests.
