//! Makes the result of a load from a value that holds its bytes, perhaps among others or as another type.

use crate::{Location, LocationMap};
use rvrun_ir::{EnvAccess, Form, Function, Inst, Op, Type, Value};

pub struct Recipe {
    source: Location,
    value: Value,
    /// The vector after `value`, if the two make a wide one.
    next: Option<Value>,
}

impl Recipe {
    pub fn find(known: &LocationMap, wanted: Location) -> Option<Recipe> {
        if let Some(value) = known.values(wanted).next() {
            return Some(Recipe { source: wanted, value, next: None });
        } else if wanted.ty == Type::Wide {
            let [low, high] =
                [0, 16].map(|at| Location { offset: wanted.offset + at, size: 16, ty: Type::Vec, ..wanted });
            return Some(Recipe {
                source: low,
                value: known.values(low).next()?,
                next: Some(known.values(high).next()?),
            });
        }
        // From a vector, only a whole lane can be had, and from a wide value also a half.
        let is_lane = |source: Location| {
            let is_smaller = wanted.ty.bytes() < source.ty.bytes() && (wanted.ty != Type::Vec || wanted.size == 16);
            is_smaller && (wanted.offset - source.offset) % i32::from(wanted.size) == 0
        };
        let mut sources = known.covering(wanted).filter(|&(source, _)| !source.ty.is_vector() || is_lane(source));
        sources.next().map(|(source, value)| Recipe { source, value, next: None })
    }

    /// Returns the op that gives what `load` would. The ops that it needs first are added to `before`.
    pub fn build(&self, function: &mut Function, load: EnvAccess, before: &mut Vec<Value>) -> Inst {
        let (position, length) = (8 * (load.offset - self.source.offset as u32), 8 * load.size.bytes());
        let mut last = Inst::new(Op::Mov, self.source.ty.form(), &[self.value]);
        if let Some(next) = self.next {
            return Inst::new(Op::Join, Form::Wide, &[self.value, next]);
        } else if self.source.ty == load.ty && length == load.ty.bits() {
            return last;
        } else if self.source.ty == Type::Wide {
            last = Inst::half_of(self.value, position >= 128);
            if load.ty == Type::Vec {
                return last;
            }
        }
        let mut then = |op: Op, form: Form, finish: &dyn Fn(Inst) -> Inst| {
            let operand = if last.op == Op::Mov {
                last.arg(0)
            } else {
                before.push(function.new_inst(last));
                before[before.len() - 1]
            };
            last = finish(Inst::new(op, form, &[operand]));
        };
        let plain = &|inst| inst;
        // The way is through an `i64` that has the wanted bits at `position`.
        let mut position = position;
        match self.source.ty {
            Type::Vec | Type::Wide => {
                let lane = std::mem::take(&mut position) % 128 / length;
                then(Op::GetLane, Form::lanes(length), &|inst| inst.with_imm(lane.into()));
            }
            Type::F64 => then(Op::Bitcast, Form::I64, plain),
            Type::F32 => {
                then(Op::Bitcast, Form::I32, plain);
                then(Op::Extu, Form::I64, plain);
            }
            Type::I32 => then(Op::Extu, Form::I64, plain),
            Type::I64 => {}
        }
        if position != 0 || length < load.ty.bits() {
            let op = if load.size.is_signed() { Op::Sextract } else { Op::Extract };
            then(op, Form::I64, &|inst| inst.with_field(position, length));
        }
        if load.ty.bits() == 32 {
            then(Op::Extrl, Form::I32, plain);
        }
        if !load.ty.is_int() {
            then(Op::Bitcast, load.ty.form(), plain);
        }
        last
    }
}
