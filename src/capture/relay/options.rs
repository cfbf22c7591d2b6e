//! What a relay is told, and what it tells.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::str::FromStr;

use ipnet::IpNet;

use crate::capture::recorder::Rotation;

/// Where a relay listens, and where it forwards to.
#[derive(Clone, Debug)]
pub struct RelayOptions {
    /// Where devices connect.
    pub listen: SocketAddr,
    /// The broker.
    pub upstream: Upstream,
    /// The authorities that may sign the broker's certificate, in place of the system's.
    pub ca: Option<PathBuf>,
    /// What the relay shows to the broker.
    pub client: Option<Identity>,
    /// The application protocols that it offers to the broker.
    pub alpn: Vec<String>,
    /// What the relay shows to devices. With it, they must speak TLS.
    pub server: Option<Identity>,
    /// Who may connect. If it is empty, anyone may.
    pub allow: Vec<IpNet>,
    /// A new pcapng file to save the frames in.
    pub write: Option<PathBuf>,
    /// Makes `write` the name of a ring of files.
    pub rotation: Option<Rotation>,
    /// Once it is open, the process returns to whoever ran `sudo`, and this thread gives up its capabilities.
    pub gives_up_privileges: bool,
    /// Is told at once what the user must know. Forwarding does not wait for it.
    pub notify: fn(&RelayNotice),
}

/// A certificate chain and its private key, in PEM files.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The chain, with its own certificate first.
    pub certificate: PathBuf,
    /// The key.
    pub key: PathBuf,
}

/// News from a relay.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RelayNotice {
    /// Devices can connect from now on.
    Listening(SocketAddr),
    /// Why a connection was not relayed, or was cut. Each reason is told once.
    Failed(String),
}

/// A broker, from a URL such as `mqtts://broker.example:8883`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upstream {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) has_tls: bool,
}

impl FromStr for Upstream {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        let (has_tls, usual_port, rest) = match url.split_once("://") {
            Some(("mqtt", rest)) => (false, 1883, rest),
            Some(("mqtts", rest)) => (true, 8883, rest),
            _ => return Err("begin it with mqtt:// or mqtts://, also for WebSocket"),
        };
        let rest = rest.trim_end_matches('/');
        let (host, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()),
            None => (rest, Some(usual_port)),
        };
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        match port {
            Some(port)
                if !host.is_empty() && (bracketed.is_some() || !host.contains([':', '/', '@'])) =>
            {
                Ok(Self { host: bracketed.unwrap_or(host).to_owned(), port, has_tls })
            }
            _ => Err("give only a host and a port, as in mqtts://broker.example:8883"),
        }
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_a_host_and_a_port_and_nothing_else() {
        let read = |url: &str| url.parse::<Upstream>().map(|it| (it.to_string(), it.has_tls)).ok();
        assert_eq!(read("mqtts://broker.example"), Some(("broker.example:8883".into(), true)));
        assert_eq!(read("mqtt://[::1]"), Some(("[::1]:1883".into(), false)));
        assert_eq!(read("mqtt://[::1]:80/"), Some(("[::1]:80".into(), false)));
        for url in ["broker.example:1883", "mqtt://", "mqtt://a:b", "mqtt://u:p@a:1", "mqtt://a/b"]
        {
            assert_eq!(read(url), None, "{url}");
        }
    }
}
