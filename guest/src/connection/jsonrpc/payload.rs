//! The text of a message and of its parts, shared and not copied, because it may be very large.

use std::ops::{Deref, Range};
use std::rc::Rc;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::json::{self, Hollow};

/// A result as the server wrote it.
#[derive(Clone, Debug)]
pub struct Json {
    message: Rc<Text>,
    /// In the message's outline.
    outline: Range<usize>,
    range: Range<usize>,
}

/// A line, an event or a body.
#[derive(Debug)]
pub struct Text {
    pub whole: String,
    hollow: Option<Hollow>,
}

impl Text {
    pub fn new(whole: String) -> Rc<Self> {
        Rc::new(Self { hollow: Hollow::of(&whole), whole })
    }

    /// With its long strings in place.
    pub fn solid(whole: String) -> Rc<Self> {
        Rc::new(Self { whole, hollow: None })
    }

    /// What is parsed in place of the whole.
    pub fn outline(&self) -> &str {
        self.hollow.as_ref().map_or(&self.whole, |hollow| &hollow.skeleton)
    }

    pub fn all(self: Rc<Self>) -> Json {
        Json { outline: 0..self.outline().len(), range: 0..self.whole.len(), message: self }
    }

    /// `part` is a slice of the outline.
    pub fn json(self: &Rc<Self>, part: &RawValue) -> Json {
        let outline = json::range_in(self.outline(), part.get());
        let range = self.hollow.as_ref().map_or(outline.clone(), |hollow| hollow.locate(outline.clone()));
        Json { message: self.clone(), outline, range }
    }
}

impl Json {
    /// The result with its long strings left out, which is quick to parse. What is read from it must
    /// go through [`Self::fill`] or [`Self::part`].
    pub fn outline(&self) -> &str {
        &self.message.outline()[self.outline.clone()]
    }

    /// Each long string is handed out once.
    pub fn fill(&self, value: &mut Value) {
        self.message.hollow.iter().for_each(|hollow| hollow.fill(&self.message.whole, value));
    }

    pub fn part(&self, of_outline: &RawValue) -> Json {
        self.message.json(of_outline)
    }
}

impl Deref for Json {
    type Target = str;

    fn deref(&self) -> &str {
        &self.message.whole[self.range.clone()]
    }
}
