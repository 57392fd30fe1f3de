//! Confinement on macOS, through `sandbox-exec`.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use crate::arbiter::Arbiter;
use crate::rules::Rules;
use crate::seatbelt;
use crate::support::{Error, Support};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

pub struct Confinement;

impl Confinement {
    pub fn end_launch(&self) {}
}

pub fn support() -> Result<Support, Error> {
    match Path::new(SANDBOX_EXEC).exists() {
        true => Ok(Support::Enforces),
        false => Err(Error::Unsupported("this macOS has no sandbox-exec")),
    }
}

pub fn command(program: &Path, rules: Rules, _arbiter: Arc<dyn Arbiter>) -> Result<(Command, Confinement), Error> {
    support()?;
    if rules.hosts.as_ref().is_some_and(|hosts| !hosts.is_empty()) {
        return Err(Error::HostsUnsupported);
    }
    let mut command = Command::new(SANDBOX_EXEC);
    command.args(seatbelt::arguments(&rules)).arg("--").arg(program);
    Ok((command, Confinement))
}
