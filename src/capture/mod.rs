//! Frames from files, pipes and interfaces.
