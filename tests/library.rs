//! The library's API, as its users see it.

use rvrun::{Engine, Error, Isa, Options, Routine, Stop, assemble, lift};

const A0: usize = 10;

fn routines(source: &str) -> [Routine; 4] {
    let code = assemble(source, 0).unwrap();
    [Engine::Tiered, Engine::Interpreter, Engine::Baseline, Engine::Jit]
        .map(|engine| Routine::new(&code, Options { engine, ..Options::default() }).unwrap())
}

#[test]
fn a_routine_has_a_stack_and_can_be_called_again() {
    let triangle = "
        sum: beqz a0, done; addi sp, sp, -16; sd ra, 0(sp); sd a0, 8(sp); addi a0, a0, -1; call sum
        ld t0, 8(sp); add a0, a0, t0; ld ra, 0(sp); addi sp, sp, 16
        done: ret";
    for mut routine in routines(triangle) {
        for count in [0, 20_000, 3] {
            // SAFETY: the code touches only its stack.
            assert_eq!(unsafe { routine.call(&[count]) }, Stop::Returned);
            assert_eq!(routine.cpu().x[A0], count * (count + 1) / 2);
        }
    }
}

#[test]
fn the_host_serves_a_system_call_and_resumes() {
    for mut routine in routines("li a0, 5; ecall; addi a0, a0, 1; ret") {
        // SAFETY: the code touches no memory.
        assert_eq!(unsafe { routine.resume() }, Stop::SystemCall);
        routine.cpu().x[A0] *= 10;
        // SAFETY: as above.
        assert_eq!((unsafe { routine.resume() }, routine.cpu().x[A0]), (Stop::Returned, 51));
    }
}

#[test]
fn each_stop_says_where_it_happened() {
    for (last, stop) in [
        ("ebreak", Stop::Breakpoint),
        ("", Stop::IllegalInstruction),
        ("lr.w zero, (a0)", Stop::Misaligned(6)),
        ("jr a0", Stop::LeftCode(6)),
    ] {
        for mut routine in routines(&format!("li a0, 6; {last}")) {
            let pc = if stop == Stop::LeftCode(6) { 6 } else { routine.address() + 4 };
            // SAFETY: the only access traps before it is made.
            assert_eq!((unsafe { routine.call(&[]) }, routine.cpu().header.pc), (stop, pc));
        }
    }
}

#[test]
fn code_must_start_with_an_instruction() {
    for (code, address) in [(&[][..], 0), (&[0x13, 0], 0), (&[1, 0], 1)] {
        assert!(matches!(lift(code, address, &Isa::default()), Err(Error::NoInstruction)));
    }
    assert!(matches!(Routine::new(&[], Options::default()), Err(Error::NoInstruction)));
}
