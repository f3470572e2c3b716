use crate::hart::Hart;
use rvrun_ir::Trap;

#[test]
fn reserved_instructions_and_accesses_trap() {
    for (source, trap) in [
        (".half 0", Trap::Illegal),
        (".word 0x0004200f", Trap::Illegal), // cbo.inval (s0)
        ("aes64ks1i a0, a0, 11", Trap::Illegal),
        ("csrw cycle, a0", Trap::Illegal),
        ("csrr a0, seed", Trap::Illegal),
        ("csrr a0, 0x300", Trap::Illegal),
        ("csrwi frm, 5; fadd.d fa0, fa0, fa0", Trap::Illegal),
        ("addi a0, s0, 8; amocas.q a2, a4, (a0)", Trap::Misaligned),
        ("addi a0, s0, 1; amoor.h a2, a4, (a0)", Trap::Misaligned),
    ] {
        assert_eq!(Hart::new("max", &[]).run(source), Err(trap), "{source}");
    }
}

#[test]
fn an_instruction_needs_one_of_its_extensions() {
    let runs = |cpu, source| Hart::new(cpu, &[]).run(source).is_ok();
    assert!(runs("rv64i,zbb=on", "rev8 a0, a0") && runs("rv64i,zbkb=on", "rev8 a0, a0"));
    assert!(!runs("rv64i", "rev8 a0, a0") && !runs("rv64i,zbkb=on", "clz a0, a0"));
    assert!(!runs("max,zbb=off", "c.sext.b a0") && !runs("max,zimop=off", "mop.r.0 a0, a0"));
    assert!(runs("rv64i", "pause; ntl.all; prefetch.w 64(zero)") && !runs("rv64i", "c.ntl.all"));
}

#[test]
fn may_be_operations_write_zero_unless_compressed() {
    assert_eq!(Hart::new("max", &[7]).result("mop.r.21 a0, a0"), 0);
    assert_eq!(Hart::new("max", &[7]).result("mop.rr.7 a0, a0, a0"), 0);
    assert_eq!(Hart::new("max", &[7, 8]).result("c.mop.11; wrs.nto; wrs.sto; mv a0, a1"), 8);
}

#[test]
fn cbo_zero_clears_the_block_around_its_address() {
    let mut hart = Hart::new("max", &[]);
    hart.data.0.fill(1);
    hart.result("addi a0, s0, 100; cbo.zero (a0); cbo.flush (s0)");
    assert!(hart.data.0.iter().enumerate().all(|(index, &byte)| (byte == 0) == (64..128).contains(&index)));
}

#[test]
fn counters_and_entropy_can_be_read() {
    let result = |source| Hart::new("max", &[7]).result(source);
    assert_eq!(result("csrr a1, time; csrr a0, time; sltu a0, a0, a1"), 0);
    assert_ne!(result("csrr a0, cycle"), 0);
    assert_eq!(result("csrr a0, hpmcounter31"), 0);
    assert_eq!(result("csrrw a0, seed, zero") >> 16, 0x8000);
}

#[test]
fn every_kind_of_access_ignores_the_tag_under_pointer_masking() {
    for (tag_bits, tag) in [(7, 0x55 << 57), (16, 0xabcd << 48)] {
        let mut hart = Hart::new("max", &[0, tag, 5]);
        hart.cpu.masking.tag_bits = tag_bits;
        let scalar = "or s1, s0, a1; cbo.zero (s1); fsd fa2, 0(s1); amoadd.d zero, a2, (s1); lr.d a0, (s1)";
        let indexed = "vsetivli zero, 1, e64, m1, ta, ma; vmv.s.x v1, s1; vluxei64.v v2, (zero), v1";
        assert_eq!(
            hart.result(&format!("{scalar}; {indexed}; vadd.vx v2, v2, a0; vse64.v v2, (s1); ld a0, 0(s1)")),
            20
        );
    }
}
