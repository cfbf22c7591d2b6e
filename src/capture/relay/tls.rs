//! TLS towards the broker and towards devices, and why it fails.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{
    self, AlertDescription, CertificateError, ClientConfig, ConfigBuilder, ConfigSide,
    RootCertStore, ServerConfig, WantsVerifier, WantsVersions,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::options::{Identity, RelayOptions};
use crate::capture::error::{Error, Problem};
use crate::model::Side;

fn unusable(path: &Path, why: impl fmt::Display) -> Error {
    Problem::Relay(why.to_string()).of(path.display())
}

/// The parser's own words may quote the file, which may be a key.
fn unreadable(path: &Path, error: pem::Error, what: &str) -> Error {
    match error {
        pem::Error::Io(error) => Problem::Io(error).of(path.display()),
        _ => unusable(path, format!("it holds no {what} in PEM")),
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
        .map_err(|error| unreadable(path, error, "certificate"))
}

/// Reads an identity, and gives it to `configure`.
fn with_identity<T>(
    identity: &Identity,
    configure: impl FnOnce(
        Vec<CertificateDer<'static>>,
        PrivateKeyDer<'static>,
    ) -> Result<T, rustls::Error>,
) -> Result<T, Error> {
    let Identity { certificate, key } = identity;
    let private = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| unreadable(key, error, "unencrypted private key"))?;
    configure(certificates(certificate)?, private).map_err(|error| {
        unusable(certificate, format!("it cannot be used with {}: {error}", key.display()))
    })
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds with a C compiler alone"
)]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

fn versions<S: ConfigSide>(
    builder: ConfigBuilder<S, WantsVersions>,
) -> ConfigBuilder<S, WantsVerifier> {
    builder.with_safe_default_protocol_versions().expect("ring has suites for TLS 1.2 and 1.3")
}

pub fn acceptor(identity: &Identity) -> Result<TlsAcceptor, Error> {
    let builder = versions(ServerConfig::builder_with_provider(provider())).with_no_client_auth();
    Ok(Arc::new(with_identity(identity, |chain, key| builder.with_single_cert(chain, key))?).into())
}

/// How to reach the broker, and the name that its certificate must have. Nothing without TLS.
pub fn connector(
    options: &RelayOptions,
) -> Result<Option<(TlsConnector, ServerName<'static>)>, Error> {
    let RelayOptions { upstream, ca, client, alpn, .. } = options;
    let refuse = |why: &str| Problem::Relay(why.to_owned()).of(upstream);
    if !upstream.has_tls {
        return match ca.is_some() || client.is_some() || !alpn.is_empty() {
            true => Err(refuse(
                "--ca, --client-cert and --alpn are for TLS, and mqtt:// has none. Use mqtts://",
            )),
            false => Ok(None),
        };
    }
    let name =
        ServerName::try_from(upstream.host.clone()).map_err(|_| refuse("this is no host name"))?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match ca {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    if roots.is_empty() {
        return Err(refuse(
            "there is no usable authority to verify its certificate with. Name one with --ca",
        ));
    }
    let builder =
        versions(ClientConfig::builder_with_provider(provider())).with_root_certificates(roots);
    let mut config = match client {
        Some(identity) => {
            with_identity(identity, |chain, key| builder.with_client_auth_cert(chain, key))?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = alpn.iter().map(|name| name.clone().into_bytes()).collect();
    Ok(Some((Arc::new(config).into(), name)))
}

/// What went wrong in TLS with `peer` and what to try, if the error is one of TLS.
pub fn explain(error: &io::Error, peer: Side) -> Option<String> {
    use AlertDescription as Alert;
    use CertificateError as Certificate;
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};

    let error = error.get_ref()?.downcast_ref::<rustls::Error>()?;
    let advice = match (peer, error) {
        (_, InvalidCertificate(Certificate::UnknownIssuer | Certificate::BadSignature)) => {
            "No trusted authority signed its certificate. Name the one that did with --ca"
        }
        (
            _,
            InvalidCertificate(
                Certificate::NotValidForName | Certificate::NotValidForNameContext { .. },
            ),
        ) => "Put a name in --to that its certificate has as a subject alternative name",
        (
            _,
            InvalidCertificate(
                Certificate::ExpiredContext { .. } | Certificate::NotValidYetContext { .. },
            ),
        ) => "Renew its certificate, or set this machine's clock",
        (_, InvalidCertificate(_)) => {
            "It needs an X.509 version 3 certificate that is not itself an authority's"
        }
        (Side::Server, InvalidMessage(_)) => "It may not speak TLS on this port. Try mqtt://",
        (Side::Client, InvalidMessage(_)) => "It may not speak TLS. Leave out --cert and --key",
        (Side::Server, AlertReceived(Alert::NoApplicationProtocol)) => "Check --alpn",
        (Side::Server, AlertReceived(_)) => {
            "It may want a client certificate, or another: --client-cert and --client-key"
        }
        (Side::Client, AlertReceived(_)) => {
            "It must trust the certificate of --cert, for the name that it dials"
        }
        _ => "The relay speaks TLS 1.2 and 1.3, with ECDHE and AES-GCM or ChaCha20",
    };
    Some(format!("TLS with the {} failed: {error}. {advice}", peer.noun()))
}
