//! A system on which nothing can be confined.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use crate::arbiter::Arbiter;
use crate::rules::Rules;
use crate::support::{Error, Support};

const REASON: &str = "only Linux and macOS can confine a process";

pub enum Confinement {}

impl Confinement {
    pub fn end_launch(&self) {}
}

pub fn support() -> Result<Support, Error> {
    Err(Error::Unsupported(REASON))
}

pub fn command(_program: &Path, _rules: Rules, _arbiter: Arc<dyn Arbiter>) -> Result<(Command, Confinement), Error> {
    Err(Error::Unsupported(REASON))
}
