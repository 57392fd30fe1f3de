//! The inverted index of all reachable tools.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rust_stemmers::Stemmer;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::synonyms::Synonyms;
use super::words;
use crate::catalog::server::{Server, VisibleTool};
use crate::wit::servers::Exposure;

/// BM25's saturation of repeated words.
const K1: f32 = 1.2;
/// The weight of a word in each field, and how far a long field dilutes it.
const FIELDS: [(f32, f32); 5] = [(3.0, 0.5), (2.0, 0.3), (1.3, 0.5), (0.5, 0.75), (0.3, 0.75)];
const NAME: usize = 0;
const SERVER: usize = 1;
/// The first sentence of a description says what the tool is for. The rest says how to use it.
const LEAD: usize = 2;
const BODY: usize = 3;
const PARAMETERS: usize = 4;
const MAX_LEAD_BYTES: usize = 240;
const MAX_PARAMETER_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 128;
/// Of one server's long descriptions and schemas. Its other tools are found by their names and first sentences.
const MAX_SERVER_BYTES: usize = 2 << 20;
const MAX_WORD_BYTES: usize = 40;

pub type Term = u32;

#[derive(Deserialize, Serialize)]
pub struct Entry {
    pub server: usize,
    /// Among the server's tools.
    pub position: usize,
    pub is_matched: bool,
    pub name: Vec<Term>,
}

#[derive(Deserialize, Serialize)]
pub struct Index {
    #[serde(skip, default = "words::stemmer")]
    pub(super) stemmer: Stemmer,
    /// Sorted, for finding the stems that start alike.
    pub(super) terms: BTreeMap<String, Term>,
    /// By term: each entry that has it, and how strongly, between 0 and 1.
    pub(super) postings: Vec<Vec<(u32, f32)>>,
    pub(super) entries: Vec<Entry>,
    /// Each server's name, and the terms in it.
    pub(super) servers: Vec<(String, Vec<Term>)>,
    #[serde(skip, default = "Synonyms::new")]
    pub(super) synonyms: Synonyms,
}

struct Builder {
    stemmer: Stemmer,
    terms: BTreeMap<String, Term>,
    /// Stemming is slow and words repeat. `None` for a stop word.
    stems: HashMap<String, Option<Term>>,
}

impl Builder {
    fn add(&mut self, text: &str, terms: &mut Vec<Term>) {
        words::each(text, |word| terms.extend(self.term(word)));
    }

    fn term(&mut self, word: &str) -> Option<Term> {
        if let Some(known) = self.stems.get(word) {
            return *known;
        }
        let next = self.terms.len() as Term;
        let term = (word.len() <= MAX_WORD_BYTES)
            .then(|| *self.terms.entry(self.stemmer.stem(word).into_owned()).or_insert(next));
        self.stems.insert(word.to_owned(), term);
        term
    }

    fn add_parameters(&mut self, schema: &str, terms: &mut Vec<Term>) {
        #[derive(Deserialize)]
        struct Schema<'a> {
            #[serde(borrow)]
            properties: BTreeMap<Cow<'a, str>, &'a RawValue>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Property<'a> {
            #[serde(borrow)]
            description: Cow<'a, str>,
            #[serde(borrow, rename = "enum")]
            choices: Option<&'a RawValue>,
        }
        for (name, raw) in serde_json::from_str::<Schema>(schema).map(|schema| schema.properties).unwrap_or_default() {
            let property: Property = serde_json::from_str(raw.get()).unwrap_or_default();
            for text in [&*name, &*property.description, property.choices.map_or("", RawValue::get)] {
                self.add(&text[..text.floor_char_boundary(MAX_PARAMETER_BYTES)], terms);
            }
        }
    }
}

fn split_lead(description: &str) -> (&str, &str) {
    let start = &description[..description.floor_char_boundary(MAX_LEAD_BYTES)];
    let is_end = |&(at, mark): &(usize, &str)| mark != "." || description[at..].starts_with(". ");
    description.split_at(start.match_indices(['.', '\n', '。']).find(is_end).map_or(start.len(), |(at, _)| at))
}

impl Index {
    pub fn build<'a>(servers: impl Iterator<Item = &'a Server>, excluded: &[String]) -> Self {
        let stems = words::stop_words().map(|word| (word.to_owned(), None)).collect();
        let mut builder = Builder { stemmer: words::stemmer(), terms: BTreeMap::new(), stems };
        let mut entries = Vec::new();
        let mut names = Vec::new();
        let mut texts: Vec<[Vec<Term>; 5]> = Vec::new();
        for server in servers {
            let mut server_terms = Vec::new();
            builder.add(server.name(), &mut server_terms);
            let mut budget_bytes = MAX_SERVER_BYTES;
            for VisibleTool { tool, exposure, .. } in server.visible_tools(excluded) {
                let mut fields: [Vec<Term>; 5] = Default::default();
                let (lead, body) = split_lead(&tool.description);
                builder.add(&tool.name[..tool.name.floor_char_boundary(MAX_NAME_BYTES)], &mut fields[NAME]);
                fields[SERVER].clone_from(&server_terms);
                builder.add(lead, &mut fields[LEAD]);
                builder.add(server.profile().description.as_deref().unwrap_or(""), &mut fields[BODY]);
                if let Some(left) = budget_bytes.checked_sub(body.len() + tool.parameters.get().len()) {
                    budget_bytes = left;
                    builder.add(body, &mut fields[BODY]);
                    builder.add_parameters(tool.parameters.get(), &mut fields[PARAMETERS]);
                }
                let position = server.tools().partition_point(|other| other.name < tool.name);
                entries.push(Entry {
                    server: names.len(),
                    position,
                    is_matched: exposure == Exposure::Match,
                    name: fields[NAME].clone(),
                });
                texts.push(fields);
            }
            names.push((server.name().to_owned(), server_terms));
        }
        Self {
            postings: postings(&texts, builder.terms.len()),
            stemmer: builder.stemmer,
            terms: builder.terms,
            entries,
            servers: names,
            synonyms: Synonyms::new(),
        }
    }

    /// Whether each number in it stands for a term, an entry or a server that it has.
    pub fn is_consistent(&self) -> bool {
        let in_names = self.entries.iter().flat_map(|entry| &entry.name);
        self.terms.values().chain(in_names).all(|&term| (term as usize) < self.postings.len())
            && self.postings.iter().flatten().all(|&(entry, _)| (entry as usize) < self.entries.len())
            && self.entries.iter().all(|entry| entry.server < self.servers.len())
    }
}

fn postings(texts: &[[Vec<Term>; 5]], term_count: usize) -> Vec<Vec<(u32, f32)>> {
    let mut postings = vec![Vec::<(u32, f32)>::new(); term_count];
    let mean_length = |field: usize| {
        let lengths = || texts.iter().map(|fields| fields[field].len()).filter(|&length| length > 0);
        lengths().sum::<usize>() as f32 / lengths().count().max(1) as f32
    };
    let means: [f32; 5] = std::array::from_fn(mean_length);
    for (entry, fields) in (0..).zip(texts) {
        for ((terms, (weight, dilution)), mean) in fields.iter().zip(FIELDS).zip(means) {
            let share = weight / (1.0 - dilution + dilution * terms.len() as f32 / mean);
            for &term in terms {
                match &mut postings[term as usize][..] {
                    [.., (last, frequency)] if *last == entry => *frequency += share,
                    _ => postings[term as usize].push((entry, share)),
                }
            }
        }
    }
    for (_, frequency) in postings.iter_mut().flatten() {
        *frequency /= *frequency + K1;
    }
    postings
}
