//! Reads and checks the headers of an ELF program.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use object::elf::{self, FileHeader64, ProgramHeader64};
use object::{LittleEndian as LE, pod};
use syscalls::Errno;

use crate::linux::error::describe;
use crate::linux::host;
use crate::linux::memory::{PAGE, page_down, page_up};

pub const PROGRAM_HEADER_SIZE: usize = size_of::<ProgramHeader64<LE>>();

/// Linux reads at most this many bytes of program headers.
const HEADERS_LIMIT: usize = 65536;

/// No segment reaches past the largest address space that x86-64 has by default.
const ADDRESS_LIMIT: u64 = 1 << 47;

/// Why a file is not a program that rvrun can load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Defect {
    #[error("{}", describe(*.0))]
    Unreadable(Errno),
    #[error("is a directory or a device, not a program")]
    NotAFile,
    #[error("is empty")]
    Empty,
    #[error("is not an ELF file")]
    NotElf,
    #[error("is a program for {0}, not for riscv64")]
    OtherMachine(&'static str),
    #[error("is an object or core file, not a program")]
    NotExecutable,
    #[error("is cut short")]
    Cut,
    #[error("is damaged: {0}")]
    Damaged(&'static str),
    #[error("does not fit in memory: {}", describe(*.0))]
    Unmappable(Errno),
}

/// A loadable segment, at the addresses that the file gives.
#[derive(Debug)]
pub struct Segment {
    pub memory: Range<u64>,
    pub offset: u64,
    pub file_size: u64,
    pub protection: i32,
}

#[derive(Debug)]
pub struct Elf {
    pub file: File,
    pub relocatable: bool,
    pub entry: u64,
    /// The address of the program headers, if a segment holds them.
    pub headers: u64,
    pub header_count: u64,
    /// Never empty.
    pub segments: Vec<Segment>,
    pub alignment: u64,
    pub interpreter: Option<CString>,
    pub executable_stack: bool,
}

/// A file with its first bytes, which say what it is and usually hold all the headers.
pub struct Candidate {
    pub file: File,
    pub start: Vec<u8>,
    size: u64,
}

impl Candidate {
    pub fn new(file: File) -> Result<Self, Defect> {
        let metadata = file.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(Defect::NotAFile);
        }
        let mut start = vec![0; 1024];
        let length = file.read_at(&mut start, 0).map_err(unreadable)?;
        start.truncate(length);
        Ok(Self { file, start, size: metadata.len() })
    }

    /// The header, if this is a riscv64 ELF file.
    pub fn header(&self) -> Result<&FileHeader64<LE>, Defect> {
        if !self.start.starts_with(&elf::ELFMAG) {
            return Err(if self.start.is_empty() { Defect::Empty } else { Defect::NotElf });
        }
        let (header, _) = pod::from_bytes::<FileHeader64<LE>>(&self.start).map_err(|()| Defect::Cut)?;
        Err(Defect::OtherMachine(match (header.e_machine.get(LE), header.e_ident.class) {
            _ if header.e_ident.data != elf::ELFDATA2LSB => "a big-endian machine",
            (elf::EM_RISCV, elf::ELFCLASS64) => return Ok(header),
            (elf::EM_RISCV, _) => "32-bit RISC-V",
            (elf::EM_X86_64, _) => "x86-64",
            (elf::EM_386, _) => "32-bit x86",
            (elf::EM_AARCH64 | elf::EM_ARM, _) => "Arm",
            _ => "another machine",
        }))
    }

    fn bytes(&self, offset: u64, length: usize) -> Result<Vec<u8>, Defect> {
        let end = self.end_of(offset, length as u64)?;
        if let Some(bytes) = self.start.get(offset as usize..end as usize) {
            return Ok(bytes.to_vec());
        }
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset).map_err(unreadable)?;
        Ok(bytes)
    }

    fn end_of(&self, offset: u64, length: u64) -> Result<u64, Defect> {
        offset.checked_add(length).filter(|&end| end <= self.size).ok_or(Defect::Cut)
    }

    pub fn parse(self) -> Result<Elf, Defect> {
        let header = *self.header()?;
        if ![elf::ET_EXEC, elf::ET_DYN].contains(&header.e_type.get(LE)) {
            return Err(Defect::NotExecutable);
        }
        let (table_offset, count) = (header.e_phoff.get(LE), usize::from(header.e_phnum.get(LE)));
        if usize::from(header.e_phentsize.get(LE)) != PROGRAM_HEADER_SIZE || count * PROGRAM_HEADER_SIZE > HEADERS_LIMIT
        {
            return Err(Defect::Damaged("its program headers have an impossible size"));
        }
        let table = self.bytes(table_offset, count * PROGRAM_HEADER_SIZE)?;
        let table: &[ProgramHeader64<LE>] = pod::slice_from_all_bytes(&table).map_err(|()| Defect::Cut)?;
        let of_type = |wanted| table.iter().filter(move |entry| entry.p_type.get(LE) == wanted);

        let loads = || of_type(elf::PT_LOAD).filter(|entry| entry.p_memsz.get(LE) | entry.p_filesz.get(LE) != 0);
        let segments = loads().map(|entry| self.segment(entry)).collect::<Result<Vec<_>, _>>()?;
        if segments.is_empty() {
            return Err(Defect::Damaged("it has nothing to load"));
        }
        let holds_table = |segment: &&Segment| table_offset.wrapping_sub(segment.offset) < segment.file_size;
        let alignments = loads().map(|entry| entry.p_align.get(LE)).filter(|alignment| alignment.is_power_of_two());
        Ok(Elf {
            relocatable: header.e_type.get(LE) == elf::ET_DYN,
            entry: header.e_entry.get(LE),
            headers: segments
                .iter()
                .find(holds_table)
                .map_or(0, |found| table_offset - found.offset + found.memory.start),
            header_count: count as u64,
            alignment: alignments.fold(PAGE, u64::max),
            interpreter: of_type(elf::PT_INTERP).next().map(|entry| self.interpreter(entry)).transpose()?,
            executable_stack: of_type(elf::PT_GNU_STACK).any(|entry| protection(entry) & libc::PROT_EXEC != 0),
            segments,
            file: self.file,
        })
    }

    fn segment(&self, entry: &ProgramHeader64<LE>) -> Result<Segment, Defect> {
        let (start, size) = (entry.p_vaddr.get(LE), entry.p_memsz.get(LE));
        let (offset, file_size) = (entry.p_offset.get(LE), entry.p_filesz.get(LE));
        if start.saturating_add(size) > ADDRESS_LIMIT {
            return Err(Defect::Damaged("a segment lies outside the address space"));
        }
        if file_size > size {
            return Err(Defect::Damaged("a segment is larger in the file than in memory"));
        }
        if file_size != 0 {
            self.end_of(offset, file_size)?;
            if start % PAGE != offset % PAGE {
                return Err(Defect::Damaged("a segment's address and offset disagree within a page"));
            }
        }
        Ok(Segment { memory: start..start + size, offset, file_size, protection: protection(entry) })
    }

    fn interpreter(&self, entry: &ProgramHeader64<LE>) -> Result<CString, Defect> {
        let malformed = Defect::Damaged("the name of its loader is malformed");
        let length = entry.p_filesz.get(LE);
        if !(2..=libc::PATH_MAX as u64).contains(&length) {
            return Err(malformed);
        }
        let bytes = self.bytes(entry.p_offset.get(LE), length as usize)?;
        CStr::from_bytes_until_nul(&bytes).map(CStr::to_owned).map_err(|_| malformed)
    }
}

impl Elf {
    /// The pages from the first segment to the last.
    pub fn span(&self) -> Range<u64> {
        let start = self.segments.iter().map(|segment| segment.memory.start).min().unwrap_or(0);
        let end = self.segments.iter().map(|segment| segment.memory.end).max().unwrap_or(0);
        page_down(start)..page_up(end)
    }
}

fn protection(entry: &ProgramHeader64<LE>) -> i32 {
    let pairs = [(elf::PF_R, libc::PROT_READ), (elf::PF_W, libc::PROT_WRITE), (elf::PF_X, libc::PROT_EXEC)];
    pairs.into_iter().filter(|&(flag, _)| entry.p_flags.get(LE) & flag == flag).map(|(_, protection)| protection).sum()
}

fn unreadable(error: std::io::Error) -> Defect {
    Defect::Unreadable(host::errno(error))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const HEADERS: usize = 64 + PROGRAM_HEADER_SIZE;

    /// A program of one segment that holds its headers, after `change`.
    fn parse(change: impl FnOnce(&mut Vec<u8>)) -> Result<Elf, Defect> {
        let header = [0x0001_0102_464c_457f, 0, 0x1_00f3_0002, 0x1_0078, 64, 0, 0x0038_0040_0000_0000, 1];
        let segment = [0x5_0000_0001, 0, 0x1_0000, 0, HEADERS as u64, 0x2000, PAGE];
        let mut bytes = header.into_iter().chain(segment).flat_map(u64::to_le_bytes).collect();
        change(&mut bytes);
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&bytes).unwrap();
        Candidate::new(file)?.parse()
    }

    #[test]
    fn a_program_is_understood() {
        let elf = parse(|_| ()).unwrap();
        assert_eq!((elf.entry, elf.headers, elf.span()), (0x1_0078, 0x1_0040, 0x1_0000..0x1_2000));
        assert_eq!(elf.segments[0].protection, libc::PROT_READ | libc::PROT_EXEC);
    }

    #[test]
    fn each_defect_is_named() {
        assert_eq!(parse(Vec::clear).unwrap_err(), Defect::Empty);
        assert_eq!(parse(|bytes| bytes[1] = 0).unwrap_err(), Defect::NotElf);
        assert_eq!(parse(|bytes| bytes[4] = 1).unwrap_err(), Defect::OtherMachine("32-bit RISC-V"));
        assert_eq!(parse(|bytes| bytes[18] = 62).unwrap_err(), Defect::OtherMachine("x86-64"));
        assert_eq!(parse(|bytes| bytes[16] = 1).unwrap_err(), Defect::NotExecutable);
        for length in 4..HEADERS {
            assert_eq!(parse(|bytes| bytes.truncate(length)).unwrap_err(), Defect::Cut);
        }
    }

    #[test]
    fn whatever_is_accepted_lies_in_the_address_space() {
        for (index, byte) in (0..HEADERS).flat_map(|index| [0, 3, 0x80, 0xff].map(|byte| (index, byte))) {
            if let Ok(elf) = parse(|bytes| bytes[index] = byte) {
                assert!(!elf.span().is_empty() && elf.span().end <= ADDRESS_LIMIT);
            }
        }
    }
}
