//! Takes the credentials out of an entry that is about to be written to a config file.

use serde_json::Value;

use crate::config::credentials;
use crate::config::values::{self, Ids, Kind};
use crate::wit::servers::Dialect;

/// Leaves a `${input:ID}` in place of each, and gives each ID with its value.
pub fn take_out(entry: &mut Value, dialect: Dialect) -> Vec<(String, String)> {
    let mut ids = Ids::beside(entry);
    let mut taken = Vec::new();
    values::visit(entry, |kind, name, text| {
        let is_code = dialect == Dialect::Pi && kind == Kind::Named && (text.starts_with('!') || text.contains('$'));
        if is_code || ["${", "{env:", "{file:", "$env:"].iter().any(|start| text.contains(start)) {
            return;
        }
        let secrets = match kind {
            Kind::Argument => credentials::secrets_in_args(&[name.to_owned(), text.clone()]),
            Kind::Named | Kind::Url => credentials::parts(name, text).into_iter().map(str::to_owned).collect(),
        };
        let mut places: Vec<_> =
            secrets.iter().flat_map(|it| text.match_indices(&**it)).map(|(at, it)| at..at + it.len()).collect();
        places.sort_by_key(|place| (place.start, usize::MAX - place.end));
        let mut rewritten = String::new();
        let mut copied = 0;
        for place in places {
            if place.start < copied {
                continue;
            }
            let id = ids.next(name, &text[..place.start], "secret");
            rewritten += &format!("{}${{input:{id}}}", &text[copied..place.start]);
            copied = place.end;
            taken.push((id, text[place].to_owned()));
        }
        *text = rewritten + &text[copied..];
    });
    taken
}
