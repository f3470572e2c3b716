//! The small attributes that refine an op: a condition, an access size, a rounding mode.

/// Defines an attribute that an instruction holds as one byte and the text form as one word.
macro_rules! attribute {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant,)*];
            pub const WORDS: &[&str] = &[$($word,)*];

            #[inline]
            pub const fn from_byte(byte: u8) -> $name {
                Self::ALL[byte as usize]
            }
        }
    };
}

attribute! {
    /// A comparison of integers.
    Cond {
        Eq = "eq", Ne = "ne", Lt = "lt", Ge = "ge", Le = "le", Gt = "gt",
        Ltu = "ltu", Geu = "geu", Leu = "leu", Gtu = "gtu",
    }
}

impl Cond {
    pub const fn inverse(self) -> Cond {
        Cond::from_byte(self as u8 ^ 1)
    }

    /// The same order, of unsigned integers.
    pub const fn unsigned(self) -> Cond {
        if matches!(self, Cond::Lt | Cond::Ge | Cond::Le | Cond::Gt) { Cond::from_byte(self as u8 + 4) } else { self }
    }

    /// The condition that gives the same answer with the operands exchanged.
    pub const fn swapped(self) -> Cond {
        match self {
            Cond::Eq | Cond::Ne => self,
            Cond::Lt => Cond::Gt,
            Cond::Ge => Cond::Le,
            Cond::Le => Cond::Ge,
            Cond::Gt => Cond::Lt,
            Cond::Ltu => Cond::Gtu,
            Cond::Geu => Cond::Leu,
            Cond::Leu => Cond::Geu,
            Cond::Gtu => Cond::Ltu,
        }
    }
}

attribute! {
    /// A comparison of floating-point numbers. It is false when either is a NaN.
    FloatCond {
        Eq = "eq",
        /// Any NaN raises the invalid flag.
        Lt = "lt",
        /// Any NaN raises the invalid flag.
        Le = "le",
        QuietLt = "qlt",
        QuietLe = "qle",
    }
}

attribute! {
    /// The size of a memory access, and whether a load extends the sign.
    MemOp { U8 = "ub", U16 = "uw", U32 = "ul", U64 = "uq", U128 = "uo", U256 = "uy", S8 = "sb", S16 = "sw", S32 = "sl", }
}

impl MemOp {
    #[inline]
    pub const fn unsigned(bytes: u32) -> MemOp {
        MemOp::from_byte(bytes.ilog2() as u8)
    }

    pub const fn signed(bytes: u32) -> MemOp {
        if bytes < 8 { MemOp::from_byte(MemOp::S8 as u8 + bytes.ilog2() as u8) } else { MemOp::unsigned(bytes) }
    }

    pub const fn is_signed(self) -> bool {
        self as u8 >= MemOp::S8 as u8
    }

    pub const fn bytes(self) -> u32 {
        1 << if self.is_signed() { self as u8 - MemOp::S8 as u8 } else { self as u8 }
    }
}

attribute! {
    /// How a floating-point result is rounded.
    Rounding {
        NearestEven = "rne",
        TowardZero = "rtz",
        Down = "rdn",
        Up = "rup",
        NearestAway = "rmm",
        /// As `wrfpmode` last set it. Code with this mode may run only under one of the first four.
        Dynamic = "dyn",
        Odd = "rod",
    }
}

attribute! {
    /// The integer side of a conversion.
    IntKind { S32 = "s32", U32 = "u32", S64 = "s64", U64 = "u64", }
}

impl IntKind {
    pub const fn is_signed(self) -> bool {
        matches!(self, IntKind::S32 | IntKind::S64)
    }

    pub const fn bits(self) -> u32 {
        if matches!(self, IntKind::S32 | IntKind::U32) { 32 } else { 64 }
    }
}

attribute! {
    /// How a direct jump enters its target.
    Link {
        Plain = "plain",
        /// The target polls for interrupts and counts its runs. Every cycle needs one such link.
        Head = "head",
    }
}

attribute! {
    /// Why code hands control back to the runtime. `Header::pc` says where.
    Trap {
        /// Nothing is wrong: an interrupt is due, or the state that code is specialized on has changed.
        Yield = "yield",
        Illegal = "illegal",
        Breakpoint = "breakpoint",
        /// An atomic access to `Header::fault_address` is not aligned.
        Misaligned = "misaligned",
        /// An access to guest memory faulted.
        Fault = "fault",
        /// The guest may have changed its code.
        SyncCode = "sync_code",
    }
}
