//! The names of the functions in the files that the guest maps.

use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol, SymbolKind};
use rangemap::RangeMap;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};

#[derive(Clone, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub start: u64,
}

#[derive(Default)]
pub struct Symbols(RangeMap<u64, Symbol>);

impl Symbols {
    pub fn find(&self, address: u64) -> Option<&Symbol> {
        self.0.get(&address)
    }

    /// An address as `name` or `name+0x10`.
    pub fn place(&self, address: u64) -> Option<String> {
        let Symbol { name, start } = self.find(address)?;
        Some(if *start == address { name.clone() } else { format!("{name}+{:#x}", address - start) })
    }

    /// Learns the symbols of `file`, which `range` maps from `offset` on. A file that is not ELF has none.
    pub fn add_file(&mut self, range: Range<u64>, file: BorrowedFd, offset: u64) {
        self.0.remove(range.clone());
        // SAFETY: the mapping is only read, and briefly. The guest is about to run these same bytes.
        let Ok(bytes) = (unsafe { Mmap::map(file.as_raw_fd()) }) else { return };
        let Ok(elf) = ElfFile64::<LittleEndian>::parse(&*bytes) else { return };
        let mapped_address = |address: u64| {
            let segment = elf.segments().find(|segment| address.wrapping_sub(segment.address()) < segment.size())?;
            let in_file = segment.file_range().0.wrapping_add(address.wrapping_sub(segment.address()));
            Some(in_file.wrapping_sub(offset).wrapping_add(range.start)).filter(|mapped| range.contains(mapped))
        };
        // Labels in assembly often have no type or size, and reach to the next symbol. `$` marks are no names.
        let named = elf.dynamic_symbols().chain(elf.symbols()).filter_map(|symbol| {
            let name = symbol.name().ok().filter(|name| !name.is_empty() && !name.starts_with(['$', '.']))?;
            let is_code = matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Label | SymbolKind::Unknown);
            Some((mapped_address(symbol.address()).filter(|_| is_code && !symbol.is_undefined())?, symbol.size(), name))
        });
        let mut named: Vec<_> = named.collect();
        named.sort_by_key(|&(start, size, _)| (size != 0, start));
        for (start, size, name) in named {
            let end = if size == 0 { range.end } else { start.saturating_add(size).min(range.end) };
            self.0.insert(start..end, Symbol { name: name.into(), start });
        }
    }
}

/// The address that an ELF file has for the byte at `offset`.
pub fn address_in_file(elf: &ElfFile64<LittleEndian>, offset: u64) -> Option<u64> {
    elf.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        offset.checked_sub(start).filter(|&within| within < size).map(|within| segment.address().wrapping_add(within))
    })
}
