//! Ranks tools for a query or a prompt: BM25F over names, descriptions and parameters.

mod index;
mod query;
mod words;

pub use index::Index;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Whatever fits best, however loosely.
    Search,
    /// Only tools with `match` exposure, and only those that the text is clearly about.
    Match,
}
