//! Which client a server means. Over stdio it never says, so that is known only if one alone can be meant.

use std::rc::Rc;

use super::client::{Client, Stage};
use super::exchange::Exchange;
use super::state::State;

pub struct Addressee {
    pub client: Rc<Client>,
    pub exchange: Option<Rc<Exchange>>,
}

/// The client whose call has the tag, or the only one that is calling the server, or the only one there is.
/// `None` if that leaves a doubt.
pub fn find(state: &State, server: &str, tag: Option<u64>) -> Option<Addressee> {
    let calling = calling(state, server, tag);
    let addressee = match (calling.last(), &state.clients.borrow()[..]) {
        (Some(last), _) => Addressee { client: last.client.clone(), exchange: Some(last.clone()) },
        (None, [only]) if tag.is_none() && only.stage() != Stage::New => {
            Addressee { client: only.clone(), exchange: None }
        }
        (None, _) => return None,
    };
    let abandoned = state.abandoned.borrow();
    let abandoned = abandoned.iter().filter(|it| tag.is_none() && it.server == server && it.until > state.io.now());
    let mut possible = calling.iter().map(|exchange| &exchange.client).chain(abandoned.map(|it| &it.client));
    possible.all(|client| Rc::ptr_eq(client, &addressee.client)).then_some(addressee)
}

/// A call that is parked waits for an answer already, so it counts only where there is no other.
pub fn calling(state: &State, server: &str, tag: Option<u64>) -> Vec<Rc<Exchange>> {
    let is_meant = |exchange: &Rc<Exchange>| exchange.concerns(server) && tag.is_none_or(|tag| exchange.tag == tag);
    let (active, parked): (Vec<_>, Vec<_>) =
        state.exchanges().into_iter().filter(is_meant).partition(|exchange| exchange.sink().is_some());
    if active.is_empty() { parked } else { active }
}
