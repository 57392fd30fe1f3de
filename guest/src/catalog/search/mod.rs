//! Ranks tools for a query or a prompt: BM25F over names, descriptions and parameters.

mod cache;
mod index;
mod query;
mod synonyms;
mod words;

use std::ptr;

use self::cache::Cache;
use self::index::Index;
pub use self::query::Mode;
use super::findings;
use super::servers::Servers;
use super::storage::Storage;
use crate::wit::catalog::ToolRow;

/// The index is loaded or built when it is first needed.
#[derive(Default)]
pub struct Search(Option<Index>);

impl Search {
    pub fn invalidate(&mut self) {
        self.0 = None;
    }

    pub fn rank(
        &mut self,
        storage: &dyn Storage,
        servers: &Servers,
        excluded: &[String],
        query: &str,
        limit: usize,
        mode: Mode,
    ) -> Vec<ToolRow> {
        let index = self.0.get_or_insert_with(|| load_or_build(storage, servers, excluded));
        // Anything can have written the cache, so it has no say in what is visible.
        let row = |(name, position): (&str, usize)| {
            let server = servers.get(name)?;
            let wanted = server.tools().get(position)?;
            let found = server.visible_tools_where(excluded, |tool, _| ptr::eq(tool, wanted)).pop()?;
            Some(findings::row(server, found.tool))
        };
        index.rank(query, limit, mode).filter_map(row).collect()
    }
}

fn load_or_build(storage: &dyn Storage, servers: &Servers, excluded: &[String]) -> Index {
    let cache = Cache::new(storage, servers, excluded);
    cache.load().unwrap_or_else(|| {
        let index = Index::build(servers.iter(), excluded);
        cache.save(&index);
        index
    })
}
