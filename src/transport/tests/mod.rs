mod detection;
mod key_log;
mod kit;
mod properties;
mod tls;
mod tunnels;
mod websocket;
mod without_keys;
