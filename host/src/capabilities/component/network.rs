//! An instance's requests through `wasi:http`, which is its only way to the network.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use confine::Host;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Body;
use reqwest::Url;
use reqwest::header::HOST;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::capabilities::http::client::{Clients, Kind};
use crate::capabilities::http::message;
use crate::capabilities::sandbox::Enclosure;
use crate::sync::locked;

type Completion = Box<dyn Future<Output = Result<(), Error>> + Send>;

#[derive(Clone)]
pub struct Network {
    pub enclosure: Arc<Enclosure>,
    pub clients: Arc<Clients>,
}

impl WasiHttpHooks for Network {
    fn send_request(
        &mut self,
        request: hyper::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Completion,
    ) -> Box<dyn Future<Output = Result<(hyper::Response<WasiBody>, Completion), Error>> + Send> {
        let network = self.clone();
        let patience = options.and_then(|options| options.first_byte_timeout).unwrap_or(Duration::MAX);
        Box::new(async move { Ok((network.send(request, patience).await?, Box::new(async { Ok(()) }) as Completion)) })
    }
}

impl Network {
    /// A redirect is left to the instance, whose next request is checked like any other.
    async fn send(
        &self,
        request: hyper::Request<WasiBody>,
        patience: Duration,
    ) -> Result<hyper::Response<WasiBody>, Error> {
        let (mut head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
        let name = url.host_str().ok_or(Error::HttpRequestUriInvalid)?.trim_matches(['[', ']']).to_owned();
        if !self.enclosure.admits_host(Host { name, port: url.port_or_known_default() }).await {
            return Err(Error::HttpRequestDenied);
        }
        let client = self.clients.get(Kind::of(&url, None)).await.map_err(|_| Error::ConfigurationError)?;
        // The client sets it from the URL that was checked.
        head.headers.remove(HOST);
        let sent = client.request(head.method, url).headers(head.headers).body(streamed(body)).send();
        let response = tokio::time::timeout(patience, sent).await.map_err(|_| Error::ConnectionReadTimeout)?;
        Ok(hyper::Response::from(response.map_err(failure)?).map(|body| body.map_err(failure).boxed_unsync()))
    }
}

fn failure(error: reqwest::Error) -> Error {
    Error::InternalError(Some(message::cause(&error)))
}

/// The lock only makes it `Sync`, as the client demands.
pub fn streamed(body: WasiBody) -> reqwest::Body {
    let body = Mutex::new(body);
    let frames = futures_util::stream::poll_fn(move |context| Pin::new(&mut *locked(&body)).poll_frame(context));
    reqwest::Body::wrap(StreamBody::new(frames))
}
