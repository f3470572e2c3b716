//! Which registers an instruction uses, and under which `vtype` it is legal.

use super::state::Vtype;
use crate::table::Insn;
use crate::{Features, Isa};
use std::ops::Range;

/// What a register field names. A number is the base-2 logarithm of the element width over SEW.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Unused,
    Elements(i8),
    /// Elements of this many bytes, whatever SEW is.
    Fixed(u8),
    /// Element 0 of one register.
    First(i8),
    Mask,
    /// This many registers, whatever LMUL is.
    Whole(u8),
    XReg,
    FReg,
}

impl Part {
    /// The bytes of one element when SEW is `sew` bytes. It is zero if they are no whole bytes.
    pub const fn size(self, sew: usize) -> usize {
        match self {
            Part::Elements(scale) | Part::First(scale) => sew << (scale + 3) >> 3,
            Part::Fixed(size) => size as usize,
            Part::Whole(_) => sew,
            Part::Unused | Part::Mask | Part::XReg | Part::FReg => 0,
        }
    }

    const fn exists(self, sew: usize) -> bool {
        !matches!(self, Part::Elements(_) | Part::First(_)) || matches!(self.size(sew), 1..=8)
    }
}

/// What an instruction does with the register in its `vd` field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Writes,
    /// It is a source too.
    Updates,
    /// It is only a source.
    Reads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    Integers,
    /// The narrowest floating-point operand is SEW wide.
    Floats,
    /// Only the operand of twice SEW is floating point.
    WideFloats,
    /// As `Floats`, but Zvfhmin is enough for half precision.
    Converted,
    /// The operands of SEW, which is 16, are bfloat16.
    Brain,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub vd: Part,
    pub vs2: Part,
    /// In the forms that take a scalar, it names no vector register.
    pub vs1: Part,
    pub access: Access,
    pub numbers: Numbers,
    /// How many groups follow one another at `vd`.
    pub fields: u8,
    /// The sum of the SEWs, in bytes, that are allowed at all.
    pub sews: u8,
    /// How many elements are worked on as one. A register group must hold so many.
    pub group: u8,
    /// The destination may overlap no source.
    pub apart: bool,
    /// `vstart` must be zero.
    pub from_start: bool,
    /// With `vm` clear, `v0` is an operand and all elements are active.
    pub carries: bool,
    /// It uses `vxrm` or `vxsat`.
    pub fixed_point: bool,
}

/// Carries a shape as a type, so that a helper is compiled for its element widths.
pub trait Shaped {
    const SHAPE: Shape;
}

use Part::{Elements, First, Mask, Unused};

pub const SAME: Shape = Shape::new(Elements(0), Elements(0), Elements(0));
pub const UNARY: Shape = SAME.unary();
pub const WIDEN: Shape = Shape::new(Elements(1), Elements(0), Elements(0));
/// `vs2` is wide already.
pub const WIDE: Shape = Shape::new(Elements(1), Elements(1), Elements(0));
pub const NARROW: Shape = Shape::new(Elements(0), Elements(1), Elements(0));
pub const COMPARE: Shape = Shape::new(Mask, Elements(0), Elements(0));
pub const MOVE: Shape = Shape::new(Elements(0), Unused, Elements(0));
pub const REDUCE: Shape = Shape::new(First(0), Elements(0), First(0)).restarting();
pub const WIDE_REDUCE: Shape = Shape::new(First(1), Elements(0), First(1)).restarting();

impl Shape {
    pub const fn new(vd: Part, vs2: Part, vs1: Part) -> Shape {
        Shape {
            vd,
            vs2,
            vs1,
            access: Access::Writes,
            numbers: Numbers::Integers,
            fields: 1,
            sews: 1 + 2 + 4 + 8,
            group: 1,
            apart: false,
            from_start: false,
            carries: false,
            fixed_point: false,
        }
    }

    pub const fn unary(self) -> Shape {
        Shape { vs1: Unused, ..self }
    }

    pub const fn updating(self) -> Shape {
        Shape { access: Access::Updates, ..self }
    }

    pub const fn of(self, numbers: Numbers) -> Shape {
        Shape { numbers, ..self }
    }

    pub const fn float(self) -> Shape {
        self.of(Numbers::Floats)
    }

    pub const fn apart(self) -> Shape {
        Shape { apart: true, ..self }
    }

    pub const fn restarting(self) -> Shape {
        Shape { from_start: true, ..self }
    }

    pub const fn carrying(self) -> Shape {
        Shape { carries: true, ..self }
    }

    pub const fn fixed(self) -> Shape {
        Shape { fixed_point: true, ..self }
    }

    /// Whether all operands have a type when SEW is `sew` bytes, given every extension.
    pub const fn allows(&self, sew: usize) -> bool {
        let numbers_exist = match self.numbers {
            Numbers::Integers | Numbers::WideFloats => true,
            Numbers::Floats | Numbers::Converted => sew >= 2,
            Numbers::Brain => sew == 2,
        };
        let parts_exist = self.vd.exists(sew) && self.vs2.exists(sew) && self.vs1.exists(sew);
        self.sews as usize & sew != 0 && numbers_exist && parts_exist
    }

    /// The registers of `insn` under `vtype`, or None if it is illegal there.
    pub fn layout(&self, insn: &Insn, vtype: Vtype, isa: &Isa) -> Option<Layout> {
        let extension = match (self.numbers, vtype.sew()) {
            (Numbers::Floats, 2) | (Numbers::WideFloats, 1) => Features::ZVFH,
            (Numbers::Converted, 2) => Features::ZVFHMIN,
            _ => Features::V,
        };
        if !self.allows(vtype.sew()) || !isa.features.contains(extension) || vtype.vlmax(isa) < self.group.into() {
            return None;
        }
        let vd = Group::new(self.vd, insn.rd, self.fields, vtype)?;
        let vs2 = Group::new(self.vs2, insn.rs2, 1, vtype)?;
        let vs1 = Group::new(if takes_scalar(insn.bits) { Unused } else { self.vs1 }, insn.rs1, 1, vtype)?;
        let v0 = Group::new(if uses_v0(insn.bits) { Mask } else { Unused }, 0, 1, vtype)?;

        // A reduction writes its result after it has read everything.
        if self.access != Access::Reads && !matches!(self.vd, First(_)) {
            let may_write_over = |source: Group| !vd.overlaps(source) || !self.apart && vd.may_replace(source);
            if !may_write_over(vs2) || !may_write_over(vs1) || vd.overlaps(v0) && (self.apart || self.vd != Mask) {
                return None;
            }
        }
        // No register may be read with two element widths.
        let old = if self.access == Access::Writes { Group::NONE } else { vd };
        let sources = [vs2, vs1, v0, old];
        let clash = |a: usize| sources[..a].iter().any(|b| b.overlaps(sources[a]) && b.size != sources[a].size);
        (!(1..sources.len()).any(clash)).then_some(Layout { vd, vs2, vs1, v0 })
    }
}

/// Whether the `vs1` field of an arithmetic instruction is an immediate or a scalar register.
#[inline]
pub fn takes_scalar(bits: u32) -> bool {
    bits >> 12 & 7 >= 3
}

#[inline]
pub fn uses_v0(bits: u32) -> bool {
    bits >> 25 & 1 == 0
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub vd: Group,
    pub vs2: Group,
    pub vs1: Group,
    pub v0: Group,
}

/// The registers of one operand.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub first: u8,
    pub count: u8,
    /// The bytes of one element, or zero for a mask.
    pub size: u8,
    is_fractional: bool,
}

impl Group {
    const NONE: Group = Group { first: 0, count: 0, size: 0, is_fractional: false };

    #[inline]
    fn new(part: Part, first: u8, fields: u8, vtype: Vtype) -> Option<Group> {
        let size = part.size(vtype.sew());
        let emul_log2 = match part {
            Unused | Part::XReg | Part::FReg => return Some(Group::NONE),
            Mask | First(_) => 0,
            Part::Whole(count) => count.ilog2() as i32,
            Elements(_) | Part::Fixed(_) => vtype.emul_log2(size),
        };
        let each = 1u8 << emul_log2.max(0);
        let count = each.checked_mul(fields).filter(|&count| count <= 8)?;
        let group = Group { first, count, size: size as u8, is_fractional: emul_log2 < 0 };
        (first & (each - 1) == 0 && group.end() <= 32).then_some(group)
    }

    /// One of the `fields` groups that this is made of.
    pub fn part(self, field: u8, fields: u8) -> Group {
        Group { first: self.first + field * (self.count / fields), count: self.count / fields, ..self }
    }

    pub fn end(self) -> u8 {
        self.first + self.count
    }

    pub fn overlaps(self, other: Group) -> bool {
        self.first.max(other.first) < self.end().min(other.end())
    }

    /// Whether the overlap is one in which no element is written before it has been read.
    fn may_replace(self, source: Group) -> bool {
        match self.size.cmp(&source.size) {
            std::cmp::Ordering::Equal => true,
            std::cmp::Ordering::Less => self.first == source.first,
            std::cmp::Ordering::Greater => !source.is_fractional && self.end() == source.end(),
        }
    }

    /// Where the registers lie in `env`.
    pub fn bytes(self, isa: &Isa) -> Range<u32> {
        crate::cpu::offsets::v(self.first, isa)..crate::cpu::offsets::v(self.end(), isa)
    }
}
