//! `wasi:filesystem` over the user's real paths.
//!
//! A folder that WASI opens has no protected places in it, and cannot ask. So the instance gets one root, each path is
//! resolved and checked here, and wasmtime-wasi does the work on that one name, without following a link.

use std::fs::File;

use confine::Access;
use wasmtime::component::{HasData, Linker, Resource, ResourceTable};
use wasmtime_wasi::filesystem::{Descriptor, Dir, WasiFilesystemCtx, WasiFilesystemCtxView};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, DirectoryEntryStream, ErrorCode,
    HostDescriptor, HostDirectoryEntryStream, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};
use wasmtime_wasi::{FsPerms, OpenMode};

use super::file_reader::FileReader;
use super::paths::{Entry, Paths};

type Fd = Resource<Descriptor>;

pub struct Filesystem<'a> {
    pub context: &'a mut WasiFilesystemCtx,
    pub table: &'a mut ResourceTable,
    pub paths: &'a mut Paths,
}

impl HasData for Filesystem<'static> {
    type Data<'a> = Filesystem<'a>;
}

pub fn add_to_linker<T: Send>(linker: &mut Linker<T>, view: fn(&mut T) -> Filesystem<'_>) -> wasmtime::Result<()> {
    preopens::add_to_linker::<T, Filesystem<'static>>(linker, view)?;
    types::add_to_linker::<T, Filesystem<'static>>(linker, view)
}

/// A table of its own with the folders of one operation, which are gone afterwards.
struct Scratch<'a> {
    context: &'a mut WasiFilesystemCtx,
    table: ResourceTable,
}

impl Scratch<'_> {
    fn add(&mut self, folder: File, access: Access) -> FsResult<Fd> {
        Ok(self.table.push(descriptor(folder, access))?)
    }

    fn wasi(&mut self) -> WasiFilesystemCtxView<'_> {
        WasiFilesystemCtxView { ctx: self.context, table: &mut self.table }
    }
}

fn descriptor(folder: File, access: Access) -> Descriptor {
    let perms = if access == Access::Write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
    Descriptor::Dir(Dir::new(folder, perms, OpenMode::READ, true))
}

impl Filesystem<'_> {
    fn wasi(&mut self) -> WasiFilesystemCtxView<'_> {
        WasiFilesystemCtxView { ctx: self.context, table: self.table }
    }

    fn find(&self, base: &Fd, flags: PathFlags, path: &str) -> FsResult<Entry> {
        Ok(self.paths.find(base.rep(), path, flags.contains(PathFlags::SYMLINK_FOLLOW))?)
    }

    /// With `Access::List` nothing can be read or changed there.
    fn enter(&mut self, entry: Entry, access: Access) -> FsResult<(Scratch<'_>, Fd, String)> {
        let mut scratch = Scratch { context: self.context, table: ResourceTable::new() };
        let folder = scratch.add(entry.folder, access)?;
        Ok((scratch, folder, entry.name))
    }

    async fn check(&mut self, entry: &Entry, access: Access) -> FsResult<()> {
        if self.paths.enclosure.admits(&entry.path, access).await { Ok(()) } else { Err(ErrorCode::Access.into()) }
    }

    /// Finds what is to be changed, made or removed.
    async fn writable(&mut self, base: &Fd, flags: PathFlags, path: &str) -> FsResult<Entry> {
        let entry = self.find(base, flags, path)?;
        self.check(&entry, Access::Write).await?;
        Ok(entry)
    }

    /// Finds what is to be moved or replaced as a whole, or to become a link.
    async fn replaceable(&mut self, base: &Fd, path: &str) -> FsResult<Entry> {
        let entry = self.writable(base, PathFlags::empty(), path).await?;
        for place in self.paths.enclosure.barriers_within(&entry.path) {
            if !self.paths.enclosure.admits(&place, Access::Write).await {
                return Err(ErrorCode::Access.into());
            }
        }
        Ok(entry)
    }
}

impl preopens::Host for Filesystem<'_> {
    /// Only paths below the root can be used. Which folder is behind it does not matter, as it cannot be listed or changed.
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let root = self.paths.find(u32::MAX, ".", true)?;
        Ok(vec![(self.table.push(descriptor(root.folder, Access::List))?, "/".into())])
    }
}

/// Defines methods that take no path. What a descriptor permits was settled when it was opened.
macro_rules! unchecked {
    ($($name:ident($($parameter:ident: $type:ty),*) -> $output:ty;)*) => {
        $(async fn $name(&mut self, fd: Fd, $($parameter: $type),*) -> $output {
            self.wasi().$name(fd, $($parameter),*).await
        })*
    };
}

impl HostDescriptor for Filesystem<'_> {
    async fn open_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let entry = self.find(&fd, follow, &path)?;
        let changes = how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE) || flags.contains(DescriptorFlags::WRITE);
        let access = match entry.path.symlink_metadata() {
            Err(error) if !how.contains(OpenFlags::CREATE) => return Err(error.into()),
            // A pipe or a device could block the thread for good.
            Ok(found) if !found.is_file() && !found.is_dir() && !found.is_symlink() => {
                return Err(ErrorCode::Access.into());
            }
            _ if changes => Access::Write,
            _ if how.contains(OpenFlags::DIRECTORY) => Access::List,
            _ => Access::Read,
        };
        self.check(&entry, access).await?;
        let real = entry.path.clone();
        // Its times can be set through a descriptor that was opened for reading.
        let most = if self.paths.enclosure.allows(&real, Access::Write) { Access::Write } else { access };
        let (mut scratch, folder, name) = self.enter(entry, most)?;
        let opened = scratch.wasi().open_at(folder, PathFlags::empty(), name, how, flags).await?;
        let opened = scratch.table.delete(opened)?;
        let opened = self.table.push(opened)?;
        self.paths.opened.insert(opened.rep(), real);
        Ok(opened)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        self.paths.enclosure.note_listed(self.paths.opened.get(&fd.rep()).ok_or(ErrorCode::Access)?);
        self.wasi().read_directory(fd).await
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let entry = self.find(&fd, PathFlags::empty(), &path)?;
        if entry.path.symlink_metadata().is_ok() {
            return Err(ErrorCode::Exist.into());
        }
        if !self.paths.enclosure.leads_to_writable(&entry.path) {
            self.check(&entry, Access::Write).await?;
        }
        let (mut scratch, folder, name) = self.enter(entry, Access::Write)?;
        scratch.wasi().create_directory_at(folder, name).await
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let entry = self.writable(&fd, PathFlags::empty(), &path).await?;
        let (mut scratch, folder, name) = self.enter(entry, Access::Write)?;
        scratch.wasi().remove_directory_at(folder, name).await
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let entry = self.writable(&fd, PathFlags::empty(), &path).await?;
        let (mut scratch, folder, name) = self.enter(entry, Access::Write)?;
        scratch.wasi().unlink_file_at(folder, name).await
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        follow: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let entry = self.writable(&fd, follow, &path).await?;
        let (mut scratch, folder, name) = self.enter(entry, Access::Write)?;
        scratch.wasi().set_times_at(folder, PathFlags::empty(), name, accessed, modified).await
    }

    async fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        let entry = self.replaceable(&fd, &path).await?;
        let (mut scratch, folder, name) = self.enter(entry, Access::Write)?;
        scratch.wasi().symlink_at(folder, target, name).await
    }

    async fn rename_at(&mut self, fd: Fd, path: String, new_fd: Fd, new_path: String) -> FsResult<()> {
        let old = self.replaceable(&fd, &path).await?;
        let new = self.replaceable(&new_fd, &new_path).await?;
        let (mut scratch, folder, name) = self.enter(old, Access::Write)?;
        let new_folder = scratch.add(new.folder, Access::Write)?;
        scratch.wasi().rename_at(folder, name, new_folder, new.name).await
    }

    /// The file could be written under its new name, so it must be writable under the old.
    async fn link_at(&mut self, fd: Fd, follow: PathFlags, path: String, new_fd: Fd, new_path: String) -> FsResult<()> {
        let old = self.writable(&fd, follow, &path).await?;
        let new = self.replaceable(&new_fd, &new_path).await?;
        let (mut scratch, folder, name) = self.enter(old, Access::Write)?;
        let new_folder = scratch.add(new.folder, Access::Write)?;
        scratch.wasi().link_at(folder, PathFlags::empty(), name, new_folder, new.name).await
    }

    // As for a confined process, the next three are open everywhere. They tell nothing of a file's contents.

    async fn stat_at(&mut self, fd: Fd, follow: PathFlags, path: String) -> FsResult<DescriptorStat> {
        let (mut scratch, folder, name) = self.enter(self.find(&fd, follow, &path)?, Access::List)?;
        scratch.wasi().stat_at(folder, PathFlags::empty(), name).await
    }

    async fn metadata_hash_at(&mut self, fd: Fd, follow: PathFlags, path: String) -> FsResult<MetadataHashValue> {
        let (mut scratch, folder, name) = self.enter(self.find(&fd, follow, &path)?, Access::List)?;
        scratch.wasi().metadata_hash_at(folder, PathFlags::empty(), name).await
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        let (mut scratch, folder, name) = self.enter(self.find(&fd, PathFlags::empty(), &path)?, Access::List)?;
        scratch.wasi().readlink_at(folder, name).await
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        self.paths.opened.remove(&fd.rep());
        HostDescriptor::drop(&mut self.wasi(), fd)
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let stream = self.wasi().read_via_stream(fd, offset)?;
        let reader: DynInputStream = Box::new(FileReader(self.table.delete(stream)?));
        Ok(self.table.push(reader)?)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.wasi().write_via_stream(fd, offset)
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.wasi().append_via_stream(fd)
    }

    unchecked! {
        advise(offset: u64, length: u64, advice: Advice) -> FsResult<()>;
        get_flags() -> FsResult<DescriptorFlags>;
        get_type() -> FsResult<DescriptorType>;
        is_same_object(other: Fd) -> wasmtime::Result<bool>;
        metadata_hash() -> FsResult<MetadataHashValue>;
        read(length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)>;
        set_size(size: u64) -> FsResult<()>;
        set_times(accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()>;
        stat() -> FsResult<DescriptorStat>;
        sync() -> FsResult<()>;
        sync_data() -> FsResult<()>;
        write(bytes: Vec<u8>, offset: u64) -> FsResult<u64>;
    }
}

impl HostDirectoryEntryStream for Filesystem<'_> {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        self.wasi().read_directory_entry(stream).await
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        HostDirectoryEntryStream::drop(&mut self.wasi(), stream)
    }
}

impl types::Host for Filesystem<'_> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        self.wasi().convert_error_code(error)
    }

    fn filesystem_error_code(&mut self, error: Resource<wasmtime::Error>) -> wasmtime::Result<Option<ErrorCode>> {
        self.wasi().filesystem_error_code(error)
    }
}
