//! The types of values, and the forms in which an op works on them.

/// The type of a value. A vector is 128 bits; its lanes belong to the op, not to the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    I32,
    I64,
    F32,
    F64,
    Vec,
    /// Two vectors. There is no constant of this type.
    Wide,
}

impl Type {
    pub const ALL: [Type; 6] = [Type::I32, Type::I64, Type::F32, Type::F64, Type::Vec, Type::Wide];

    pub const fn bytes(self) -> u32 {
        match self {
            Type::I32 | Type::F32 => 4,
            Type::I64 | Type::F64 => 8,
            Type::Vec => 16,
            Type::Wide => 32,
        }
    }

    pub const fn bits(self) -> u32 {
        self.bytes() * 8
    }

    /// All of the type's bits set.
    pub const fn mask(self) -> u128 {
        u128::MAX >> 128u32.saturating_sub(self.bits())
    }

    pub const fn is_int(self) -> bool {
        matches!(self, Type::I32 | Type::I64)
    }

    pub const fn is_vector(self) -> bool {
        matches!(self, Type::Vec | Type::Wide)
    }

    /// The form of an op that takes a value of this type whole.
    pub const fn form(self) -> Form {
        match self {
            Type::I32 => Form::I32,
            Type::I64 => Form::I64,
            Type::F32 => Form::F32,
            Type::F64 => Form::F64,
            Type::Vec => Form::Vec,
            Type::Wide => Form::Wide,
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
    Wide,
    W8,
    W16,
    W32,
    W64,
    WF32,
    WF64,
}

impl Form {
    pub const WIDE: [Form; 7] = [Form::Wide, Form::W8, Form::W16, Form::W32, Form::W64, Form::WF32, Form::WF64];

    /// That of each half of a wide form. Any other stays.
    pub const fn half(self) -> Form {
        match self {
            Form::Wide => Form::Vec,
            Form::W8 => Form::V8,
            Form::W16 => Form::V16,
            Form::W32 => Form::V32,
            Form::W64 => Form::V64,
            Form::WF32 => Form::VF32,
            Form::WF64 => Form::VF64,
            other => other,
        }
    }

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
            Form::Wide | Form::W8 | Form::W16 | Form::W32 | Form::W64 | Form::WF32 | Form::WF64 => Type::Wide,
            _ => Type::Vec,
        }
    }

    /// The width of one lane; a scalar is one lane.
    pub const fn lane_bits(self) -> u32 {
        match self.half() {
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
            Form::Wide => "_wide",
            Form::W8 => "8_wide",
            Form::W16 => "16_wide",
            Form::W32 => "32_wide",
            Form::W64 => "64_wide",
            Form::WF32 => "f32_wide",
            Form::WF64 => "f64_wide",
        }
    }
}
