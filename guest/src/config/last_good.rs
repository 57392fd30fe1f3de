//! The text that each file of servers had when it last parsed, so that a typo costs no running server.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::wit::config::FileText;

#[derive(Default)]
pub struct LastGood {
    texts: RefCell<BTreeMap<String, String>>,
    problems: RefCell<Vec<String>>,
}

impl LastGood {
    pub fn new(texts: Vec<FileText>) -> Self {
        let texts = texts.into_iter().map(|file| (file.path, file.text)).collect();
        Self { texts: RefCell::new(texts), problems: RefCell::default() }
    }

    /// `None` forgets the file.
    pub fn keep(&self, path: &str, text: Option<&str>) {
        let mut texts = self.texts.borrow_mut();
        texts.remove(path);
        texts.extend(text.map(|text| (path.to_owned(), text.to_owned())));
    }

    /// The text to use in place of a file that has this problem. Without one, the problem is given back.
    pub fn stand_in(&self, path: &str, problem: String) -> Result<String, String> {
        let Some(text) = self.texts.borrow().get(path).cloned() else { return Err(problem) };
        self.problems.borrow_mut().push(format!("{problem}. Until that is fixed, its servers stay as they were."));
        Ok(text)
    }

    /// Of the files that have a stand-in.
    pub fn take_problems(&self) -> Vec<String> {
        self.problems.take()
    }

    pub fn into_texts(self) -> Vec<FileText> {
        self.texts.into_inner().into_iter().map(|(path, text)| FileText { path, text }).collect()
    }
}
