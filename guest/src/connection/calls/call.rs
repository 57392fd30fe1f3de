//! One call on one session.

use std::rc::Rc;

use super::admission::Admissions;
use crate::connection::session::peer::RequestSpec;
use crate::connection::session::{Session, headers};
use crate::connection::supervisor::Supervisor;
use crate::wit::connection::Relay;

/// What an operation works with.
pub struct Call<'a> {
    pub supervisor: &'a Rc<Supervisor>,
    pub session: &'a Rc<Session>,
    pub whole: bool,
    pub admissions: &'a Admissions,
    pub id: u64,
    pub timeout_ms: u64,
    /// Whether the caller set that for this call, and no config did.
    pub has_own_timeout: bool,
    pub relay: Option<&'a Relay>,
}

impl Call<'_> {
    /// A request about the tool, prompt or resource `name`.
    pub fn spec<'m>(&'m self, method: &'static str, name: &str, members: &'m str) -> RequestSpec<'m> {
        let headers = if self.session.peer.is_stateless() { headers::name(name) } else { Vec::new() };
        RequestSpec { method, members, timeout_ms: self.timeout_ms, call: Some(self.id), headers, relay: self.relay }
    }
}
