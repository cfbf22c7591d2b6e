//! Link layers, tunnels and IP, down to a TCP segment.
