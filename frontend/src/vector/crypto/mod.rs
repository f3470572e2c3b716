//! Vector cryptography. All but Zvbc works on groups of four or eight elements.

mod ciphers;
mod hashes;

use super::helper::{Run, each};
use super::inline::{Expanded, Site, crypto as inline};
use super::lift::arithmetic;
use super::shape::{Part, SAME, Shape};
use crate::Features;
use crate::cpu::offsets;
use crate::crypto::{Block, aes, clmul};
use crate::lift::{Illegal, Lifted, Lifter};
use crate::table::{Insn, Row};
use ciphers::{aes_128_key, aes_256_key, sm4_key, sm4_rounds};
use hashes::{ghash_product, sha2_rounds, sha2_schedule, sha256_rounds, sha256_schedule, sm3_rounds, sm3_schedule};
use rvrun_ir::{Cond, Header, HelperFn, Trap, Type};

#[rustfmt::skip]
pub static CARRY_LESS_ROWS: &[&[Row]] = families! {
    "vclmul"  "001100" M [vv vx] ZVBC, Shape { sews: 8, ..SAME }, each(|l| clmul(l.a, l.b));
    "vclmulh" "001101" M [vv vx] ZVBC, Shape { sews: 8, ..SAME }, each(|l| clmul(l.a, l.b) >> 64);
};

/// `vd` from itself, `vs2` and `vs1`.
const THREE: Shape = Shape { sews: 4, group: 4, ..SAME }.updating();
/// `vd` from itself and `vs2`.
const TWO: Shape = THREE.unary();
/// The first group of `vs2` is the key for every group of `vd`.
const KEYED: Shape = Shape { vs2: Part::Whole(1), ..TWO }.apart();
const SHA2: Shape = Shape { sews: 4 + 8, ..THREE }.apart();
const SM3_ROUNDS: Shape = Shape { group: 8, ..TWO }.apart();
const SM3_SCHEDULE: Shape = Shape { group: 8, ..THREE };

/// A line has the syntax, `funct6`, the bits of `vs1`, the extension, the shape, and what is done to one
/// group. With two operations, the second is for 64-bit elements. After `=>` comes an inline expansion.
macro_rules! grouped {
    ($($syntax:literal $funct6:literal $vs1:literal $feature:ident, $shape:ident, |$g:ident $(: $ty:ty)?| $operation:expr $(, |$h:ident| $wide:expr)? $(=> $expansion:path)?;)*) => {
        &[$({
            unsafe extern "C" fn code(env: *mut Header, bits: u64, _: u64, _: u64, _: u64) -> u64 {
                // SAFETY: translated code passes the `Cpu` of its thread.
                let run = &mut unsafe { Run::new(env, bits, 0, &$shape) };
                $(if run.vtype.sew() == 8 {
                    return by_group(run, &$shape, #[inline(always)] |$h| $wide);
                })?
                by_group(run, &$shape, #[inline(always)] |$g $(: $ty)?| $operation)
            }
            fn expand(_site: &Site) -> Expanded {
                None$(.or_else(|| $expansion(_site)))?
            }
            insn!($syntax, concat!($funct6, " 1 ..... ", $vs1, " 010 ..... 1110111"), V | $feature, |b, i| lift(b, i, $shape, code, expand))
        },)*]
    };
}

#[rustfmt::skip]
pub static ROWS: &[Row] = grouped! {
    "vaesdm.vv vd, vs2"         "101000" "00000" ZVKNED, TWO,   |g| aes::decrypt(g.d, g.a) => inline::decrypt;
    "vaesdm.vs vd, vs2"         "101001" "00000" ZVKNED, KEYED, |g| aes::decrypt(g.d, g.a) => inline::decrypt;
    "vaesdf.vv vd, vs2"         "101000" "00001" ZVKNED, TWO,   |g| aes::decrypt_last(g.d, g.a) => inline::decrypt_last;
    "vaesdf.vs vd, vs2"         "101001" "00001" ZVKNED, KEYED, |g| aes::decrypt_last(g.d, g.a) => inline::decrypt_last;
    "vaesem.vv vd, vs2"         "101000" "00010" ZVKNED, TWO,   |g| aes::encrypt(g.d, g.a) => inline::encrypt;
    "vaesem.vs vd, vs2"         "101001" "00010" ZVKNED, KEYED, |g| aes::encrypt(g.d, g.a) => inline::encrypt;
    "vaesef.vv vd, vs2"         "101000" "00011" ZVKNED, TWO,   |g| aes::encrypt_last(g.d, g.a) => inline::encrypt_last;
    "vaesef.vs vd, vs2"         "101001" "00011" ZVKNED, KEYED, |g| aes::encrypt_last(g.d, g.a) => inline::encrypt_last;
    "vaesz.vs vd, vs2"          "101001" "00111" ZVKNED, KEYED, |g| Block::xor(g.d, g.a) => inline::add_key;
    "vaeskf1.vi vd, vs2, uimm5" "100010" "....." ZVKNED, TWO,   |g| aes_128_key(g) => inline::aes_128_key;
    "vaeskf2.vi vd, vs2, uimm5" "101010" "....." ZVKNED, TWO,   |g| aes_256_key(g) => inline::aes_256_key;

    "vghsh.vv vd, vs2, vs1"     "101100" "....." ZVKG,   THREE, |g: Groups<u128>| ghash_product(g.d ^ g.b, g.a);
    "vgmul.vv vd, vs2"          "101000" "10001" ZVKG,   TWO,   |g| ghash_product(g.d, g.a);

    "vsha2ms.vv vd, vs2, vs1"   "101101" "....." ZVKNHA, SHA2,  |g| sha256_schedule(g), |g| sha2_schedule::<u64>(g) => inline::sha2_schedule;
    "vsha2ch.vv vd, vs2, vs1"   "101110" "....." ZVKNHA, SHA2,  |g| sha256_rounds::<2>(g), |g| sha2_rounds::<u64, 2>(g);
    "vsha2cl.vv vd, vs2, vs1"   "101111" "....." ZVKNHA, SHA2,  |g| sha256_rounds::<0>(g), |g| sha2_rounds::<u64, 0>(g);

    "vsm4k.vi vd, vs2, uimm5"   "100001" "....." ZVKSED, TWO,   |g| sm4_key(g);
    "vsm4r.vv vd, vs2"          "101000" "10000" ZVKSED, TWO,   |g| sm4_rounds(g);
    "vsm4r.vs vd, vs2"          "101001" "10000" ZVKSED, KEYED, |g| sm4_rounds(g);

    "vsm3me.vv vd, vs2, vs1"    "100000" "....." ZVKSH,  SM3_SCHEDULE, |g| sm3_schedule(g);
    "vsm3c.vi vd, vs2, uimm5"   "101011" "....." ZVKSH,  SM3_ROUNDS,   |g| sm3_rounds(g);
};

fn lift(b: &Lifter, i: &Insn, mut shape: Shape, code: HelperFn, expansion: fn(&Site) -> Expanded) -> Lifted {
    // `vsm3me` may overwrite `vs1` but not `vs2`, which a shape cannot say.
    if shape.group == SM3_SCHEDULE.group && i.rd == i.rs2 {
        return Err(Illegal);
    }
    if !b.target.isa.features.contains(Features::ZVKNHB) {
        shape.sews = 4;
    }
    let bounds = b.or(b.ld(Type::I64, offsets::VL), b.ld(Type::I64, offsets::VSTART));
    b.unlikely(Cond::Ne, b.and(bounds, i64::from(shape.group - 1)), 0, || b.trap(Trap::Illegal));
    arithmetic(b, i, &shape, code, expansion)
}

/// One element group, as a number or as its elements.
///
/// # Safety
/// Any bits must be a value of the type.
unsafe trait Group: Copy {}

// SAFETY: it is an integer.
unsafe impl Group for u128 {}
// SAFETY: it is a vector of integers.
unsafe impl Group for Block {}
// SAFETY: they are integers.
unsafe impl<const N: usize> Group for [u32; N] {}
// SAFETY: they are integers.
unsafe impl Group for [u64; 4] {}

/// The operands of one group, named as in a `Lane`.
struct Groups<T> {
    /// From `vs2`.
    a: T,
    /// From `vs1`.
    b: T,
    /// The old destination.
    d: T,
    /// The immediate.
    round: u32,
}

#[inline(always)]
fn by_group<T: Group>(run: &mut Run, shape: &Shape, operation: impl Fn(Groups<T>) -> T) -> u64 {
    let sew = size_of::<T>() / usize::from(shape.group);
    let mut offset = run.start * sew;
    while offset < run.vl * sew {
        let file = &mut run.cpu.v;
        // SAFETY: a window is longer than a group, and any bits make one.
        let read = |offset| unsafe { file.window(offset).as_ptr().cast::<T>().read_unaligned() };
        let a = read(if shape.vs2 == KEYED.vs2 { run.vs2 } else { run.vs2 + offset });
        let result =
            operation(Groups { a, b: read(run.vs1 + offset), d: read(run.vd + offset), round: run.bits >> 15 & 31 });
        // SAFETY: a window is longer than a group.
        unsafe { file.window_mut(run.vd + offset).as_mut_ptr().cast::<T>().write_unaligned(result) };
        offset += size_of::<T>();
    }
    run.finish(sew);
    0
}
