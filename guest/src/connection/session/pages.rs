//! Reads a list, page by page and within limits.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::value::RawValue;

use super::hold;
use super::peer::Peer;
use crate::connection::failure::Failure;
use crate::connection::io::Io;
use crate::connection::jsonrpc::{self, Json};
use crate::json::{self, Fields};
use crate::listing::{MAX_ITEMS, MAX_PAGES};

const MAX_LIST_BYTES: usize = 15 << 20;
/// The waits before the second and third try after a transient failure.
const RETRY_MS: [u64; 2] = [100, 400];

#[derive(Default)]
pub struct Pages {
    pub items: Vec<Box<RawValue>>,
    pub next_cursor: Option<String>,
    pub ttl_ms: Option<u64>,
    /// Why the pages after these could not be read.
    pub interruption: Option<Failure>,
}

/// Repeats `attempt` after a transient failure. Only for requests that change nothing.
pub async fn retrying<T>(io: &Io, attempt: impl AsyncFn() -> Result<T, Failure>) -> Result<T, Failure> {
    for wait_ms in RETRY_MS {
        match attempt().await {
            Err(failure) if failure.is_transient() && hold::remaining_ms(io) <= hold::MAX_WAIT_MS => {
                io.sleep(wait_ms).await
            }
            outcome => return outcome,
        }
    }
    attempt().await
}

pub async fn page(peer: &Rc<Peer>, method: &'static str, key: &str, cursor: Option<&str>) -> Result<Pages, Failure> {
    let members = cursor.map(|cursor| format!("\"cursor\":{}", json::quote(cursor))).unwrap_or_default();
    let result: Json = retrying(&peer.io, async || peer.request(peer.spec(method, &members)).await).await?;
    let fields = Fields::of(&result);
    let list = if result.starts_with('[') { &result } else { fields.raw(key).map_or("[]", RawValue::get) };
    // PHP and Lua write an empty list as an empty object.
    let items = serde_json::from_str(if list == "{}" { "[]" } else { list })
        .map_err(|_| Failure::Protocol(format!("the server's {key} are not a list")))?;
    let next_cursor = Some(fields.value("nextCursor")).filter(|cursor| !cursor.is_null());
    Ok(Pages {
        items,
        next_cursor: next_cursor.as_ref().map(json::plain),
        ttl_ms: fields.value("ttlMs").as_u64(),
        interruption: None,
    })
}

pub async fn all_pages(peer: &Rc<Peer>, method: &'static str, key: &str) -> Result<Pages, Failure> {
    match follow_cursors(peer, method, key).await? {
        // A cursor may expire, so a refused one starts the list again, once.
        Pages { interruption: Some(failure), .. } if failure.data_of(jsonrpc::INVALID_PARAMS).is_some() => {
            follow_cursors(peer, method, key).await
        }
        pages => Ok(pages),
    }
}

async fn follow_cursors(peer: &Rc<Peer>, method: &'static str, key: &str) -> Result<Pages, Failure> {
    let mut all = Pages::default();
    let mut seen = BTreeSet::new();
    let mut bytes = 0;
    for _ in 0..MAX_PAGES {
        let page = match page(peer, method, key, all.next_cursor.as_deref()).await {
            // Some servers mean "no more" by an empty cursor, and refuse it.
            Err(Failure::Rpc(_)) if all.next_cursor.as_deref() == Some("") => return Ok(all),
            Err(failure) if !all.items.is_empty() && !failure.ends_session() => {
                return Ok(Pages { interruption: Some(failure), ..all });
            }
            page => page?,
        };
        bytes += page.items.iter().map(|item| item.get().len()).sum::<usize>();
        // A server that ignores cursors sends the same page again.
        let known: BTreeSet<&str> = all.items.iter().rev().take(page.items.len()).map(|item| item.get()).collect();
        if page.items.is_empty() || !page.items.iter().all(|item| known.contains(item.get())) {
            all.items.extend(page.items);
        }
        all.ttl_ms = all.ttl_ms.into_iter().chain(page.ttl_ms).min();
        if all.items.len() > MAX_ITEMS {
            return Err(Failure::Protocol(format!("the server lists more than 10,000 {key}, which is the limit")));
        }
        if bytes > MAX_LIST_BYTES {
            return Err(Failure::Protocol(format!("the server's {key} take more than 15 MiB, which is the limit")));
        }
        all.next_cursor = page.next_cursor.filter(|cursor| seen.insert(cursor.clone()));
        if all.next_cursor.is_none() {
            return Ok(all);
        }
    }
    Err(Failure::Protocol(format!("the server lists its {key} over more than 1,000 pages, which is the limit")))
}
