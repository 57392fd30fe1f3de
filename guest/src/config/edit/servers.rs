//! Adds and removes a server.

use super::secrets;
use super::syntax::{member, put};
use super::target::Target;
use crate::config::machine::Machine;
use crate::config::source::mentions;
use crate::config::{document, inputs, sources};
use crate::json;
use crate::wit::config::Addition;
use crate::wit::refusals::Refusal;

pub fn add(machine: &Machine, addition: &Addition) -> Result<String, Refusal> {
    let name = &addition.name;
    let target = Target::default(machine, addition.in_project)?;
    let mut entry = json::parse(&addition.entry_json).ok_or(Refusal::invalid("the entry is not JSON"))?;
    target.check(machine, name, &entry).map_err(Refusal::invalid)?;
    let sources = sources::find(machine).sources;
    let taken = |path: &str| {
        let (path, name) = (machine.show(path), json::quote(name));
        format!("{path} already has a server {name}; remove it first, or choose another name")
    };
    if let Some((source, ..)) =
        mentions(&sources, name).find(|(source, ..)| source.client.is_none() && source.in_project == target.in_project)
    {
        return Err(Refusal::invalid(taken(&source.path)));
    }
    let secrets = secrets::take_out(&mut entry, target.dialect);
    let mut said = format!("Added {name} to {}.", machine.show(&target.path));
    if !secrets.is_empty() {
        let names: Vec<&str> = secrets.iter().map(|(name, _)| name.as_str()).collect();
        said += &format!(" Its {} went to {}.", names.join(" and "), machine.show(&inputs::path(machine)));
    }
    target.change(machine, |servers| {
        if member(servers, name).is_some() {
            return Err(taken(&target.path));
        }
        // This also drops what an earlier server of this name has left.
        inputs::replace_all(machine, &inputs::owner(&target.path, target.in_project, name, &entry), secrets)?;
        put(servers, name, &entry);
        Ok(())
    })?;
    Ok(said)
}

pub fn remove(machine: &Machine, name: &str) -> Result<String, Refusal> {
    let found = sources::find(machine);
    let Some((source, name, entry)) = mentions(&found.sources, name).next() else {
        let unknown = format!("no config file in use has a server {}", json::quote(name));
        return Err(Refusal::invalid([vec![unknown], found.problems].concat().join("\n")));
    };
    if let Some(client) = source.client {
        return Err(format!(
            "{name} belongs to {client}; remove it in {}, or disable it here",
            machine.show(&source.path)
        )
        .into());
    }
    // A project file that is broken or not yet trusted may hold the entry that the user means.
    let is_unread = |path: &String| found.sources.iter().all(|source| source.path != *path);
    let names_it = |path: &String| {
        document::read_text(machine, path)
            .is_ok_and(|read| read.is_some_and(|(text, _)| text.contains(&json::quote(name))))
    };
    let project_files = sources::PROJECT_FILES.map(|path| machine.in_project(path));
    if let Some(path) = project_files
        .iter()
        .find(|path| !source.in_project && sources::only_file(machine).is_none() && is_unread(path) && names_it(path))
    {
        return Err(format!(
            "{name} is also in {}, which is not in use. Fix or trust that file, or run this in another folder",
            machine.show(path)
        )
        .into());
    }
    Target::of(source).change(machine, |servers| {
        std::iter::from_fn(|| member(servers, name)).for_each(|member| member.remove());
        Ok(())
    })?;
    inputs::replace_all(machine, &inputs::owner(&source.path, source.in_project, name, entry), Vec::new())?;
    Ok(format!("Removed {name} from {}.", machine.show(&source.path)))
}
