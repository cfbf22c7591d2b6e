//! Accepts devices, connects each to the broker, and moves their bytes unchanged.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};

use ipnet::IpNet;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf, split};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};

use super::options::Upstream;
use super::tap::Tap;
use super::tls;
use crate::capture::wire::Wire;
use crate::limits::capture::{RELAY_BUFFER, RELAY_CONNECTIONS, RELAY_HANDSHAKE, TICK};
use crate::model::{Goodbye, Provenance, Side};

/// One side's connection, plain or in TLS.
trait Stream: AsyncRead + AsyncWrite + Send + Unpin {
    fn socket(&self) -> &TcpStream;
}

impl Stream for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

impl Stream for TlsStream<TcpStream> {
    fn socket(&self) -> &TcpStream {
        self.get_ref().0
    }
}

type Leg = Box<dyn Stream>;

/// A side has broken off, so the other is reset.
struct Broken;

pub struct Forwarder {
    pub upstream: Upstream,
    pub connector: Option<(TlsConnector, ServerName<'static>)>,
    pub acceptor: Option<TlsAcceptor>,
    pub allow: Vec<IpNet>,
    pub tap: Arc<Tap>,
}

impl Forwarder {
    pub async fn serve(self: Arc<Self>, listener: TcpListener, own: SocketAddr) {
        let (places, mut number) = (Arc::new(Semaphore::new(RELAY_CONNECTIONS)), 0_u32);
        loop {
            let (socket, client) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    self.tap.fail(format!("the relay cannot accept a connection: {error}"));
                    sleep(TICK).await;
                    continue;
                }
            };
            let address = client.ip().to_canonical();
            if !self.allow.is_empty() && !self.allow.iter().any(|net| net.contains(&address)) {
                self.tap.fail(format!("{address} was turned away, since --allow does not name it"));
            } else if let Ok(place) = places.clone().try_acquire_owned() {
                number = number.wrapping_add(1);
                let this = self.clone();
                tokio::spawn(async move {
                    if let Err(why) = this.relay(number, socket, client, own).await {
                        this.tap.fail(format!("{address} was not relayed: {why}"));
                    }
                    drop(place);
                });
            } else {
                self.tap.fail(format!(
                    "the relay holds {RELAY_CONNECTIONS} connections, and turns more away"
                ));
            }
        }
    }

    async fn relay(
        &self,
        number: u32,
        socket: TcpStream,
        client: SocketAddr,
        own: SocketAddr,
    ) -> Result<(), String> {
        let device = self.within_time(Side::Client, self.accept(socket)).await?;
        let (broker, server) = self.within_time(Side::Server, self.connect(own)).await?;
        let mut wire = Wire::new(number, client, server, Provenance::Relay);
        self.tap.record(|time, block| {
            Side::BOTH.into_iter().for_each(|side| wire.open(side, time, block))
        });

        let wire = Mutex::new(wire);
        let ((mut from_device, mut to_device), (mut from_broker, mut to_broker)) =
            (split(device), split(broker));
        let ended = tokio::try_join!(
            self.pump(Side::Client, &mut from_device, &mut to_broker, &wire),
            self.pump(Side::Server, &mut from_broker, &mut to_device, &wire),
        );
        if ended.is_err() {
            for leg in [from_device.unsplit(to_device), from_broker.unsplit(to_broker)] {
                _ = leg.socket().set_zero_linger();
            }
        }
        Ok(())
    }

    async fn accept(&self, socket: TcpStream) -> io::Result<Leg> {
        socket.set_nodelay(true)?;
        Ok(match &self.acceptor {
            Some(acceptor) => Box::new(TlsStream::from(acceptor.accept(socket).await?)),
            None => Box::new(socket),
        })
    }

    async fn connect(&self, own: SocketAddr) -> io::Result<(Leg, SocketAddr)> {
        let addresses: Vec<_> =
            tokio::net::lookup_host((&*self.upstream.host, self.upstream.port)).await?.collect();
        let is_own = |it: &SocketAddr| {
            *it == own
                || own.ip().is_unspecified() && it.ip().is_loopback() && it.port() == own.port()
        };
        if addresses.iter().any(is_own) {
            return Err(io::Error::other("that is the relay itself"));
        }
        let socket = TcpStream::connect(&addresses[..]).await?;
        socket.set_nodelay(true)?;
        let address = socket.peer_addr()?;
        Ok(match &self.connector {
            Some((connector, name)) => {
                (Box::new(TlsStream::from(connector.connect(name.clone(), socket).await?)), address)
            }
            None => (Box::new(socket), address),
        })
    }

    /// Waits for a connection with `peer` to come up, or says why it did not.
    async fn within_time<T>(
        &self,
        peer: Side,
        handshake: impl Future<Output = io::Result<T>>,
    ) -> Result<T, String> {
        let result =
            timeout(RELAY_HANDSHAKE, handshake).await.unwrap_or(Err(ErrorKind::TimedOut.into()));
        result.map_err(|error| {
            let hung_up =
                matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset);
            tls::explain(&error, peer).unwrap_or_else(|| match peer {
                Side::Client => format!("it did not finish its TLS handshake: {error}"),
                Side::Server if hung_up => {
                    format!(
                        "{} hung up in the TLS handshake. If that port is plain, use mqtt://",
                        self.upstream
                    )
                }
                Side::Server => format!("cannot connect to {}: {error}", self.upstream),
            })
        })
    }

    /// Moves what `sender` sends until it closes. It reads no more than the other side takes.
    async fn pump(
        &self,
        sender: Side,
        from: &mut ReadHalf<Leg>,
        to: &mut WriteHalf<Leg>,
        wire: &Mutex<Wire>,
    ) -> Result<(), Broken> {
        let wire = || wire.lock().unwrap_or_else(PoisonError::into_inner);
        let close = |how| self.tap.record(|time, block| wire().close(sender, how, time, block));
        let mut buffer = Vec::with_capacity(RELAY_BUFFER);
        loop {
            buffer.clear();
            match from.read_buf(&mut buffer).await {
                Ok(1..) => {}
                Ok(0) => break,
                // Many devices close TCP without ending TLS first.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
                Err(error) => {
                    tls::explain(&error, sender).into_iter().for_each(|why| self.tap.fail(why));
                    close(Goodbye::Reset);
                    return Err(Broken);
                }
            }
            self.tap.record_bytes(&mut wire(), sender, &buffer, buffer.len() < RELAY_BUFFER);
            if to.write_all(&buffer).await.is_err() || to.flush().await.is_err() {
                // The other direction still delivers the last that the receiver sent, and then finds it gone.
                return Ok(());
            }
        }
        close(Goodbye::Fin);
        _ = to.shutdown().await;
        Ok(())
    }
}
