//! Chains of floating-point ops and of shifts give in optimized code what they give in the evaluator,
//! with each tier of the host's features. They are dense in NaNs, which share a check, and in stand-ins.
//!
//! The set of features belongs to the process, so this test has a process to itself.

#[path = "support/properties.rs"]
#[expect(dead_code, reason = "no pass runs here")]
mod properties;

use properties::Choices;
use proptest::prelude::*;
use rvrun_backend::{Standalone, Thread, Tier};
use rvrun_host::HostFeatures;
use rvrun_ir::eval::{Evaluator, Fault, Machine};
use rvrun_ir::float::Format;
use rvrun_ir::{AttrKind, Builder, Cond, Form, Function, Header, Inst, Op, Rounding, Trap, Type, Value, verify};
use std::mem::offset_of;

const FEATURE_LISTS: [&str; 6] = ["", "-avx512vbmi,-avx512bitalg", "-avx512f", "-avx2", "-f16c", "none"];
const REGISTERS: usize = 12;

#[rustfmt::skip]
const FLOAT_OPS: &[Op] = &[
    Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::Sqrt, Op::Fma, Op::Fma, Op::FNeg, Op::FAbs, Op::Copysign, Op::FMin,
    Op::FMax, Op::Cvt, Op::FSetcond, Op::ToInt, Op::ToInts, Op::FromInt, Op::RdFlags, Op::FExt, Op::FNarrow, Op::ToHalf, Op::FromHalf,
];
#[rustfmt::skip]
const LANE_OPS: &[Op] = &[
    Op::Shl, Op::Shr, Op::Sar, Op::Rotl, Op::Rotr, Op::Shls, Op::Shrs, Op::Sars, Op::Dup, Op::Mul, Op::Smin, Op::Smax,
    Op::Umin, Op::Umax,
];

#[derive(Clone, Debug, PartialEq)]
#[repr(C)]
struct Env {
    header: Header,
    registers: [u128; REGISTERS],
}

struct NoMemory;

impl Machine for NoMemory {
    fn load(&mut self, _: u64, _: u32) -> Result<u128, Fault> {
        Err(Fault)
    }

    fn store(&mut self, _: u64, _: u32, _: u128) -> Result<(), Fault> {
        Err(Fault)
    }

    fn compare_exchange(&mut self, _: u64, _: u32, _: u64, _: u64) -> Result<u64, Fault> {
        Err(Fault)
    }

    fn interrupted(&self) -> bool {
        false
    }
}

/// Lanes of `bits` bits, of which some are at the limits of the range, or NaNs of either kind.
fn numbers(choices: &mut Choices, bits: u32) -> u128 {
    let format = Format::of_bits(bits);
    let (smallest, infinity) = (format.smallest_normal(), format.infinity());
    let number = |lane: u32| {
        let (fraction, sign) = (choices.bits() % smallest, choices.bits() & format.sign_bit());
        // Products of short fractions are often ties.
        let kept = choices.pick(&[u64::MAX, !(smallest / 64 - 1)]);
        let usual = format.power_of_two(choices.below(4) as i32) | fraction & kept;
        let rare = choices.pick(&[
            0,
            1,
            fraction,
            smallest,
            infinity - 1,
            infinity,
            infinity | fraction,
            format.canonical_nan(),
        ]);
        u128::from(sign | if choices.below(6) == 0 { rare } else { usual }) << (lane * bits)
    };
    (0..128 / bits).map(number).sum()
}

fn chain(choices: &mut Choices, ops: &[Op], forms: &[Form], length: usize) -> Function {
    let mut function = Function::default();
    let (b, mut values) = (Builder::new(&mut function, 0), Vec::<Value>::new());
    let register = |choices: &mut Choices| (offset_of!(Env, registers) + 16 * choices.below(REGISTERS)) as u32;
    for _ in 0..length {
        let (op, wanted) = (choices.pick(ops), choices.pick(forms));
        let info = op.info();
        let Some(&form) = info.forms.iter().find(|&&form| form == wanted || form == Form::None) else { continue };
        let mut operand =
            |ty: Type| match values.iter().rev().filter(|&&value| b.type_of(value) == ty).nth(choices.below(3)) {
                Some(&recent) if choices.below(2) == 0 => recent,
                _ if choices.below(6) == 0 => b.constant(ty, u128::MAX / 255 * choices.below(256) as u128),
                _ => b.ld(ty, register(choices)),
            };
        let mut inst = Inst::new(op, form, &info.args.iter().map(|slot| operand(slot.ty(form))).collect::<Vec<_>>());
        inst.attr = choices.below(info.attr.words().len().max(1)) as u8;
        if info.attr == AttrKind::Round && choices.below(if matches!(op, Op::ToInt | Op::FromInt) { 2 } else { 4 }) != 0
        {
            inst.attr = Rounding::Dynamic as u8;
        }
        inst.imm = if matches!(op, Op::ToInt | Op::FromInt) { choices.below(4) as i64 } else { 0 };
        let mut value = b.emit(inst);
        if op == Op::FSetcond && choices.below(2) == 0 {
            value = b.movcond(choices.pick(&[Cond::Eq, Cond::Ne]), value, 0, b.int(5), 7);
        }
        values.push(value);
        if choices.below(2) == 0 {
            b.st(value, register(choices));
        }
    }
    b.exit_tb(Trap::Yield, 0);
    function
}

proptest! {
    #![proptest_config(properties::seeded(4000))]

    #[test]
    fn optimized_code_gives_what_the_evaluator_gives(seed in any::<u64>().no_shrink(), length in 1..24_usize) {
        let choices = &mut Choices(seed);
        let (ops, forms) = choices.pick(&[
            (FLOAT_OPS, &[Form::F32][..]),
            (FLOAT_OPS, &[Form::F64]),
            (FLOAT_OPS, &[Form::VF32]),
            (FLOAT_OPS, &[Form::F16]),
            (FLOAT_OPS, &[Form::VF16]),
            (FLOAT_OPS, &[Form::VF16, Form::VF32]),
            (FLOAT_OPS, &[Form::F32, Form::F64, Form::VF32, Form::VF64]),
            (LANE_OPS, &[Form::V8, Form::V16]),
            (LANE_OPS, &[Form::V32, Form::V64]),
        ]);
        let function = chain(choices, ops, forms, length);
        verify(&function).unwrap();
        let mut env = Env { header: Header::default(), registers: [0; _] };
        env.header.float.mode = choices.below(4) as u8;
        for register in &mut env.registers {
            let bits = choices.pick(forms).lane_bits().max(16);
            *register = numbers(choices, bits);
        }

        // SAFETY: an `Env` is `repr(C)` and starts with a header.
        let mut thread = unsafe { Thread::new(env.clone()) }.unwrap();
        // SAFETY: a chain touches only its `Env`.
        unsafe { Evaluator::default().run(&function, (&raw mut env).cast(), &mut NoMemory) };
        let list = choices.pick(&FEATURE_LISTS);
        HostFeatures::ALL.changed(list).unwrap().allow_only();
        // SAFETY: a chain touches only its `Env`.
        unsafe { Standalone::new(&function, Tier::Optimized).unwrap().run(&mut thread) };
        prop_assert_eq!(&*thread.env(), &env, "with {:?}:\n{}", list, function);
    }
}
