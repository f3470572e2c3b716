//! The results of the ops that touch no memory. A value is its bits, with zeros above its type's.

use super::aes;
use crate::float::{Format, Unit, flags};
use crate::{Cond, Effects, FloatState, Inst, IntKind, Op, Type};

/// The result of `inst` on the values of its operands. `inst.op.is_computed()` must hold, and no value be wide.
#[inline]
pub fn compute(inst: &Inst, [a, b, c, d]: [u128; 4], float: &mut FloatState) -> u128 {
    // Translated code comes here for scalars. A copy of all operands would wait for the stores that made them.
    match (inst.op.has(Effects::FLOAT), inst.form.ty()) {
        (true, Type::Vec) => float_lanes(inst, &[a, b, c, d], float),
        (true, _) => floating(inst, a as u64, b as u64, c as u64, float).into(),
        (false, _) => pure(inst, &[a, b, c, d]),
    }
}

fn pure(inst: &Inst, args: &[u128; 4]) -> u128 {
    let bits = inst.form.lane_bits();
    let [a, b, c, d] = *args;
    let lane_shift = inst.imm as u32 & 15;
    match inst.op {
        Op::Mov | Op::Bitcast | Op::Extu => a,
        Op::Ext => u128::from(a as i32 as u64),
        Op::Extrl => u128::from(a as u32),
        Op::Movcond => [d, c][usize::from(holds(inst.cond(), a as u64, b as u64, 64))],
        Op::Bitsel => a & b | !a & c,
        Op::Dup => by_lane(inst, args, |_| a as u64),
        Op::GetLane => a >> (lane_shift * bits) & ones(bits),
        Op::SetLane => a & !(ones(bits) << (lane_shift * bits)) | (b & ones(bits)) << (lane_shift * bits),
        Op::Shls => by_lane(inst, args, |[x, ..]| integer(Op::Shl, x, b as u64, bits)),
        Op::Shrs => by_lane(inst, args, |[x, ..]| integer(Op::Shr, x, b as u64, bits)),
        Op::Sars => by_lane(inst, args, |[x, ..]| integer(Op::Sar, x, b as u64, bits)),
        Op::Cmp => by_lane(inst, args, |[x, y, _]| u64::from(holds(inst.cond(), x, y, bits)).wrapping_neg()),
        Op::Shuffle => {
            let bytes = [a.to_le_bytes(), b.to_le_bytes()];
            u128::from_le_bytes(
                c.to_le_bytes().map(|place| *bytes.as_flattened().get(usize::from(place)).unwrap_or(&0)),
            )
        }
        Op::SignBits => (0..128 / bits).map(|index| u128::from(lane(a, index, bits) >> (bits - 1)) << index).sum(),
        Op::ExtLowS | Op::ExtLowU | Op::ExtHighS | Op::ExtHighU => extend(inst.op, a, bits),
        Op::Pack | Op::PackS | Op::PackU => pack(inst.op, a, bits) | pack(inst.op, b, bits) << 64,
        Op::AesEnc => aes::mix(aes::forward(a)) ^ b,
        Op::AesEncLast => aes::forward(a) ^ b,
        Op::AesDecLast => aes::backward(a) ^ b,
        Op::AesImc => aes::unmix(a),
        Op::Setcond => holds(inst.cond(), a as u64, b as u64, 64).into(),
        Op::Extract => a >> inst.field().0 & ones(inst.field().1),
        Op::Sextract => u128::from(signed((a >> inst.field().0) as u64, inst.field().1) as u64),
        Op::FTest => floating(inst, a as u64, b as u64, 0, &mut FloatState::default()).into(),
        op => by_lane(inst, args, |[x, y, _]| integer(op, x, y, bits)),
    }
}

/// Whether a comparison of two integers of `bits` bits holds.
pub fn holds(cond: Cond, a: u64, b: u64, bits: u32) -> bool {
    match cond {
        Cond::Eq => a == b,
        Cond::Lt => signed(a, bits) < signed(b, bits),
        Cond::Le => signed(a, bits) <= signed(b, bits),
        Cond::Ltu => a < b,
        Cond::Leu => a <= b,
        Cond::Ne | Cond::Ge | Cond::Gt | Cond::Geu | Cond::Gtu => !holds(cond.inverse(), a, b, bits),
    }
}

fn ones(bits: u32) -> u128 {
    (1 << bits) - 1
}

pub(super) fn signed(value: u64, bits: u32) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

/// Applies `lane` to the operands' lanes, and cuts each result to the lane's width.
#[inline]
fn by_lane(inst: &Inst, args: &[u128; 4], mut lane: impl FnMut([u64; 3]) -> u64) -> u128 {
    let bits = inst.form.lane_bits();
    let mask = u64::MAX >> (64 - bits);
    let mut result = 0;
    for index in 0..inst.form.lane_count() {
        let operand = |arg: usize| (args[arg] >> (index * bits)) as u64 & mask;
        result |= u128::from(lane([operand(0), operand(1), operand(2)]) & mask) << (index * bits);
    }
    result
}

pub(super) fn lane(vector: u128, index: u32, bits: u32) -> u64 {
    (vector >> (index * bits) & ones(bits)) as u64
}

/// The vector whose first `count` lanes of `bits` bits are as `lane` gives them.
fn from_lanes(count: u32, bits: u32, mut lane: impl FnMut(u32) -> u64) -> u128 {
    (0..count).map(|index| (u128::from(lane(index)) & ones(bits)) << (index * bits)).sum()
}

fn extend(op: Op, a: u128, bits: u32) -> u128 {
    let half = if matches!(op, Op::ExtHighS | Op::ExtHighU) { a >> 64 } else { a };
    from_lanes(128 / bits, bits, |index| match lane(half, index, bits / 2) {
        narrow if matches!(op, Op::ExtLowS | Op::ExtHighS) => signed(narrow, bits / 2) as u64,
        narrow => narrow,
    })
}

/// Narrows signed lanes to `bits` bits, which fills half a vector.
fn pack(op: Op, a: u128, bits: u32) -> u128 {
    from_lanes(64 / bits, bits, |index| match signed(lane(a, index, 2 * bits), 2 * bits) {
        wide if op == Op::Pack => wide as u64,
        wide => saturate(wide, bits, op == Op::PackS),
    })
}

fn saturate(value: i64, bits: u32, is_signed: bool) -> u64 {
    let least = if is_signed { -1 << (bits - 1) } else { 0 };
    value.clamp(least, least + ones(bits) as i64) as u64
}

fn integer(op: Op, a: u64, b: u64, bits: u32) -> u64 {
    let (signed_a, signed_b) = (signed(a, bits), signed(b, bits));
    let count = b as u32 & (bits - 1);
    let sign = 1 << (bits - 1);
    match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Neg => a.wrapping_neg(),
        Op::Mul => a.wrapping_mul(b),
        Op::Mulsh => ((i128::from(signed_a) * i128::from(signed_b)) >> bits) as u64,
        Op::Muluh => ((u128::from(a) * u128::from(b)) >> bits) as u64,
        Op::SsAdd => saturate(signed_a + signed_b, bits, true),
        Op::SsSub => saturate(signed_a - signed_b, bits, true),
        Op::UsAdd => saturate((a + b) as i64, bits, false),
        Op::UsSub => a.saturating_sub(b),
        Op::Avg => (a + b).div_ceil(2),
        Op::MulRound => ((signed_a * signed_b + (1 << (bits - 2))) >> (bits - 1)) as u64,
        // Division never traps: by zero it gives all ones and leaves the dividend, and overflow wraps.
        Op::Div | Op::Divu if b == 0 => u64::MAX,
        Op::Rem | Op::Remu if b == 0 => a,
        Op::Div => signed_a.wrapping_div(signed_b) as u64,
        Op::Divu => a / b,
        Op::Rem => signed_a.wrapping_rem(signed_b) as u64,
        Op::Remu => a % b,
        Op::Smin => signed_a.min(signed_b) as u64,
        Op::Smax => signed_a.max(signed_b) as u64,
        Op::Umin => a.min(b),
        Op::Umax => a.max(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Andc => a & !b,
        Op::Shl => a << count,
        Op::Shr => a >> count,
        Op::Sar => (signed_a >> count) as u64,
        Op::Rotl => a << count | a.unbounded_shr(bits - count),
        Op::Rotr => a >> count | a.unbounded_shl(bits - count),
        Op::Clz => (a.leading_zeros() - (64 - bits)).into(),
        Op::Ctz => a.trailing_zeros().min(bits).into(),
        Op::Ctpop => a.count_ones().into(),
        Op::Bswap => a.swap_bytes() >> (64 - bits),
        Op::FNeg => a ^ sign,
        Op::FAbs => a & !sign,
        Op::Copysign => a & !sign | b & sign,
        _ => unreachable!("{op:?} is not computed from its operands"),
    }
}

fn float_lanes(inst: &Inst, args: &[u128; 4], state: &mut FloatState) -> u128 {
    let bits = inst.form.lane_bits();
    match inst.op {
        Op::FExt | Op::FNarrow => {
            let source = if inst.op == Op::FExt { bits / 2 } else { 2 * bits };
            let mut unit = Unit::new(Format::of_bits(bits), inst.rounding(), state);
            let convert = |index| unit.convert(Format::of_bits(source), lane(args[0], index, source));
            from_lanes(128 / bits.max(source), bits, convert)
        }
        _ => by_lane(inst, args, |[a, b, c]| floating(inst, a, b, c, state)),
    }
}

/// On scalars, or on one lane.
fn floating(inst: &Inst, a: u64, b: u64, c: u64, state: &mut FloatState) -> u64 {
    match inst.op {
        Op::RdFlags => return state.flags.into(),
        Op::RdMode => return state.mode.into(),
        Op::WrFlags => state.flags = a as u8 & flags::ALL,
        Op::WrMode => state.mode = a as u8 & 7,
        _ => {}
    }
    let bits = inst.form.lane_bits();
    let format = Format::of_bits(bits);
    let mut unit = Unit::new(if inst.op == Op::ToHalf { Format::Half } else { format }, inst.rounding(), state);
    // A half lies in the low bits of an integer.
    let cut = |number: u64| number & u64::MAX >> (64 - bits);
    match inst.op {
        Op::WrFlags | Op::WrMode => 0,
        Op::FSetcond | Op::FTest => unit.compare(inst.float_cond(), a, b).into(),
        Op::FCmp => u64::from(unit.compare(inst.float_cond(), a, b)).wrapping_neg(),
        Op::Cvt => unit.convert(if bits == 32 { Format::Double } else { Format::Single }, a),
        Op::ToHalf => unit.convert(format, a),
        Op::FromHalf => unit.convert(Format::Half, a),
        Op::ToInt => unit.round_to_int(inst.int_kind(), a),
        Op::FromInt => unit.round_from_int(inst.int_kind(), a),
        Op::ToInts => unit.round_to_int(IntKind::S32, a),
        Op::FromInts => unit.round_from_int(IntKind::S32, a),
        Op::FMin => unit.min(cut(a), cut(b)),
        Op::FMax => unit.max(cut(a), cut(b)),
        op => unit.arithmetic(op, [a, b, c]),
    }
}
