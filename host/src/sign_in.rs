//! The auth role's access: one credential record, a loopback listener, the browser, and guarded HTTP.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::embedder::Question;
use crate::instance::{self, State, denied};
use crate::link::Server;
use crate::store::{self, Lock};
use crate::web::{self, Kind};
use crate::wit::dialogs::Answer;
use crate::wit::grants::Oauth;
use crate::wit::http::{Error, Head, Method, Request};
use crate::{browser, wit};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BODY_BYTES: usize = 1 << 20;
const VISIT_TIMEOUT: Duration = Duration::from_secs(300);
/// pi's own ages at which a lock counts as abandoned.
const FILE_STALE: Duration = Duration::from_secs(10);
const REFRESH_STALE: Duration = Duration::from_secs(20);

/// Dropping it closes the listener and releases the lock.
pub struct Access {
    server: Arc<Server>,
    grant: Oauth,
    /// Set when the user asked to sign in: whether to open a browser.
    browser: Option<bool>,
    listener: Option<TcpListener>,
    lock: Option<Lock>,
}

impl Access {
    pub fn new(server: Arc<Server>, grant: Oauth, browser: Option<bool>) -> Self {
        Self { server, grant, browser, listener: None, lock: None }
    }

    /// The record's key, and the URL alone, under which pi once kept it.
    fn keys(&self) -> (String, String) {
        (self.grant.key.clone(), self.server.remote.as_ref().map(|remote| remote.grant.url.clone()).unwrap_or_default())
    }

    fn file_error(&self, error: std::io::Error) -> String {
        format!("{}: {error}", self.server.shared.credentials_file.display())
    }

    async fn fetch(&self, request: Request) -> Result<(Head, Vec<u8>), Error> {
        let mut url: Url =
            request.target.parse().map_err(|_| Error::Denied("the server names an invalid URL".into()))?;
        for _ in 0..=web::MAX_REDIRECTS {
            let builder = self.permit(&url, request.method).await?.headers(web::headers(&request.headers, true)?);
            let response = builder
                .body(request.body.clone())
                .timeout(REQUEST_TIMEOUT)
                .send()
                .await
                .map_err(|error| web::failure(&url, &error))?;
            // A redirected POST would carry a code or a secret on, so it stays on its origin.
            match web::location(&response).filter(|next| request.method == Method::Get || next.origin() == url.origin())
            {
                Some(next) => url = next,
                None => {
                    return Ok((
                        web::head(&response),
                        web::body(response, MAX_BODY_BYTES).await.map_err(|error| web::failure(&url, &error))?,
                    ));
                }
            }
        }
        Err(Error::Denied("too many redirects".into()))
    }

    /// A server chooses these URLs, so it must not be able to aim them into the user's network.
    async fn permit(&self, url: &Url, method: Method) -> Result<reqwest::RequestBuilder, Error> {
        let remote = self.server.remote.as_ref().ok_or(Error::Denied("a local server has no sign-in".into()))?;
        if url.origin() == remote.url.origin() {
            return Ok(remote
                .client(&self.server)
                .await?
                .request(web::method(method), url.clone())
                .headers(remote.headers(&self.server).await?));
        }
        let client = &self.grant.client;
        let is_named = [&client.metadata_url, &client.issuer]
            .into_iter()
            .flatten()
            .any(|named| Url::parse(named).is_ok_and(|named| named.origin() == url.origin()));
        let addresses = resolve(url).await;
        let is_private = addresses.iter().any(|address| !is_public(address.ip()));
        let is_permitted = match is_private {
            _ if is_named => true,
            true => resolve(&remote.url).await.iter().any(|address| !is_public(address.ip())),
            false => url.scheme() == "https",
        };
        if !is_permitted {
            let (origin, why) =
                (url.origin().ascii_serialization(), if is_private { "a private address" } else { "not https" });
            return Err(Error::Denied(format!(
                "the sign-in leads to {origin}, which is {why}. If that is right, set oauth.authServerMetadataUrl"
            )));
        }
        // Only the addresses that were checked are used, whatever DNS says next. A name that does not
        // resolve here has none, and is reached through a proxy or not at all.
        let name = url.host_str().unwrap_or_default().to_owned();
        let pinned = Kind::of(url, remote.grant.ca_file.as_ref())
            .build(move |builder| builder.resolve_to_addrs(&name, &addresses))
            .await?;
        Ok(pinned.request(web::method(method), url.clone()))
    }

    async fn visit(&mut self, url: String, state: String) -> Result<String, String> {
        let listener = self.listener.take().ok_or("nothing listens for the redirect")?;
        let url: String = Url::parse(&url)
            .ok()
            .filter(|url| matches!(url.scheme(), "https" | "http"))
            .ok_or("the sign-in page is not a web page")?
            .into();
        if self.browser == Some(true) {
            browser::open(&url);
        }
        let pasted = async {
            match self.server.shared.embedder.ask(&self.server.name, Question::SignIn(url)).await {
                Answer::Text(redirect) if !redirect.trim().is_empty() => Ok(redirect),
                Answer::Declined => Err("it was cancelled".to_owned()),
                _ => std::future::pending().await,
            }
        };
        let mut visitors = JoinSet::new();
        // Browsers open connections that they never use, so none may hold up another.
        let received = async {
            loop {
                tokio::select! {
                    Ok((stream, _)) = listener.accept() => drop(visitors.spawn(receive(stream, format!("state={state}")))),
                    Some(Ok(Some(redirect))) = visitors.join_next() => return redirect,
                    else => tokio::task::yield_now().await,
                }
            }
        };
        tokio::select! {
            biased;
            pasted = pasted => pasted,
            received = received => Ok(received),
            () = tokio::time::sleep(VISIT_TIMEOUT) => Err("nobody finished it within five minutes".into()),
        }
    }
}

/// The request's target, if it holds `mark`. The page repeats nothing of the request.
async fn receive(stream: TcpStream, mark: String) -> Option<String> {
    let mut lines = BufReader::new(stream.take(64 << 10)).lines();
    let target =
        lines.next_line().await.ok()??.split(' ').nth(1).filter(|target| target.contains(&mark)).map(str::to_owned);
    while lines.next_line().await.ok()?.is_some_and(|line| !line.is_empty()) {}
    let (status, page) = if target.is_some() {
        ("200 OK", "You can close this page and go back to the terminal.")
    } else {
        ("404 Not Found", "Not this sign-in.")
    };
    let response = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{page}",
        page.len()
    );
    let _ = lines.into_inner().into_inner().into_inner().write_all(response.as_bytes()).await;
    target
}

async fn resolve(url: &Url) -> Vec<SocketAddr> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    tokio::net::lookup_host((host, url.port_or_known_default().unwrap_or(0)))
        .await
        .map(Iterator::collect)
        .unwrap_or_default()
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(ip) => {
            let [a, b, ..] = ip.octets();
            let is_shared = a == 100 && (64..128).contains(&b);
            !(ip.is_private() || ip.is_loopback() || ip.is_link_local() || is_shared || a == 0 || a >= 224)
        }
        // NAT64 stands for the IPv4 address in its last bits.
        IpAddr::V6(ip) if ip.segments()[..2] == [0x64, 0xff9b] => is_public(IpAddr::V4((ip.to_bits() as u32).into())),
        IpAddr::V6(ip) => ip.segments()[0] & 0xe000 == 0x2000,
    }
}

impl State {
    fn auth(&mut self, import: &str, needs_user: bool) -> wasmtime::Result<&mut Access> {
        match &mut self.access {
            instance::Access::Auth(access) if !needs_user || access.browser.is_some() => Ok(access),
            _ => Err(denied(import)),
        }
    }
}

impl wit::sign_in::Host for State {
    async fn fetch(&mut self, request: Request) -> wasmtime::Result<Result<(Head, Vec<u8>), Error>> {
        Ok(self.auth("sign-in.fetch", false)?.fetch(request).await)
    }

    async fn load(&mut self) -> wasmtime::Result<Result<Option<String>, String>> {
        let access = self.auth("sign-in.load", false)?;
        let (path, (key, old_key)) = (&access.server.shared.credentials_file, access.keys());
        // pi rewrites the file in place, so it is whole only under the lock. A read-only home has no lock to take.
        let _lock = if path.exists() { Lock::acquire(path, FILE_STALE).await.ok() } else { None };
        let record =
            store::read(path).map(|all| all.get(&key).or(all.get(&old_key)).map(|record| record.get().to_owned()));
        Ok(record.map_err(|error| access.file_error(error)))
    }

    async fn save(&mut self, record: Option<String>) -> wasmtime::Result<Result<(), String>> {
        let access = self.auth("sign-in.save", false)?;
        let (key, old_key) = access.keys();
        // A damaged file is not replaced, since other sign-ins may yet be saved from it.
        let change = move |all: std::io::Result<store::Members>| {
            let mut all = all?;
            if !all.contains_key(&key) {
                all.remove(&old_key);
            }
            store::set(&mut all, key, record).map(|()| all)
        };
        Ok(store::update(access.server.shared.credentials_file.clone(), FILE_STALE, change)
            .await
            .map_err(|error| access.file_error(error)))
    }

    async fn lock(&mut self) -> wasmtime::Result<Result<(), String>> {
        let access = self.auth("sign-in.lock", false)?;
        let name = format!("mcp-auth-refresh-{:.16}", format!("{:x}", Sha256::digest(&access.grant.key)));
        if access.lock.is_none() {
            match Lock::acquire(&access.server.shared.credentials_file.with_file_name(name), REFRESH_STALE).await {
                Ok(lock) => access.lock = Some(lock),
                Err(error) => return Ok(Err(access.file_error(error))),
            }
        }
        Ok(Ok(()))
    }

    async fn listen(&mut self, host: String, port: u16) -> wasmtime::Result<Result<u16, String>> {
        let access = self.auth("sign-in.listen", true)?;
        let address = match host.as_str() {
            "localhost" | "127.0.0.1" => "127.0.0.1",
            "[::1]" => "::1",
            _ => return Ok(Err(format!("{host} is not a loopback address"))),
        };
        let bound =
            TcpListener::bind((address, port)).await.and_then(|listener| access.listener.insert(listener).local_addr());
        Ok(bound
            .map(|address| address.port())
            .map_err(|error| format!("cannot listen on port {port} ({error}); free it, or set oauth.callbackPort")))
    }

    async fn visit(&mut self, url: String, state: String) -> wasmtime::Result<Result<String, String>> {
        Ok(self.auth("sign-in.visit", true)?.visit(url, state).await)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_ranges_are_known_in_every_spelling() {
        for private in [
            "127.0.0.1",
            "10.1.2.3",
            "169.254.0.9",
            "100.64.0.1",
            "0.0.0.0",
            "::1",
            "fd00::1",
            "fe80::1",
            "::ffff:192.168.0.1",
            "64:ff9b::a00:1",
        ] {
            assert!(!is_public(private.parse().unwrap()), "{private}");
        }
        for public in ["203.0.113.7", "2001:db8::1", "64:ff9b::cb00:7107"] {
            assert!(is_public(public.parse().unwrap()), "{public}");
        }
    }
}
