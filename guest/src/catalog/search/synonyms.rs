//! The groups of `synonyms.txt`, as stems.

use std::collections::BTreeSet;

use super::words;

pub struct Synonyms {
    pub groups: Vec<Vec<String>>,
    /// Verbs that fit almost any tool, so that alone they show nothing.
    pub generic: BTreeSet<String>,
}

impl Synonyms {
    pub fn new() -> Self {
        let stemmer = words::stemmer();
        let mut groups = Vec::new();
        let mut generic = BTreeSet::new();
        for line in include_str!("synonyms.txt").lines().filter(|line| !line.starts_with('#')) {
            let group: Vec<String> =
                line.split(' ').filter(|word| *word != "*").map(|word| stemmer.stem(word).into_owned()).collect();
            generic.extend(group.iter().filter(|_| line.starts_with('*')).cloned());
            groups.push(group);
        }
        Self { groups, generic }
    }
}
