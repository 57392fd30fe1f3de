//! `serve --http`: listens on loopback, and lets through only what comes from this machine with the token.

use std::convert::Infallible;
use std::net::Ipv4Addr;

use anyhow::Context;
use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{AUTHORIZATION, HOST, HeaderValue, ORIGIN};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use pi_mcp::wit::gateway::HttpRequest;
use pi_mcp::{Gateway, Token};
use tokio::net::TcpListener;

use crate::terminal;

const PATH: &str = "/mcp";
const MAX_BODY_BYTES: usize = 64 << 20;
const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;
type Refusal = (StatusCode, &'static str);

/// Prints its URL, and then runs for ever.
pub async fn serve(gateway: Gateway, port: u16) -> anyhow::Result<()> {
    let given = std::env::var("PI_MCP_TOKEN").ok().filter(|token| !token.is_empty());
    let token = given.clone().map_or_else(Token::random, Token::of);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
    let query = if given.is_some() { String::new() } else { format!("?token={}", token.reveal()) };
    terminal::print(&format!("http://{}{PATH}{query}", listener.local_addr()?));
    loop {
        // It fails for one connection, or while there are no descriptors.
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let gateway = gateway.clone();
        let token = token.clone();
        tokio::spawn(async move {
            let service = service_fn(|request| async {
                Ok::<_, Infallible>(answer(&gateway, &token, request).await.unwrap_or_else(refuse))
            });
            let _ =
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service).await;
        });
    }
}

async fn answer(gateway: &Gateway, token: &Token, request: Request<Incoming>) -> Result<Response, Refusal> {
    check(token, &request)?;
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
    let body = body.map_err(|_| (StatusCode::PAYLOAD_TOO_LARGE, "A message may have 64 MiB"))?.to_bytes().into();
    let headers = head.headers.iter().filter(|(name, _)| name.as_str().starts_with("mcp-"));
    let headers =
        headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
    let request = HttpRequest { method: head.method.to_string(), headers: headers.collect(), body };
    let failed = (StatusCode::INTERNAL_SERVER_ERROR, "The request was not answered");
    let (head, mut body) = gateway.respond(request).await.ok_or(failed)?;
    let pieces = futures_util::stream::poll_fn(move |context| body.poll_next(context));
    let body = StreamBody::new(pieces.map(|piece| Ok(Frame::data(Bytes::from_owner(piece)))));
    let response = hyper::Response::builder().status(head.status);
    let response = head.headers.iter().fold(response, |response, (name, value)| response.header(name, value));
    response.body(body.boxed_unsync()).map_err(|_| failed)
}

/// A web page can reach loopback, also under a name of its own that it points there.
fn check(token: &Token, request: &Request<Incoming>) -> Result<(), Refusal> {
    let headers = request.headers();
    let is_loopback = |value: &HeaderValue| {
        Uri::try_from(value.as_bytes()).is_ok_and(|uri| uri.host().is_some_and(|host| LOOPBACK_NAMES.contains(&host)))
    };
    if !headers.get(HOST).is_some_and(is_loopback) || !headers.get_all(ORIGIN).iter().all(is_loopback) {
        return Err((StatusCode::FORBIDDEN, "Only this machine's own pages and programs are served"));
    }
    let in_header = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    let in_query =
        request.uri().query().and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("token=")));
    if !in_header.into_iter().chain(in_query.map(str::as_bytes)).any(|shown| token.is(shown)) {
        return Err((StatusCode::UNAUTHORIZED, "Send the token as `Authorization: Bearer TOKEN`, or as ?token=TOKEN"));
    }
    if request.uri().path() == PATH { Ok(()) } else { Err((StatusCode::NOT_FOUND, "The server is at /mcp")) }
}

fn refuse((status, why): Refusal) -> Response {
    let mut response = Response::new(Full::new(Bytes::from(why)).boxed_unsync());
    *response.status_mut() = status;
    response
}
