//! Every import of the component. Each of ours checks that the instance's role is granted it.

use std::path::Path;

use wasmtime::Engine;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::cli::{WasiCli, WasiCliView};
use wasmtime_wasi::p2::bindings::{cli, random};
use wasmtime_wasi::random::{WasiRandom, WasiRandomView};

use super::memory;
use super::state::{Access, State, denied};
use crate::capabilities::files;
use crate::capabilities::sign_in::{self, SignIn};
use crate::capabilities::storage::Storage;
use crate::wit;
use crate::wit::files::Stamp;
use crate::wit::http::{Error, Head, Request};
use crate::wit::storage::Pins;

/// Of WASI: clocks, randomness, variables and empty standard streams. A component that imports its files or
/// sockets does not load.
pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_proxy_interfaces_async(&mut linker)?;
    for add in [
        cli::environment::add_to_linker::<State, WasiCli>,
        cli::exit::add_to_linker::<State, WasiCli>,
        cli::terminal_input::add_to_linker::<State, WasiCli>,
        cli::terminal_output::add_to_linker::<State, WasiCli>,
        cli::terminal_stdin::add_to_linker::<State, WasiCli>,
        cli::terminal_stdout::add_to_linker::<State, WasiCli>,
        cli::terminal_stderr::add_to_linker::<State, WasiCli>,
    ] {
        add(&mut linker, State::cli)?;
    }
    random::insecure_seed::add_to_linker::<_, WasiRandom>(&mut linker, State::random)?;
    wit::files::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    wit::secrets::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    wit::storage::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    memory::add_to_linker(&mut linker)?;
    wit::sign_in::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}

impl wit::files::Host for State {
    async fn read(&mut self, path: String) -> wasmtime::Result<Result<Option<Vec<u8>>, String>> {
        let Access::Config { .. } = self.access else { return Err(denied("files.read")) };
        Ok(files::read(path.as_ref(), files::MAX_CONFIG_BYTES).map_err(|error| error.to_string()))
    }

    async fn stat(&mut self, path: String) -> wasmtime::Result<Option<Stamp>> {
        let Access::Config { .. } = self.access else { return Err(denied("files.stat")) };
        Ok(files::stamp(path.as_ref()))
    }

    async fn is_folder(&mut self, path: String) -> wasmtime::Result<bool> {
        let Access::Config { .. } = self.access else { return Err(denied("files.is-folder")) };
        Ok(Path::new(&path).is_dir())
    }

    async fn names(&mut self, folder: String) -> wasmtime::Result<Vec<String>> {
        let Access::Config { .. } = self.access else { return Err(denied("files.names")) };
        Ok(files::names(folder.as_ref()))
    }

    async fn write(&mut self, path: String, bytes: Vec<u8>) -> wasmtime::Result<Result<(), String>> {
        let Access::Config { may_write: true } = self.access else { return Err(denied("files.write")) };
        Ok(files::edit(path.as_ref(), &bytes).map_err(|error| error.to_string()))
    }
}

impl wit::storage::Host for State {
    async fn load_cached(&mut self, key: String) -> wasmtime::Result<Option<String>> {
        Ok(self.storage("storage.load-cached")?.cache.load(&key).ok().flatten())
    }

    async fn save_cached(&mut self, key: String, record: Option<String>) -> wasmtime::Result<()> {
        self.storage("storage.save-cached")?.cache.save(&key, record);
        Ok(())
    }

    async fn clear_cache(&mut self) -> wasmtime::Result<()> {
        self.storage("storage.clear-cache")?.cache.clear();
        Ok(())
    }

    async fn load_pins(&mut self, key: String) -> wasmtime::Result<Pins> {
        Ok(self.storage("storage.load-pins")?.pins.load(&key).await)
    }

    async fn save_pins(&mut self, key: String, json: String) -> wasmtime::Result<()> {
        self.storage("storage.save-pins")?.pins.save(&key, json);
        Ok(())
    }
}

impl wit::secrets::Host for State {
    async fn mask(&mut self, text: String) -> wasmtime::Result<String> {
        let Access::Connection(diagnostics) = &self.access else { return Err(denied("secrets.mask")) };
        Ok(diagnostics.secrets.mask_distinctive(text))
    }
}

impl State {
    fn storage(&mut self, import: &str) -> wasmtime::Result<&Storage> {
        let Access::Catalog(storage) = &self.access else { return Err(denied(import)) };
        Ok(storage)
    }

    fn sign_in(&mut self, import: &str) -> wasmtime::Result<&mut SignIn> {
        let Access::Auth(sign_in) = &mut self.access else { return Err(denied(import)) };
        Ok(sign_in)
    }
}

impl wit::sign_in::Host for State {
    async fn fetch(&mut self, request: Request) -> wasmtime::Result<Result<(Head, Vec<u8>), Error>> {
        let granted = self.sign_in("sign-in.fetch")?;
        Ok(sign_in::fetch(&granted.origin, &granted.client, request).await)
    }

    async fn load(&mut self) -> wasmtime::Result<Result<Option<String>, String>> {
        Ok(self.sign_in("sign-in.load")?.record.load().await)
    }

    async fn save(&mut self, record: Option<String>) -> wasmtime::Result<Result<(), String>> {
        Ok(self.sign_in("sign-in.save")?.record.save(record).await)
    }

    async fn lock(&mut self) -> wasmtime::Result<Result<(), String>> {
        Ok(self.sign_in("sign-in.lock")?.record.lock().await)
    }

    async fn listen(&mut self, host: String, port: u16) -> wasmtime::Result<Result<u16, String>> {
        let Some(redirect) = &mut self.sign_in("sign-in.listen")?.redirect else {
            return Err(denied("sign-in.listen"));
        };
        Ok(redirect.listen(&host, port).await)
    }

    async fn visit(&mut self, url: String, state: String) -> wasmtime::Result<Result<String, String>> {
        let SignIn { origin, redirect: Some(redirect), .. } = self.sign_in("sign-in.visit")? else {
            return Err(denied("sign-in.visit"));
        };
        Ok(redirect.visit(&url, &state, &origin.diagnostics).await)
    }
}
