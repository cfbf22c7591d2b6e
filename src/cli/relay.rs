//! The options of the relay.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use ipnet::IpNet;

use super::{tell, values};
use crate::capture::{Identity, RelayNotice, RelayOptions, Rotation, Upstream};
use crate::rules::Severity;

#[derive(clap::Args)]
#[command(next_help_heading = "Relay")]
#[group(conflicts_with_all = ["captures", "interface"])]
pub struct RelayArgs {
    /// Listen for devices; a bare port is loopback
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = values::listener, requires = "to", group = "live")]
    listen: Option<SocketAddr>,
    /// The broker: mqtt://HOST[:PORT] or mqtts://
    #[arg(long, value_name = "URL", requires = "listen")]
    to: Option<Upstream>,
    /// Trust this authority, not the system's
    #[arg(long, value_name = "FILE.pem", requires = "listen")]
    ca: Option<PathBuf>,
    /// A certificate to show to the broker
    #[arg(long, value_name = "FILE.pem", requires_all = ["listen", "client_key"])]
    client_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE.pem", requires = "client_cert")]
    client_key: Option<PathBuf>,
    /// A protocol to offer, such as x-amzn-mqtt-ca
    #[arg(long, value_name = "NAME", requires = "listen", value_parser = protocol)]
    alpn: Vec<String>,
    /// Accept TLS from devices with this certificate
    #[arg(long, value_name = "FILE.pem", requires_all = ["listen", "key"])]
    cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE.pem", requires = "cert")]
    key: Option<PathBuf>,
    /// Accept only devices in this subnet
    #[arg(long, value_name = "SUBNET", value_delimiter = ',', value_parser = subnet, requires = "listen")]
    allow: Vec<IpNet>,
}

impl RelayArgs {
    pub fn options(
        &self,
        write: Option<PathBuf>,
        rotation: Option<Rotation>,
    ) -> Option<RelayOptions> {
        let identity = |certificate: &Option<PathBuf>, key: &Option<PathBuf>| {
            Some(Identity { certificate: certificate.clone()?, key: key.clone()? })
        };
        Some(RelayOptions {
            listen: self.listen?,
            upstream: self.to.clone()?,
            ca: self.ca.clone(),
            client: identity(&self.client_cert, &self.client_key),
            alpn: self.alpn.clone(),
            server: identity(&self.cert, &self.key),
            allow: self.allow.clone(),
            write,
            rotation,
            gives_up_privileges: true,
            notify,
        })
    }
}

fn notify(notice: &RelayNotice) {
    match notice {
        RelayNotice::Listening(address) if address.ip().is_loopback() => tell(
            Severity::Note,
            &format!(
                "listening on {address}, for this machine only. For a device: --listen 0.0.0.0:{}",
                address.port()
            ),
        ),
        RelayNotice::Listening(address) => tell(Severity::Note, &format!("listening on {address}")),
        RelayNotice::Failed(why) => tell(Severity::Warning, why),
    }
}

fn subnet(text: &str) -> Result<IpNet, &'static str> {
    text.parse()
        .or(text.parse::<IpAddr>().map(IpNet::from))
        .map_err(|_| "give an address or a subnet: 192.168.1.0/24")
}

fn protocol(text: &str) -> Result<String, &'static str> {
    (1..256).contains(&text.len()).then(|| text.to_owned()).ok_or("a name has 1 to 255 bytes")
}
