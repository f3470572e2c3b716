//! The only way in which Rust touches guest memory.
//!
//! Guest addresses are host addresses, so an access is one host instruction. Each such instruction
//! is listed in a table with a place to resume, and the fault handler calls [`resume_after_fault`]
//! to turn the fault into an `Err`. The guest may hand over any address: as under the kernel's own
//! emulation of an access, that is the guest's business, and rvrun is no sandbox.

use std::arch::asm;
use std::arch::x86_64::__m128i;

pub use rvrun_ir::eval::Fault;

/// An entry of the table. Each field is a distance from its own address.
#[repr(C)]
struct Recovery {
    access: i32,
    resume: i32,
}

unsafe extern "C" {
    // The linker defines these around the section of that name.
    static __start_rvrun_recoveries: Recovery;
    static __stop_rvrun_recoveries: Recovery;
}

/// If `host_pc` is one of the accesses of this module, where to go on so that it returns a fault.
pub fn resume_after_fault(host_pc: usize) -> Option<usize> {
    let (start, stop) = (&raw const __start_rvrun_recoveries, &raw const __stop_rvrun_recoveries);
    // SAFETY: the section holds nothing but entries, and never changes.
    let table = unsafe { std::slice::from_raw_parts(start, (stop.addr() - start.addr()) / size_of::<Recovery>()) };
    let target = |field: &i32| std::ptr::from_ref(field).addr().wrapping_add_signed(*field as isize);
    table.iter().find(|entry| target(&entry.access) == host_pc).map(|entry| target(&entry.resume))
}

/// Lists the access at the label 2, to resume at the label 3.
macro_rules! recovery {
    () => {
        ".pushsection rvrun_recoveries, \"aR\"; .balign 4; .long 2b - ., 3b - .; .popsection"
    };
}

/// Runs one instruction that may fault, and says whether it completed.
macro_rules! recoverable {
    ($instruction:expr, $($operands:tt)*) => {{
        let completed: u32;
        // SAFETY: the instruction touches guest memory, which no Rust reference points into, and its
        // own operands. If it faults, the handler resumes after it with all registers as they were.
        unsafe {
            asm!(
                "xor {completed:e}, {completed:e}",
                concat!("2: ", $instruction),
                "inc {completed:e}",
                "3:",
                recovery!(),
                completed = out(reg) completed,
                $($operands)*,
                options(nostack),
            );
        }
        if completed != 0 { Ok(()) } else { Err(Fault) }
    }};
}

/// An integer that one instruction loads or stores.
pub trait Word: Copy {
    fn load(address: u64) -> Result<Self, Fault>;
    fn store(address: u64, value: Self) -> Result<(), Fault>;
    fn compare_exchange(address: u64, expected: Self, new: Self) -> Result<Self, Fault>;
}

macro_rules! words {
    ($($ty:ty: $load:literal, $register:literal;)*) => {$(
        impl Word for $ty {
            #[inline(always)]
            fn load(address: u64) -> Result<$ty, Fault> {
                let value: u64;
                recoverable!($load, address = in(reg) address, value = lateout(reg) value).map(|()| value as $ty)
            }

            #[inline(always)]
            fn store(address: u64, value: $ty) -> Result<(), Fault> {
                let value = u64::from(value);
                recoverable!(concat!("mov [{address}], ", $register), address = in(reg) address, value = in(reg) value)
            }

            #[inline(always)]
            fn compare_exchange(address: u64, expected: $ty, new: $ty) -> Result<$ty, Fault> {
                let mut seen = u64::from(expected);
                recoverable!(
                    concat!("lock cmpxchg [{address}], ", $register),
                    address = in(reg) address, value = in(reg) u64::from(new), inout("rax") seen
                )
                .map(|()| seen as $ty)
            }
        }
    )*};
}

words! {
    u8: "movzx {value:e}, byte ptr [{address}]", "{value:l}";
    u16: "movzx {value:e}, word ptr [{address}]", "{value:x}";
    u32: "mov {value:e}, [{address}]", "{value:e}";
    u64: "mov {value}, [{address}]", "{value}";
}

#[inline(always)]
pub fn load<T: Word>(address: u64) -> Result<T, Fault> {
    T::load(address)
}

#[inline(always)]
pub fn store<T: Word>(address: u64, value: T) -> Result<(), Fault> {
    T::store(address, value)
}

/// Atomically stores `new` if memory holds `expected`, and returns what it held.
#[inline(always)]
pub fn compare_exchange<T: Word>(address: u64, expected: T, new: T) -> Result<T, Fault> {
    T::compare_exchange(address, expected, new)
}

/// `compare_exchange` on two doublewords, at an address that is a multiple of 16.
pub fn compare_exchange_pair(address: u64, expected: [u64; 2], new: [u64; 2]) -> Result<[u64; 2], Fault> {
    let [mut low, mut high] = expected;
    let mut completed = 0_u32;
    // SAFETY: as for the other accesses. Rust does not lend `rbx`, so it is put back on both ways out.
    unsafe {
        asm!(
            "xchg rbx, rsi",
            "2: lock cmpxchg16b [rdi]",
            "inc r8d",
            "3: mov rbx, rsi",
            recovery!(),
            in("rdi") address, inout("rsi") new[0] => _, in("rcx") new[1],
            inout("rax") low, inout("rdx") high, inout("r8") completed,
            options(nostack),
        );
    }
    if completed != 0 { Ok([low, high]) } else { Err(Fault) }
}

#[inline(always)]
pub(crate) fn load_chunk(address: u64) -> Result<__m128i, Fault> {
    let chunk;
    recoverable!("movdqu {chunk}, [{address}]", chunk = lateout(xmm_reg) chunk, address = in(reg) address)
        .map(|()| chunk)
}

#[inline(always)]
pub(crate) fn store_chunk(address: u64, chunk: __m128i) -> Result<(), Fault> {
    recoverable!("movdqu [{address}], {chunk}", address = in(reg) address, chunk = in(xmm_reg) chunk)
}

/// Fills `bytes` from guest memory. After a fault, some of them may have been filled.
#[inline]
pub fn read(address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
    copy(bytes.as_mut_ptr().expose_provenance() as u64, address, bytes.len())
}

/// Writes `bytes` to guest memory. After a fault, those before it may have been written.
#[inline]
pub fn write(address: u64, bytes: &[u8]) -> Result<(), Fault> {
    copy(address, bytes.as_ptr().expose_provenance() as u64, bytes.len())
}

#[inline]
fn copy(to: u64, from: u64, length: usize) -> Result<(), Fault> {
    recoverable!("rep movsb", inout("rdi") to => _, inout("rsi") from => _, inout("rcx") length => _)
}
