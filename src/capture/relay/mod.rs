//! A TCP relay between devices and their broker, as a live source.
//!
//! `forward` moves the bytes on a thread of its own, and never waits for the analysis. It leaves frames for
//! them in the `tap`, from which [`Relay`] reads.

mod forward;
mod options;
mod tap;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::{io, thread};

use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{self, Runtime};
use tokio::sync::oneshot;

use self::forward::Forwarder;
pub use self::options::{Identity, RelayNotice, RelayOptions, Upstream};
use self::tap::Tap;
use super::block::Block;
use super::error::{Error, Notes, Problem};
use super::records::{Records, Step};
use crate::limits::capture::RELAY_CONNECTIONS;

const NAME: &str = "the relay";

/// A running relay. Dropping it closes every connection.
pub struct Relay {
    tap: Arc<Tap>,
    notify: fn(&RelayNotice),
    _running: oneshot::Sender<()>,
}

/// A relay that has its port and its keys, and has accepted no one yet.
pub struct RelayListener {
    runtime: Runtime,
    listener: TcpListener,
    address: SocketAddr,
    forwarder: Forwarder,
    notify: fn(&RelayNotice),
}

impl RelayListener {
    pub fn open(options: &RelayOptions) -> Result<Self, Error> {
        let listen = options.listen;
        if options.client.is_some() && !listen.ip().is_loopback() && options.allow.is_empty() {
            return Err(Problem::Relay(format!(
                "anyone who connects to {listen} would reach the broker with your client certificate. \
                 Name the devices that may: --allow 192.168.1.20/32"
            ))
            .of(NAME));
        }
        let forwarder = Forwarder {
            upstream: options.upstream.clone(),
            connector: tls::connector(options)?,
            acceptor: options.server.as_ref().map(tls::acceptor).transpose()?,
            allow: options.allow.clone(),
            tap: Arc::default(),
        };
        // Each connection takes two files. If the limit stays low, a failed accept says so.
        _ = rlimit::increase_nofile_limit(2 * RELAY_CONNECTIONS as u64 + 256);

        let cannot_listen =
            |error| Problem::Relay(format!("cannot listen on {listen}: {error}")).of(NAME);
        let runtime =
            runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_listen)?;
        let listener = runtime.block_on(async { bind(listen) }).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        Ok(Self { runtime, listener, address, forwarder, notify: options.notify })
    }

    pub fn start(self) -> Relay {
        let Self { runtime, listener, address, forwarder, notify } = self;
        let tap = forwarder.tap.clone();
        let (running, stopped) = oneshot::channel();
        thread::spawn(move || {
            runtime.spawn(Arc::new(forwarder).serve(listener, address));
            _ = runtime.block_on(stopped);
            runtime.shutdown_background();
        });
        notify(&RelayNotice::Listening(address));
        Relay { tap, notify, _running: running }
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // It allows a quick restart. On Windows it would let another program take the port.
    socket.set_reuseaddr(!cfg!(windows))?;
    socket.bind(address)?;
    socket.listen(RELAY_CONNECTIONS as u32)
}

impl Records for Relay {
    fn read(&mut self, block: &mut Block, notes: &mut Notes) -> Step {
        for failure in self.tap.take(block, notes) {
            (self.notify)(&RelayNotice::Failed(failure));
        }
        if block.records.is_empty() { Step::Idle } else { Step::More }
    }
}
