//! Connections, and their bytes in order, with gaps as events.
