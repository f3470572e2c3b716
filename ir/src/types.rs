//! The types of values, and the forms in which an op works on them.

/// The type of a value. A vector is 128 bits; its lanes belong to the op, not to the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    I32,
    I64,
    F32,
    F64,
    Vec,
}

impl Type {
    pub const ALL: [Type; 5] = [Type::I32, Type::I64, Type::F32, Type::F64, Type::Vec];

    pub const fn bytes(self) -> u32 {
        match self {
            Type::I32 | Type::F32 => 4,
            Type::I64 | Type::F64 => 8,
            Type::Vec => 16,
        }
    }

    pub const fn bits(self) -> u32 {
        self.bytes() * 8
    }

    /// All of the type's bits set.
    pub const fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits())
    }

    pub const fn is_int(self) -> bool {
        matches!(self, Type::I32 | Type::I64)
    }

    /// The form of an op that takes a value of this type whole.
    pub const fn form(self) -> Form {
        match self {
            Type::I32 => Form::I32,
            Type::I64 => Form::I64,
            Type::F32 => Form::F32,
            Type::F64 => Form::F64,
            Type::Vec => Form::Vec,
        }
    }

    pub fn name(self) -> &'static str {
        &self.form().suffix()[1..]
    }
}

/// The type that an op works on and, for vectors, its lanes. It is the end of the op's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Form {
    /// The op has one form only.
    None,
    I32,
    I64,
    /// A half-precision number in the low bits of an `i64`. Ops ignore the other bits and give zeros there.
    F16,
    F32,
    F64,
    /// A vector whose lanes do not matter.
    Vec,
    V8,
    V16,
    V32,
    V64,
    VF16,
    VF32,
    VF64,
}

impl Form {
    /// A vector of integer lanes of `bits` bits.
    pub const fn lanes(bits: u32) -> Form {
        match bits {
            8 => Form::V8,
            16 => Form::V16,
            32 => Form::V32,
            64 => Form::V64,
            _ => panic!("no such lane width"),
        }
    }

    pub const fn ty(self) -> Type {
        match self {
            Form::I32 => Type::I32,
            Form::None | Form::I64 | Form::F16 => Type::I64,
            Form::F32 => Type::F32,
            Form::F64 => Type::F64,
            _ => Type::Vec,
        }
    }

    /// The width of one lane; a scalar is one lane.
    pub const fn lane_bits(self) -> u32 {
        match self {
            Form::V8 => 8,
            Form::F16 | Form::V16 | Form::VF16 => 16,
            Form::I32 | Form::F32 | Form::V32 | Form::VF32 => 32,
            _ => 64,
        }
    }

    pub const fn lane_count(self) -> u32 {
        if matches!(self, Form::F16) { 1 } else { self.ty().bits() / self.lane_bits() }
    }

    pub const fn suffix(self) -> &'static str {
        match self {
            Form::None => "",
            Form::I32 => "_i32",
            Form::I64 => "_i64",
            Form::F16 => "_f16",
            Form::F32 => "_f32",
            Form::F64 => "_f64",
            Form::Vec => "_vec",
            Form::V8 => "8_vec",
            Form::V16 => "16_vec",
            Form::V32 => "32_vec",
            Form::V64 => "64_vec",
            Form::VF16 => "f16_vec",
            Form::VF32 => "f32_vec",
            Form::VF64 => "f64_vec",
        }
    }
}
