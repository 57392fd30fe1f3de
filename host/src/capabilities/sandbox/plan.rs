//! The rules of one start, from the server's grant and from the files as they are now.

use std::path::{Path, PathBuf};

use confine::links::Resolver;
use confine::{Access, Grant, Host, Rules, Support};

use super::places::{Kind, Place, Surroundings};
use super::protection::Protection;
use super::{installation, launcher, system};
use crate::capabilities::files;
use crate::wit::config::ConfigFiles;
use crate::wit::grants::{Endpoint, Sandbox};

pub const SPARES_FOLDER: &str = "mcp-spare";

pub struct Start<'a> {
    pub grant: &'a Sandbox,
    pub surroundings: Surroundings<'a>,
    pub config_files: &'a ConfigFiles,
    pub executable: &'a Path,
    pub args: &'a [String],
    pub support: Support,
    pub links: Resolver,
}

/// Its paths are real ones.
pub struct Plan<'a> {
    links: &'a Resolver,
    pub home: PathBuf,
    pub project: Option<PathBuf>,
    pub places: Vec<Place>,
    pub protection: Protection<'a>,
    grants: Vec<Grant>,
    /// The entry's rules that were left out, and why.
    pub notes: Vec<String>,
}

impl<'a> Plan<'a> {
    pub fn new(start: &'a Start) -> Self {
        let links = &start.links;
        let grant = start.grant;
        let home = links.real(&start.surroundings.folders.home);
        let project =
            grant.project.as_ref().map(|project| links.real(project)).filter(|project| !home.starts_with(project));
        let places = start.surroundings.places();
        let mut config_files = start.config_files.clone();
        if cannot_make_beside_barriers(start.support) {
            // The project must stay usable. A changed file in it still needs consent to loosen anything.
            let is_outside = |path: &String| grant.project.as_ref().is_none_or(|it| !Path::new(path).starts_with(it));
            config_files.secret.retain(is_outside);
            config_files.readable.retain(is_outside);
        }
        let mut protection = Protection::new(links, &home, &places, &config_files, &grant.deny);
        if start.support < Support::AsksForHosts {
            // No other socket could then be made beside it.
            protection.protected.retain(|it| it.kind == Kind::Sealed || !system::is_socket(&it.barrier.path));
        }
        let mut plan = Self { links, home, project, places, protection, grants: Vec::new(), notes: Vec::new() };
        match &grant.private_folder {
            Some(folder) => plan.open_strict_level(links.real(&folder.path)),
            None => plan.open_default_level(start.args),
        }
        // A component needs no libraries, devices or interpreter.
        if !grant.is_component {
            if grant.private_folder.is_some() {
                plan.open_system();
            }
            plan.open_installation(start);
        }
        plan.open_as_written(grant);
        if cannot_make_beside_barriers(start.support) || (cfg!(target_os = "macos") && !grant.is_component) {
            plan.make_folders(grant);
        }
        plan
    }

    pub fn rules(&self, start: &Start) -> Rules {
        let host = |host: &Endpoint| Host { name: host.name.clone(), port: host.port };
        let spares = Path::new(&start.surroundings.folders.pi).join(SPARES_FOLDER);
        Rules {
            grants: self.grants.clone(),
            barriers: self.protection.protected.iter().map(|protected| protected.barrier.clone()).collect(),
            hosts: start.grant.hosts.as_ref().map(|hosts| hosts.iter().map(host).collect()),
            is_strict: start.grant.private_folder.is_some(),
            launcher: launcher::of(&start.grant.first_program, &self.places, &start.surroundings),
            stand_ins: self.protection.stand_ins.clone(),
            spares: files::create_private_folder(&spares).ok().map(|()| self.links.real(spares)),
        }
    }

    pub fn paths(&self, kind: Kind) -> Vec<PathBuf> {
        self.places.iter().filter(|place| place.kind == kind).map(|place| place.path.clone()).collect()
    }

    fn open_default_level(&mut self, args: &[String]) {
        self.open("/".into(), Access::Write);
        let is_named = |word: &str| args.iter().any(|arg| arg.split(['/', '@']).any(|part| part == word));
        let own = self.places.iter().filter(|place| place.kind == Kind::Own && is_named(place.words));
        for path in own.map(|place| self.links.real(&place.path)).collect::<Vec<_>>() {
            self.open(path, Access::Write);
        }
        for path in self.paths(Kind::Open) {
            self.open_implied(&path, Access::Write);
        }
        // A project may be inside another agent's folder.
        if let Some(project) = self.project.clone() {
            let runs_later = self.protection.around(&project, Access::Write).any(|it| it.kind == Kind::RunsLater);
            self.open_implied(&project, if runs_later { Access::Read } else { Access::Write });
        }
    }

    fn open_strict_level(&mut self, private_folder: PathBuf) {
        self.open(private_folder, Access::Write);
        if let Some(project) = self.project.clone() {
            self.open_implied(&project, Access::Read);
        }
    }

    fn open_system(&mut self) {
        for path in self.paths(Kind::Writable) {
            self.open(self.links.real(path), Access::Write);
        }
        for path in [self.paths(Kind::Readable), self.paths(Kind::Linked)].concat() {
            self.open_implied(&path, Access::Read);
        }
    }

    /// Also at the default level, as a server may be installed in a protected folder such as pi's.
    fn open_installation(&mut self, start: &Start) {
        let surroundings = &start.surroundings;
        let search_path = surroundings.variable("PATH").unwrap_or_default();
        let find = |name: String| which::which_in(name, Some(&search_path), surroundings.cwd).ok();
        let mut programs: Vec<PathBuf> = start.grant.code.iter().map(PathBuf::from).collect();
        programs.push(start.executable.to_owned());
        programs.extend(installation::interpreter(start.executable).and_then(find));
        programs.extend(programs.iter().map(|program| self.links.real(program)).collect::<Vec<_>>());
        let searched: Vec<PathBuf> =
            std::env::split_paths(&search_path).filter(|folder| folder.is_absolute()).collect();
        if start.grant.private_folder.is_some() {
            // The system's links stay in the system, and a project's may lead anywhere.
            let is_users = |folder: &PathBuf| {
                !folder.starts_with("/usr") && self.project.as_ref().is_none_or(|it| !folder.starts_with(it))
            };
            let of_user = searched.iter().map(|folder| self.links.real(folder)).filter(is_users);
            programs.extend(of_user.flat_map(|folder| installation::linked_programs(&folder)));
        }
        programs.sort();
        programs.dedup();
        let mut paths: Vec<PathBuf> = programs.iter().flat_map(|program| installation::of_program(program)).collect();
        paths.extend(searched.iter().flat_map(|folder| installation::of_search_folder(folder)));
        paths.sort();
        paths.dedup();
        for path in paths.iter().filter(|path| start.links.exists(&start.links.real(path))) {
            self.open_implied(path, Access::Read);
        }
    }

    /// Opens what the entry does not name. That is never the home folder, or a protected place as a whole.
    fn open_implied(&mut self, written: &Path, access: Access) {
        let path = self.links.real(written);
        let is_protected = self.protection.around(&path, access).any(|it| it.barrier.path == path);
        if !is_protected && !self.home.starts_with(&path) && !self.protection.is_entered_by_link(written, &path, access)
        {
            self.open(path, access);
        }
    }

    /// A link that a project or the server could have made must not move a rule elsewhere.
    fn open_as_written(&mut self, grant: &Sandbox) {
        let writable = grant.write.iter().map(|path| self.links.real(path));
        let changeable: Vec<PathBuf> = writable.chain(self.project.clone()).collect();
        let read = grant.read.iter().map(|path| (path, Access::Read));
        for (written, access) in read.chain(grant.write.iter().map(|path| (path, Access::Write))) {
            let Some(resolved) = self.links.resolve(written.as_ref()) else { continue };
            let leaves = |area: &PathBuf| {
                resolved.links.iter().any(|link| link.starts_with(area)) && !resolved.path.starts_with(area)
            };
            let is_linked = resolved.links.iter().any(|link| !self.home.starts_with(link));
            let enters = is_linked && self.protection.is_entered_by_link(written.as_ref(), &resolved.path, access);
            if enters || changeable.iter().any(leaves) {
                let target = resolved.path.display();
                self.notes.push(format!(
                    "{written} in its sandbox opens nothing, as it is a link to {target}; name that instead"
                ));
            } else {
                self.open(resolved.path, access);
            }
        }
    }

    fn open(&mut self, path: PathBuf, access: Access) {
        self.grants.push(Grant { path, access });
    }

    /// A name with an ending is taken for a file, which the server's own code must make.
    fn make_folders(&self, grant: &Sandbox) {
        let usual = self.paths(Kind::MadeFirst).into_iter().filter(|_| grant.private_folder.is_none());
        let written = grant.write.iter().map(|path| self.links.real(path)).filter(|path| path.extension().is_none());
        for folder in usual.chain(written.filter(|path| self.grants.iter().any(|it| it.path == *path))) {
            let _ = std::fs::create_dir_all(folder);
        }
    }
}

/// A folder for `TMPDIR`, if a barrier in the usual one would keep new programs or sockets there from working.
pub fn other_temporary_folder(start: &Start, rules: &Rules) -> Option<PathBuf> {
    let usual = start.links.real(start.surroundings.variable("TMPDIR").unwrap_or("/tmp".into()));
    let harmful = if start.support == Support::AsksForHosts { Access::Read } else { Access::Write };
    rules.barriers_within(&usual, harmful).next().filter(|_| !rules.is_strict)?;
    let folder = usual.join(format!("pi-mcp-{}", system::user_id()?));
    files::create_private_folder(&folder).ok()?;
    system::is_own_folder(&folder).then_some(folder)
}

/// Landlock alone gives a folder with a barrier in it no right to new entries.
pub fn cannot_make_beside_barriers(support: Support) -> bool {
    cfg!(target_os = "linux") && support == Support::Enforces
}
