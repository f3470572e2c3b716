//! The guest that runs cases. For each it loads the registers from the case's block, runs the code,
//! and stores them back. An instruction that traps is noted and skipped. At the end, all blocks go
//! to a file.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rvrun_frontend::table::{assemble, length_of};

use super::generate::Case;
use super::state::{CSR, CSRS, ENTRY, F, Layout, TRAPS, V, X};
use crate::guest::{PAGE, write_executable};
use crate::job;

const DRIVER: u64 = 0x10_0000;
const GLOBALS: u64 = 0x1000_0000;
const SIGNAL_STACK: usize = 16 * PAGE;
const BLOCKS: u64 = GLOBALS + (PAGE + SIGNAL_STACK) as u64;

pub struct Program<'a> {
    folder: &'a Path,
    block_size: usize,
    cases: usize,
}

impl<'a> Program<'a> {
    pub fn write(folder: &'a Path, layout: Layout, cases: &[Case]) -> Result<Self> {
        let source = driver(layout, cases.len());
        let mut code = assemble(&source, DRIVER)?;
        let leave = assemble(&format!("li t6, {}; jr t6", DRIVER + 4), 0)?;
        let mut data = vec![0; (BLOCKS - GLOBALS) as usize];
        for case in cases {
            let start = data.len();
            data.extend(&case.block);
            data[start + ENTRY..][..8].copy_from_slice(&(DRIVER + code.len() as u64).to_le_bytes());
            for &bits in &case.code {
                code.extend(&bits.to_le_bytes()[..length_of(bits) as usize]);
            }
            code.extend(&leave);
        }
        write_executable(&folder.join("guest"), (DRIVER, &code), (GLOBALS, &data))?;
        Ok(Self { folder, block_size: layout.size(), cases: cases.len() })
    }

    /// Each case's block after the run.
    pub fn run(&self, mut emulator: Command) -> Result<Vec<Vec<u8>>> {
        job::run(emulator.arg("./guest").current_dir(self.folder), 600)?.success()?;
        let blocks = fs::read(self.folder.join("blocks"))?;
        fs::remove_file(self.folder.join("blocks"))?;
        ensure!(blocks.len() == self.cases * self.block_size, "the guest wrote only {} bytes", blocks.len());
        Ok(blocks.chunks(self.block_size).map(<[u8]>::to_vec).collect())
    }
}

/// `t6` points to the case's block throughout, and the first global does too.
fn driver(layout: Layout, cases: usize) -> String {
    let each = |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<Vec<_>>().join("\n");
    let scalars = |op: &str| each(30, &|n| format!("{op} x{}, {}(t6)", n + 1, X + 8 * (n + 1)));
    let floats = |op: &str| each(32, &|n| format!("{op} f{n}, {}(t6)", F + 8 * n));
    let vectors =
        |op: &str| each(4, &|n| format!("li t0, {}; add t0, t0, t6; {op} v{}, (t0)", V + 8 * n * layout.vlenb, 8 * n));
    let csr = |index: usize| CSR + 8 * index;
    let store_csrs = each(CSRS.len(), &|n| format!("csrr t0, {}; sd t0, {}(t6)", CSRS[n], csr(n)));
    let catch = each(2, &|n| {
        let signal = [libc::SIGILL, libc::SIGTRAP][n];
        format!("li a0, {signal}; la a1, action; li a2, 0; li a3, 8; li a7, 134; ecall")
    });
    let (size, total) = (layout.size(), cases * layout.size());
    format!(
        r#"
            j start
            li t6, {GLOBALS}; ld t6, 0(t6)     # each case ends with a jump to here
            {store_scalars}
            {store_floats}
            {store_csrs}
            csrwi vstart, 0
            {store_vectors}
            li t0, {size}; add t6, t6, t0
            li t0, {end}; beq t6, t0, finish
        case:
            li t0, {GLOBALS}; sd t6, 0(t0)
            vsetivli zero, 0, e8, m1, tu, mu
            {load_vectors}
            ld t0, {vl}(t6); ld t1, {vtype}(t6); vsetvl zero, t0, t1
            ld t0, {fcsr}(t6); csrw fcsr, t0
            ld t0, {vcsr}(t6); csrw vcsr, t0
            {load_floats}
            {load_scalars}
            ld t5, {ENTRY}(t6); jr t5
        start:
            la a0, stack; li a1, 0; li a7, 132; ecall     # sigaltstack
            {catch}
            li t6, {BLOCKS}; j case
        finish:
            li a0, -100; la a1, name; li a2, 0x41; li a3, 0x180; li a7, 56; ecall     # openat
            li a1, {BLOCKS}; li a2, {total}; li a7, 64; ecall     # write
            li a0, 0; li a7, 94; ecall
        skip:
            ld t0, 176(a2)     # the pc in the signal's context
            li t6, {GLOBALS}; ld t6, 0(t6)
            ld t1, {TRAPS}(t6); addi t1, t1, 8; sd t1, {TRAPS}(t6)
            add t1, t1, t6; sd t0, {TRAPS}(t1)
            lhu t1, 0(t0); not t1, t1; andi t1, t1, 3; seqz t1, t1
            addi t0, t0, 2; sh1add t0, t1, t0; sd t0, 176(a2)
            ret
            .balign 8
        action: .dword skip, {flags}, 0
        stack: .dword {stack}, 0, {SIGNAL_STACK}
        name: .ascii "blocks\0\0"
        "#,
        store_scalars = scalars("sd"),
        store_floats = floats("fsd"),
        store_vectors = vectors("vs8r.v"),
        load_scalars = scalars("ld"),
        load_floats = floats("fld"),
        load_vectors = vectors("vl8re8.v"),
        vl = csr(0),
        vtype = csr(1),
        fcsr = csr(2),
        vcsr = csr(3),
        end = BLOCKS + total as u64,
        flags = libc::SA_SIGINFO | libc::SA_ONSTACK,
        stack = GLOBALS + PAGE as u64,
    )
}
