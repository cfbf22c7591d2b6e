mod detection;
mod key_log;
mod kit;
mod properties;
mod tls;
mod websocket;
