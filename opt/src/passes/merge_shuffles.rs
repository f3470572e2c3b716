//! Makes one shuffle of a chain of ops that only move a vector's bytes about or clear them.
//!
//! Slides, blends and masks by constants all say where each byte comes from, so they compose. An operand
//! is looked through if nothing else uses it, and the bytes then still come from two vectors at most.

use cranelift_entity::SecondaryMap;
use rvrun_ir::{Cfg, Form, Function, Inst, Op, Type, Value};
use smallvec::SmallVec;

/// For each byte, a vector and a place in it, or None for zero.
type Origins = [Option<(Value, u8)>; 16];

/// Returns whether there was any shuffle.
pub fn run(function: &mut Function) -> bool {
    if !function.placed().any(|value| function[value].op == Op::Shuffle) {
        return false;
    }
    let mut uses = SecondaryMap::<Value, u32>::new();
    function.map_uses(|value| {
        uses[value] += 1;
        value
    });
    for &block in Cfg::new(function).order() {
        for value in function[block].insts.clone() {
            let Some(own) = origins(function, value) else { continue };
            let inst = function[value];
            let is_lone = |arg: Value| uses[arg] as usize == inst.args().iter().filter(|&&other| other == arg).count();
            let lone: SmallVec<[Value; 2]> = sources(&own).into_iter().filter(|&arg| is_lone(arg)).collect();
            let choices = [&lone[..], &lone[..lone.len().min(1)], &lone[lone.len().min(1)..]];
            let merged = choices
                .into_iter()
                .filter_map(|inner| through(function, own, inner))
                .find(|merged| sources(merged).len() <= 2);
            // Here an `or` has gone, or a shuffle of zeros.
            let is_simpler = inst.op == Op::Or || sources(&own).is_empty();
            if let Some(merged) = merged.or(Some(own).filter(|own| is_simpler && sources(own).len() <= 2)) {
                function[value] = shuffle(function, &merged);
            }
        }
    }
    true
}

/// None if `value` is not such an op.
fn origins(function: &Function, value: Value) -> Option<Origins> {
    let inst = Some(&function[value]).filter(|inst| inst.form == Form::Vec)?;
    let bytes = |index: usize| function.constant(inst.arg(index)).map(u128::to_le_bytes);
    let byte_of = |index: usize, place: usize| {
        bytes(index).is_none_or(|bytes| bytes[place] != 0).then_some((inst.arg(index), place as u8))
    };
    let mask = |index: usize| bytes(index).filter(|mask| mask.iter().all(|&byte| byte == 0 || byte == 0xff));
    Some(match inst.op {
        Op::Shuffle => bytes(2)?
            .map(|place| if place < 32 { byte_of(usize::from(place / 16), usize::from(place % 16)) } else { None }),
        Op::Mov => std::array::from_fn(|byte| byte_of(0, byte)),
        Op::Bitsel => {
            let mask = mask(0)?;
            std::array::from_fn(|byte| byte_of(if mask[byte] == 0 { 2 } else { 1 }, byte))
        }
        Op::And => {
            let mask = mask(1)?;
            std::array::from_fn(|byte| byte_of(0, byte).filter(|_| mask[byte] != 0))
        }
        Op::Or => {
            let moved =
                |index: usize| (function[inst.arg(index)].op != Op::Or).then(|| origins(function, inst.arg(index)))?;
            let (first, second) = (moved(0)?, moved(1)?);
            first.iter().zip(&second).all(|(a, b)| a.is_none() || b.is_none()).then_some(())?;
            std::array::from_fn(|byte| first[byte].or(second[byte]))
        }
        _ => return None,
    })
}

fn sources(origins: &Origins) -> SmallVec<[Value; 4]> {
    let mut found = SmallVec::new();
    for &(source, _) in origins.iter().flatten() {
        if !found.contains(&source) {
            found.push(source);
        }
    }
    found
}

/// `own`, with the bytes of `inner` traced one op further. None if none can be.
fn through(function: &Function, own: Origins, inner: &[Value]) -> Option<Origins> {
    let traced = inner.iter().filter_map(|&source| Some((source, origins(function, source)?)));
    let traced: SmallVec<[(Value, Origins); 2]> = traced.collect();
    let trace = |origin: Option<(Value, u8)>| {
        let (source, place) = origin?;
        traced.iter().find(|pair| pair.0 == source).map_or(origin, |pair| pair.1[usize::from(place)])
    };
    (!traced.is_empty()).then(|| own.map(trace))
}

/// The vector whose end comes first is the first operand, as the host's slide across two has it.
fn shuffle(function: &mut Function, origins: &Origins) -> Inst {
    let (mut operands, zeros) = (sources(origins), function.new_constant(Type::Vec, 0));
    if operands.len() < 2 {
        let others = if origins.contains(&None) { zeros } else { operands[0] };
        operands.insert(if origins[0].is_none() { 0 } else { 1 }, others);
        operands.resize(2, zeros);
    }
    // Zeros continue the run of the bytes beside them.
    let slide =
        origins.iter().zip(0..).find_map(|(origin, byte)| Some(origin.as_ref()?.1.wrapping_sub(byte))).unwrap_or(0);
    let place = |byte: usize| {
        let (source, place) = origins[byte].unwrap_or((zeros, slide.wrapping_add(byte as u8) % 16));
        operands.iter().position(|&operand| operand == source).map_or(32, |index| 16 * index as u8 + place)
    };
    let places: [u8; 16] = std::array::from_fn(place);
    if places.into_iter().eq(0..16) {
        return Inst::new(Op::Mov, Form::Vec, &[operands[0]]);
    }
    Inst::new(
        Op::Shuffle,
        Form::Vec,
        &[operands[0], operands[1], function.new_constant(Type::Vec, u128::from_le_bytes(places))],
    )
}
