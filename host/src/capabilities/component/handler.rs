//! A `wasi:http` component, which speaks Streamable HTTP. Each request gets a new instance, as in any such host.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::Full;
use reqwest::Url;
use reqwest::header::CONTENT_LENGTH;
use tokio::sync::{mpsc, oneshot};
use wasmtime_wasi_http::p2::bindings::ProxyPre;
use wasmtime_wasi_http::p2::bindings::http::types::{ErrorCode, Scheme};
use wasmtime_wasi_http::{WasiBody, WasiHttpView};

use super::network::streamed;
use super::source::Loaded;
use super::state::{State, World};
use super::worker::Worker;
use crate::capabilities::http::{self, message};
use crate::capabilities::input::Input;
use crate::capabilities::sandbox::Presence;
use crate::wit::http::{Error, Request};

/// What it is told that it serves. No socket has this address.
const URL: &str = "http://localhost/mcp";

type Reply = oneshot::Receiver<Result<hyper::Response<WasiBody>, ErrorCode>>;

pub struct Handler {
    proxy: ProxyPre<State>,
    world: Arc<World>,
    url: Url,
    _presence: Presence,
}

impl Handler {
    pub fn new(Loaded { linked, world, presence }: Loaded) -> Result<Self, String> {
        let proxy = ProxyPre::new(linked).map_err(|error| format!("it is no wasi:http handler: {error}"))?;
        Ok(Self { proxy, world, url: URL.parse().expect("it is a URL"), _presence: presence })
    }

    /// Dropping the future stops the instance.
    pub async fn exchange(&self, id: u64, request: Request, inputs: mpsc::Sender<Input>) {
        let (over, is_over) = oneshot::channel::<()>();
        let response = async {
            let (worker, reply) = self.start(request)?;
            let Ok(reply) = reply.await else { return Err(self.failure(&worker.end().await)) };
            // It may have work left after its last byte.
            tokio::spawn(async move {
                let _ = is_over.await;
                worker.end().await
            });
            Ok(reply.map_err(|code| self.failure(&code.to_string()))?.map(streamed).into())
        };
        http::relay(&self.url, &self.world.diagnostics.secrets, id, response.await, inputs).await;
        drop(over);
    }

    fn start(&self, request: Request) -> Result<(Worker, Reply), Error> {
        let url = self.url.join(&request.target).map_err(|error| Error::Denied(error.to_string()))?;
        let mut headers = message::headers(&request.headers, true)?;
        headers.insert(CONTENT_LENGTH, request.body.len().into());
        let mut incoming = hyper::Request::builder()
            .method(message::method(request.method))
            .uri(url.as_str())
            .body(Full::new(Bytes::from(request.body)))
            .map_err(|error| Error::Denied(error.to_string()))?;
        *incoming.headers_mut() = headers;
        let (sender, reply) = oneshot::channel();
        let proxy = self.proxy.clone();
        let worker = Worker::start(self.proxy.engine(), State::new(&self.world, |_| {}), async move |mut store| {
            let incoming = store.data_mut().http().new_incoming_request(Scheme::Http, incoming)?;
            let outparam = store.data_mut().http().new_response_outparam(sender)?;
            let instance = proxy.instantiate_async(&mut store).await?;
            instance.wasi_http_incoming_handler().call_handle(&mut store, incoming, outparam).await?;
            Ok(0)
        });
        Ok((worker.map_err(Error::Denied)?, reply))
    }

    fn failure(&self, status: &str) -> Error {
        let diagnostics = &self.world.diagnostics;
        let why = format!("the component gave no response ({status})\n{}", diagnostics.stderr_tail());
        Error::Cut(diagnostics.secrets.mask(why).trim_end().to_owned())
    }
}
