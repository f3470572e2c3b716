//! The cache's folder: who may write it, how its files are replaced, and its size.
//!
//! It holds code that will run, so it is used only where no other user could put a file. A file is
//! written under another name and then renamed, and never changes after that.

use memmap2::Mmap;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const NAME_DIGITS: usize = 32;

/// What even an empty file is taken to occupy.
const BLOCK_BYTES: u64 = 4096;

/// A file's time is when it was last used, to within this.
const TOUCH_INTERVAL: Duration = Duration::from_secs(3600);

/// The folder is measured about once for each such share of the limit that is written.
const MEASURES_PER_LIMIT: u64 = 32;

/// Where the cache is, and how large it may grow.
#[derive(Clone, Debug)]
pub struct CacheFolder {
    /// An absolute path.
    pub path: PathBuf,
    pub size_limit: u64,
}

/// A folder that was found safe, or missing from a safe place.
#[derive(Clone)]
pub struct Access {
    /// Its path has no symbolic link.
    folder: CacheFolder,
    user: u32,
    /// The device and inode of `/`. After a `chroot`, the path leads elsewhere.
    root: (u64, u64),
}

pub struct Writer<'a> {
    access: &'a Access,
    /// The guest's RLIMIT_FSIZE, past which a write would raise a signal.
    file_limit: u64,
}

fn effective_user() -> u32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

fn create(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    // The guest's umask may have taken the owner's rights too.
    file.set_permissions(Permissions::from_mode(0o600)).map(|()| file)
}

fn is_writable_by_others(metadata: &Metadata) -> bool {
    metadata.mode() & (libc::S_IWGRP | libc::S_IWOTH) != 0
}

impl CacheFolder {
    pub const DEFAULT_SIZE_LIMIT: u64 = 1 << 30;

    pub(super) fn access(&self) -> Option<Access> {
        self.check().ok()
    }

    /// Says why the folder is not to be used, if it is not.
    fn check(&self) -> Result<Access, String> {
        // SAFETY: the call takes no pointer.
        if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
            return Err("the process is privileged".into());
        }
        let resolve = |ancestor: &Path| Some((ancestor.canonicalize().ok()?, self.path.strip_prefix(ancestor).ok()?));
        let (existing, missing) = self.path.ancestors().find_map(resolve).ok_or("its path is not absolute")?;
        let (user, mut root) = (effective_user(), (0, 0));
        for ancestor in existing.ancestors() {
            let metadata = ancestor.symlink_metadata().map_err(|error| format!("{}: {error}", ancestor.display()))?;
            let is_itself = ancestor == existing && missing.as_os_str().is_empty();
            // In a sticky folder, others cannot replace what is ours.
            let is_shielded = !is_itself && metadata.mode() & libc::S_ISVTX != 0;
            let is_trusted = metadata.uid() == user || !is_itself && metadata.uid() == 0;
            if !metadata.is_dir() {
                return Err(format!("{} is not a folder", ancestor.display()));
            } else if !is_trusted || is_writable_by_others(&metadata) && !is_shielded {
                return Err(format!("another user could write to {}", ancestor.display()));
            }
            root = (metadata.dev(), metadata.ino());
        }
        Ok(Access { folder: CacheFolder { path: existing.join(missing).components().collect(), ..*self }, user, root })
    }

    /// The cache's own files, with their sizes and times. Anything else in the folder is left alone.
    fn files(&self) -> Vec<(PathBuf, u64, SystemTime)> {
        let describe = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (digits, rest) = name.split_at_checked(NAME_DIGITS)?;
            let is_ours = u128::from_str_radix(digits, 16).is_ok() && (rest == ".code" || rest.ends_with(".partial"));
            let metadata = entry.metadata().ok().filter(|_| is_ours)?;
            Some((entry.path(), metadata.len().max(1).next_multiple_of(BLOCK_BYTES), metadata.modified().ok()?))
        };
        fs::read_dir(&self.path).into_iter().flatten().flatten().filter_map(describe).collect()
    }

    /// What `--cache=info` prints.
    pub fn describe(&self) -> String {
        let (files, megabytes) = (self.files(), |bytes: u64| bytes as f64 / f64::from(1 << 20));
        format!(
            "folder: {}\nstate:  {}\nfiles:  {}\nsize:   {:.1} MiB of {:.1} MiB\n",
            self.path.display(),
            self.check().map_or_else(|reason| format!("not used, since {reason}"), |_| "in use".into()),
            files.len(),
            megabytes(files.iter().map(|file| file.1).sum()),
            megabytes(self.size_limit),
        )
    }

    pub fn clear(&self) -> io::Result<()> {
        let remove = |path| {
            fs::remove_file(path)
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
        };
        self.files().into_iter().try_for_each(|file| remove(file.0))
    }

    /// Removes the files that were used least recently, until there is room for more.
    fn evict(&self) {
        let mut files = self.files();
        let mut total: u64 = files.iter().map(|file| file.1).sum();
        let goal = if total > self.size_limit { self.size_limit / 4 * 3 } else { total };
        files.sort_by_key(|file| file.2);
        for (path, size, _) in files {
            if total > goal {
                _ = fs::remove_file(path);
                total -= size;
            }
        }
    }
}

impl Access {
    fn path(&self, name: u128, extension: &str) -> PathBuf {
        self.folder.path.join(format!("{name:0NAME_DIGITS$x}.{extension}"))
    }

    pub fn read(&self, name: u128) -> Option<Mmap> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = OpenOptions::new().read(true).custom_flags(flags).open(self.path(name, "code")).ok()?;
        let metadata = file.metadata().ok()?;
        // The folder may have been made since it was checked, and the process may have changed its user.
        let is_own = metadata.uid() == self.user && self.user == effective_user();
        if !metadata.is_file() || !is_own || is_writable_by_others(&metadata) {
            return None;
        }
        if metadata.modified().ok()?.elapsed().is_ok_and(|age| age > TOUCH_INTERVAL) {
            _ = file.set_modified(SystemTime::now());
        }
        // SAFETY: a cache file does not change once it has its name.
        unsafe { Mmap::map(&file) }.ok()
    }

    /// Makes the folder if it is missing. None if it is not safe, or no longer the same place.
    pub fn writer(&self) -> Option<Writer<'_>> {
        let is_same =
            |now: Access| (now.user, now.root) == (self.user, self.root) && now.folder.path == self.folder.path;
        if !self.folder.path.exists() && is_same(self.folder.access()?) {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder.path).ok()?;
        }
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` is valid for writing.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        is_same(self.folder.access()?).then_some(Writer { access: self, file_limit: limit.rlim_cur })
    }
}

impl Writer<'_> {
    /// Replaces the file `name` by the `size` bytes that `write` gives.
    pub fn replace(&self, name: u128, size: usize, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        let (folder, size) = (&self.access.folder, size as u64);
        if size > self.file_limit.min(folder.size_limit / 2).min(u32::MAX.into()) {
            return;
        }
        let path = self.access.path(name, "code");
        if size == 0 {
            _ = create(&path);
        } else {
            let partial =
                self.access.path(name, &format!("{:x}.partial", fastrand::u64(..) ^ u64::from(std::process::id())));
            let fill_and_rename = |file| {
                let mut out = BufWriter::with_capacity(size.min(256 << 10) as usize, file);
                write(&mut out)?;
                out.flush()?;
                // Renaming over a file makes some file systems write the new one out at once.
                _ = fs::remove_file(&path);
                fs::rename(&partial, &path)
            };
            if create(&partial).and_then(fill_and_rename).is_err() {
                _ = fs::remove_file(&partial);
            }
        }
        if fastrand::u64(..=folder.size_limit) <= size.max(BLOCK_BYTES) * MEASURES_PER_LIMIT {
            folder.evict();
        }
    }
}
