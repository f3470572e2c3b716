//! Accesses that run into a page that is not mapped.

use crate::hart::Hart;
use rvrun_frontend::memory::resume_after_fault;
use rvrun_ir::Trap;

const PAGE: usize = 4096;

extern "C" fn recover(_: i32, _: *mut libc::siginfo_t, context: *mut libc::c_void) {
    // SAFETY: the kernel passes the interrupted context.
    let pc = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_RIP as usize] };
    *pc = resume_after_fault(*pc as usize).unwrap_or_else(|| std::process::abort()) as i64;
}

/// The end of a page of bytes 7 that no page follows.
fn edge() -> u64 {
    // SAFETY: the mapping is new and is never given back, and the handler has the signature that its flag asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (recover as *const () as usize, libc::SA_SIGINFO);
        assert_eq!(libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut()), 0);
        let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let pages = libc::mmap(std::ptr::null_mut(), 2 * PAGE, libc::PROT_NONE, private, -1, 0);
        assert_eq!(libc::mprotect(pages, PAGE, libc::PROT_READ | libc::PROT_WRITE), 0);
        pages.write_bytes(7, PAGE);
        (pages.expose_provenance() + PAGE) as u64
    }
}

/// Runs `code` on eight words, with `a0` that many bytes before the edge, 8 in `a1` and 0b0011 in `v0`.
fn run(room: u64, specializes: bool, code: &str) -> (Result<(), Trap>, Hart) {
    let mut hart = Hart::new("max", &[edge() - room, 8]);
    hart.specializes = specializes;
    hart.cpu.vector_bytes_mut()[0] = 0b0011;
    (hart.run(&format!("vsetivli zero, 8, e32, m2, tu, mu; {code}")), hart)
}

#[test]
fn a_fault_leaves_vstart_at_its_element() {
    for (room, code, element) in [
        (22, "vle32.v v8, (a0)", 5),
        (22, "vse32.v v8, (a0)", 5),
        (22, "vlse32.v v8, (a0), a1", 3),
        (22, "vsseg2e32.v v8, (a0)", 2),
        (22, "vl2re16.v v8, (a0)", 11),
        (4, "vid.v v4; vluxei32.v v8, (a0), v4", 1),
        (3, "vle32ff.v v8, (a0)", 0),
    ] {
        let (outcome, hart) = run(room, false, code);
        assert_eq!((outcome, hart.cpu.vstart, hart.cpu.vl), (Err(Trap::Fault), element, 8), "{code}");
    }
    let loaded = run(22, false, "vle32.v v8, (a0)").1;
    assert_eq!(loaded.cpu.vector_bytes()[16 * 8..][..32], [&[7; 20][..], &[0; 12]].concat());
}

#[test]
fn only_the_first_element_of_a_first_fault_load_traps() {
    for specializes in [false, true] {
        let (outcome, hart) = run(22, specializes, "vle32ff.v v8, (a0); vmv.v.i v12, 1");
        assert_eq!((outcome, hart.cpu.vstart, hart.cpu.vl), (Ok(()), 0, 5));
        assert_eq!(hart.cpu.vector_bytes()[16 * 12..][16..24], [1, 0, 0, 0, 0, 0, 0, 0]);
    }
}

#[test]
fn inactive_elements_never_fault() {
    for code in ["vle32.v v8, (a0), v0.t", "vse32.v v8, (a0), v0.t", "vlse32.v v8, (a0), a1, v0.t"] {
        for specializes in [false, true] {
            assert_eq!(run(12, specializes, code).0, Ok(()), "{code}");
            assert_eq!(run(0, specializes, &format!("vmxor.mm v0, v0, v0; {code}")).0, Ok(()), "{code}");
        }
    }
}
