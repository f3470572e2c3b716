//! The hashes that name cache files and records.

use object::LittleEndian;
use object::elf::{FileHeader64, NT_GNU_BUILD_ID, PT_NOTE};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use rvrun_host::HostFeatures;
use std::fs::File;
use std::hash::{BuildHasher, Hash};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd};
use std::os::unix::fs::FileExt;
use xxhash_rust::xxh3::Xxh3Default;

/// An ELF file's headers and its build id lie within this many bytes of its start.
const HEAD_BYTES: usize = 1024;

fn hash(value: impl Hash) -> u128 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

/// Covers this build of rvrun, the host's features and `settings`. None if the build has no id.
pub fn of_run(settings: impl Hash) -> Option<u128> {
    Some(hash((build_id()?, HostFeatures::ALL.detected(), settings)))
}

/// Names the cache file for a guest's file. Two files that are mistaken for one only displace each other's records.
pub fn of_file(run: u128, file: BorrowedFd) -> Option<u128> {
    // SAFETY: the descriptor is open, and is not closed here.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(file.as_raw_fd()) });
    let (mut head, metadata) = ([0; HEAD_BYTES], file.metadata().ok().filter(|metadata| metadata.is_file())?);
    file.read_at(&mut head, 0).ok()?;
    head.starts_with(&object::elf::ELFMAG).then(|| hash((run, metadata.len(), head)))
}

/// Tells apart the records for one place. There are few, and this is on the path of every look-up.
pub fn of_variant(variant: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(variant)
}

/// The hash of rvrun's own contents, which the linker has left in a note.
fn build_id() -> Option<&'static [u8]> {
    unsafe extern "C" {
        static __ehdr_start: FileHeader64<LittleEndian>;
    }
    let start = (&raw const __ehdr_start).cast::<u8>();
    // SAFETY: the linker defines the symbol at the start of the image, where the headers and the notes
    // are mapped, read-only, at the addresses that the headers give.
    let bytes =
        |offset: u64, length: u64| unsafe { std::slice::from_raw_parts(start.add(offset as usize), length as usize) };
    let header = FileHeader64::<LittleEndian>::parse(bytes(0, HEAD_BYTES as u64)).ok()?;
    let segments = header.program_headers(LittleEndian, bytes(0, 4096)).ok()?;
    segments.iter().filter(|segment| segment.p_type(LittleEndian) == PT_NOTE).find_map(|segment| {
        let notes = bytes(segment.p_offset(LittleEndian), segment.p_filesz(LittleEndian));
        let notes = NoteIterator::<FileHeader64<_>>::new(LittleEndian, segment.p_align(LittleEndian), notes).ok()?;
        notes.map_while(Result::ok).find(|note| note.n_type(LittleEndian) == NT_GNU_BUILD_ID).map(|note| note.desc())
    })
}
