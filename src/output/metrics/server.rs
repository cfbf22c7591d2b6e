//! Answers scrapers on a thread of its own. None of them can hold up the analysis, or another scraper.

use std::collections::VecDeque;
use std::net::{self, SocketAddr};
use std::sync::Arc;
use std::{future, io, thread};

use hyper::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, http};
use hyper_util::rt::TokioIo;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::runtime::{self, Runtime};
use tokio::task::{self, JoinHandle};
use tokio::time::{sleep, timeout};

use crate::limits::capture::TICK;
use crate::limits::output::{SCRAPE_REQUEST, SCRAPE_TIME, SCRAPERS};

/// A port that is listened on, and not yet served.
pub struct Server {
    runtime: Runtime,
    listener: TcpListener,
    address: SocketAddr,
    registry: Registry,
}

impl Server {
    pub fn new(listener: net::TcpListener, registry: Registry) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
        Ok(Self { runtime, address: listener.local_addr()?, listener, registry })
    }

    /// Serves until the program ends. Returns where.
    pub fn start(self) -> SocketAddr {
        let Self { runtime, listener, address, registry } = self;
        thread::spawn(move || runtime.block_on(serve(listener, Arc::new(registry))));
        address
    }
}

async fn serve(listener: TcpListener, registry: Arc<Registry>) {
    let mut scrapers = VecDeque::<JoinHandle<_>>::new();
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(TICK).await;
            continue;
        };
        scrapers.retain(|it| !it.is_finished());
        // The oldest gives way, so that silent ones cannot take every place.
        if scrapers.len() >= SCRAPERS {
            scrapers.pop_front().iter().for_each(JoinHandle::abort);
        }
        let registry = registry.clone();
        let service = service_fn(move |request| future::ready(answer(&request, &registry)));
        let exchange = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(SCRAPE_REQUEST)
            .serve_connection(TokioIo::new(socket), service);
        scrapers.push_back(tokio::spawn(timeout(SCRAPE_TIME, exchange)));
        // It gets its turn before a crowd behind it can push it out.
        task::yield_now().await;
    }
}

fn answer<B>(request: &Request<B>, registry: &Registry) -> http::Result<Response<String>> {
    let (response, mut text) = (Response::builder(), String::new());
    match (request.uri().path(), request.method()) {
        ("/metrics", &Method::GET | &Method::HEAD) => {
            prometheus_text::encode(&mut text, registry).expect("a string takes any text");
            response.header(CONTENT_TYPE, prometheus_text::CONTENT_TYPE).body(text)
        }
        _ => response.status(StatusCode::NOT_FOUND).body("Get /metrics\n".to_owned()),
    }
}
