//! What wraps MQTT: detection, PROXY, TLS and WebSocket. Bytes in, bytes out.
