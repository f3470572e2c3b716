//! The op table: each op's name, forms, operands and effects.
//!
//! The printer, the parser, the verifier and the tests' generator all read it. `docs/ir.md`
//! describes the ops, and `eval` defines them.

use crate::{Cond, FloatCond, Form, Link, MemOp, Rounding, Trap, Type};

/// The type of an operand or a result, given the op's form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Same,
    Int32,
    Int64,
    /// The integer type of a floating-point form's size, and the reverse.
    Twin,
    /// `f32` for `f64`, and the reverse.
    OtherFloat,
    /// A vector, for a wide form.
    Half,
    /// The value `env` itself.
    Env,
}

impl Slot {
    #[inline]
    pub const fn ty(self, form: Form) -> Type {
        match (self, form.ty()) {
            (Slot::Same, ty) => ty,
            (Slot::Half, _) => Type::Vec,
            (Slot::Int32, _) | (Slot::Twin, Type::F32) => Type::I32,
            (Slot::Twin, Type::I32) | (Slot::OtherFloat, Type::F64) => Type::F32,
            (Slot::Twin, Type::I64) | (Slot::OtherFloat, _) => Type::F64,
            _ => Type::I64,
        }
    }
}

/// What `Inst::attr` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttrKind {
    NoAttr,
    Compare,
    FloatCompare,
    Size,
    Round,
    Entry,
    Cause,
}

impl AttrKind {
    /// The attribute's values as text, in the order of their bytes.
    pub const fn words(self) -> &'static [&'static str] {
        match self {
            AttrKind::NoAttr => &[],
            AttrKind::Compare => Cond::WORDS,
            AttrKind::FloatCompare => FloatCond::WORDS,
            AttrKind::Size => MemOp::WORDS,
            AttrKind::Round => Rounding::WORDS,
            AttrKind::Entry => Link::WORDS,
            AttrKind::Cause => Trap::WORDS,
        }
    }
}

/// What `Inst::imm` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImmKind {
    NoImm,
    /// A signed 32-bit offset from a base.
    Offset,
    /// The offset in `env` of one of `words::CARRIED`.
    Word,
    /// A guest address, as an offset from `Function::base`.
    Address,
    /// A bit field: its position, plus 256 times its length.
    Field,
    Lane,
    /// An `IntKind`.
    Integer,
    /// An index into `Function::calls`.
    Callee,
}

/// What an op does besides giving a result. An op with no effect may be folded, shared or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects(u16);

impl Effects {
    pub const PURE: Effects = Effects(0);
    /// Its first two operands may be exchanged. This alone is no effect.
    pub const COMMUTES: Effects = Effects(1);
    /// It stands in no block and is valid everywhere.
    pub const UNPLACED: Effects = Effects(1 << 1);
    pub const LOADS_ENV: Effects = Effects(1 << 2);
    pub const STORES_ENV: Effects = Effects(1 << 3);
    /// It stays where it is even if its result is unused.
    pub const ORDERED: Effects = Effects(1 << 4);
    /// It is there for the backend, and stays, but other ops may move across it.
    pub const STAYS: Effects = Effects(1 << 10);
    /// It reads the rounding mode or raises floating-point flags.
    pub const FLOAT: Effects = Effects(1 << 5 | Self::ORDERED.0);
    /// It touches guest memory, and may fault.
    pub const FAULTS: Effects = Effects(1 << 6 | Self::ORDERED.0);
    /// All of `env` must be up to date.
    pub const READS_ALL: Effects = Effects(1 << 7 | Self::ORDERED.0);
    /// All of `env` must be up to date, and any of it may have changed afterwards.
    pub const CLOBBERS_ALL: Effects = Effects(1 << 8 | Self::READS_ALL.0);
    /// It ends a block.
    pub const ENDS: Effects = Effects(1 << 9 | Self::ORDERED.0);
    /// It ends a block and leaves the function.
    pub const LEAVES: Effects = Effects(Self::ENDS.0 | Self::READS_ALL.0);

    #[inline]
    pub const fn has(self, other: Effects) -> bool {
        self.0 & other.0 == other.0
    }
}

/// One row of the table.
#[derive(Debug)]
pub struct OpInfo {
    /// The full name is this and the form's suffix.
    pub stem: &'static str,
    pub forms: &'static [Form],
    pub result: Option<Slot>,
    /// A helper call may pass fewer.
    pub args: &'static [Slot],
    pub imm: ImmKind,
    pub attr: AttrKind,
    pub effects: Effects,
}

macro_rules! ops {
    ($($op:ident $stem:literal $forms:ident [$($arg:ident),*] -> [$($result:ident)?] $imm:ident $attr:ident $effects:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Op { $($op,)* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$op,)*];
        }

        static TABLE: [OpInfo; Op::ALL.len()] = [$(OpInfo {
            stem: $stem,
            forms: $forms,
            result: ops!(@result $($result)?),
            args: &[$(Slot::$arg),*],
            imm: ImmKind::$imm,
            attr: AttrKind::$attr,
            effects: Effects::$effects,
        },)*];
    };
    (@result) => { None };
    (@result $result:ident) => { Some(Slot::$result) };
}

const ONE: &[Form] = &[Form::None];
const ANY: &[Form] = &[Form::I32, Form::I64, Form::F32, Form::F64, Form::Vec];
const I32: &[Form] = &[Form::I32];
const I64: &[Form] = &[Form::I64];
const INT: &[Form] = &[Form::I32, Form::I64];
const SCALAR: &[Form] = &[Form::I32, Form::I64, Form::F32, Form::F64];
const MEMORY: &[Form] = &[Form::I64, Form::F32, Form::F64, Form::Vec];
const BITS: &[Form] = &[Form::I32, Form::I64, Form::Vec];
const VEC: &[Form] = &[Form::Vec];
const LANES: &[Form] = &[Form::V8, Form::V16, Form::V32, Form::V64];
const SMALL: &[Form] = &[Form::V8, Form::V16];
const NARROW: &[Form] = &[Form::V8, Form::V16, Form::V32];
const LARGE: &[Form] = &[Form::V16, Form::V32, Form::V64];
const V16: &[Form] = &[Form::V16];
const VF32: &[Form] = &[Form::VF32];
const VNARROW: &[Form] = &[Form::VF16, Form::VF32];
const VFLOAT: &[Form] = &[Form::VF32, Form::VF64];
const INTS: &[Form] = &[Form::I32, Form::I64, Form::V8, Form::V16, Form::V32, Form::V64];
const FLOAT: &[Form] = &[Form::F32, Form::F64];
const NUMBER: &[Form] = &[Form::F16, Form::F32, Form::F64];
const ARITH: &[Form] = &[Form::F16, Form::F32, Form::F64, Form::VF16, Form::VF32, Form::VF64];

// The same with wide forms. An op has those that the host computes a half at a time.
const WIDE: &[Form] = &[Form::Wide];
const LARGE2: &[Form] = &[Form::W16, Form::W32, Form::W64];
const ANY2: &[Form] = &with::<6>(ANY, WIDE);
const MEMORY2: &[Form] = &with::<5>(MEMORY, WIDE);
const BITS2: &[Form] = &with::<4>(BITS, WIDE);
const VEC2: &[Form] = &with::<2>(VEC, WIDE);
const LANES2: &[Form] = &with::<8>(LANES, &[Form::W8, Form::W16, Form::W32, Form::W64]);
const SHIFTED: &[Form] = &with::<7>(LANES, LARGE2);
const SMALL2: &[Form] = &with::<4>(SMALL, &[Form::W8, Form::W16]);
const V16_2: &[Form] = &with::<2>(V16, &[Form::W16]);
const INTS2: &[Form] = &with::<10>(INT, LANES2);
const COUNTED: &[Form] = &with::<9>(INTS, LARGE2);
const SIGNED: &[Form] = &with::<8>(INTS, &[Form::W16, Form::W32]);
const VF32_2: &[Form] = &with::<2>(VF32, &[Form::WF32]);
const VFLOAT2: &[Form] = &with::<4>(VFLOAT, &[Form::WF32, Form::WF64]);
const FLOATS2: &[Form] = &with::<6>(FLOAT, VFLOAT2);
const ARITH2: &[Form] = &with::<8>(ARITH, &[Form::WF32, Form::WF64]);

const fn with<const N: usize>(first: &[Form], second: &[Form]) -> [Form; N] {
    let mut forms = [Form::None; N];
    let (front, back) = forms.split_at_mut(first.len());
    front.copy_from_slice(first);
    back.copy_from_slice(second);
    forms
}

ops! {
    // Values that no instruction computes.
    Env        "env"        ONE     [] -> [Int64]                       NoImm   NoAttr  UNPLACED;
    Const      "const"      ANY     [] -> [Same]                        NoImm   NoAttr  UNPLACED;
    Addr       "addr"       ONE     [] -> [Int64]                       Address NoAttr  UNPLACED;
    Param      "param"      ANY2    [] -> [Same]                        NoImm   NoAttr  UNPLACED;

    InsnStart  "----"       ONE     [] -> []                            Address NoAttr  ORDERED;
    Mov        "mov"        ANY2    [Same] -> [Same]                    NoImm   NoAttr  PURE;

    // `env`.
    Ld         "ld"         ANY2    [Env] -> [Same]                     Offset  NoAttr  LOADS_ENV;
    Ld8U       "ld8u"       I64     [Env] -> [Same]                     Offset  NoAttr  LOADS_ENV;
    Ld8S       "ld8s"       I64     [Env] -> [Same]                     Offset  NoAttr  LOADS_ENV;
    Ld16U      "ld16u"      I64     [Env] -> [Same]                     Offset  NoAttr  LOADS_ENV;
    Ld16S      "ld16s"      I64     [Env] -> [Same]                     Offset  NoAttr  LOADS_ENV;
    Ld32U      "ld32u"      I64     [Env] -> [Same]                     Offset  NoAttr  LOADS_ENV;
    Ld32S      "ld32s"      I64     [Env] -> [Same]                     Offset  NoAttr  LOADS_ENV;
    St         "st"         ANY2    [Same, Env] -> []                   Offset  NoAttr  STORES_ENV;
    St8        "st8"        I64     [Same, Env] -> []                   Offset  NoAttr  STORES_ENV;
    St16       "st16"       I64     [Same, Env] -> []                   Offset  NoAttr  STORES_ENV;
    St32       "st32"       I64     [Same, Env] -> []                   Offset  NoAttr  STORES_ENV;
    Take       "take"       I64     [] -> [Same]                        Word    NoAttr  STAYS;
    Pass       "pass"       I64     [Same] -> []                        Word    NoAttr  STAYS;
    Split      "split"      I64     [Same] -> [Same]                    NoImm   NoAttr  STAYS;
    Hold       "hold"       I64     [Same] -> []                        NoImm   NoAttr  STAYS;

    // Guest memory.
    GuestLd    "qemu_ld"    MEMORY2 [Int64] -> [Same]                   Offset  Size    FAULTS;
    GuestSt    "qemu_st"    MEMORY2 [Same, Int64] -> []                 Offset  Size    FAULTS;
    MaskedLd   "masked_ld"  LANES   [Int64, Same] -> [Same]             Offset  NoAttr  FAULTS;
    MaskedSt   "masked_st"  LANES   [Int64, Same, Same] -> []           Offset  NoAttr  FAULTS;
    Xchg       "xchg"       I64     [Int64, Same] -> [Same]             NoImm   Size    FAULTS;
    FetchAdd   "fetch_add"  I64     [Int64, Same] -> [Same]             NoImm   Size    FAULTS;
    Cmpxchg    "cmpxchg"    I64     [Int64, Same, Same] -> [Same]       NoImm   Size    FAULTS;
    Order      "order"      ONE     [] -> []                            NoImm   NoAttr  ORDERED;
    Mb         "mb"         ONE     [] -> []                            NoImm   NoAttr  ORDERED;

    // Integers, alone or in lanes.
    Add        "add"        INTS2   [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    Sub        "sub"        INTS2   [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    Neg        "neg"        INTS2   [Same] -> [Same]                    NoImm   NoAttr  PURE;
    Mul        "mul"        INTS2   [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    Mulsh      "mulsh"      INTS    [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    Muluh      "muluh"      INTS    [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    Div        "div"        INT     [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    Divu       "divu"       INT     [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    Rem        "rem"        INT     [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    Remu       "remu"       INT     [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    Smin       "smin"       INTS2   [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    Smax       "smax"       INTS2   [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    Umin       "umin"       INTS2   [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    Umax       "umax"       INTS2   [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    And        "and"        BITS2   [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    Or         "or"         BITS2   [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    Xor        "xor"        BITS2   [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    Not        "not"        BITS2   [Same] -> [Same]                    NoImm   NoAttr  PURE;
    Andc       "andc"       BITS2   [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    Shl        "shl"        COUNTED [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    Shr        "shr"        COUNTED [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    Sar        "sar"        SIGNED  [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    Rotl       "rotl"       COUNTED [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    Rotr       "rotr"       COUNTED [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    Clz        "clz"        INT     [Same] -> [Same]                    NoImm   NoAttr  PURE;
    Ctz        "ctz"        INT     [Same] -> [Same]                    NoImm   NoAttr  PURE;
    Ctpop      "ctpop"      INT     [Same] -> [Same]                    NoImm   NoAttr  PURE;
    Bswap      "bswap"      INT     [Same] -> [Same]                    NoImm   NoAttr  PURE;
    Extract    "extract"    I64     [Same] -> [Same]                    Field   NoAttr  PURE;
    Sextract   "sextract"   I64     [Same] -> [Same]                    Field   NoAttr  PURE;
    Setcond    "setcond"    I64     [Same, Same] -> [Same]              NoImm   Compare PURE;
    Movcond    "movcond"    ANY     [Int64, Int64, Same, Same] -> [Same] NoImm  Compare PURE;

    // Between types.
    Ext        "ext_i32"    I64     [Int32] -> [Same]                   NoImm   NoAttr  PURE;
    Extu       "extu_i32"   I64     [Int32] -> [Same]                   NoImm   NoAttr  PURE;
    Extrl      "extrl_i64"  I32     [Int64] -> [Same]                   NoImm   NoAttr  PURE;
    Bitcast    "bitcast"    SCALAR  [Twin] -> [Same]                    NoImm   NoAttr  PURE;

    // Vectors.
    Dup        "dup"        LANES2  [Int64] -> [Same]                   NoImm   NoAttr  PURE;
    GetLane    "getlane"    LANES   [Same] -> [Int64]                   Lane    NoAttr  PURE;
    SetLane    "setlane"    LANES   [Same, Int64] -> [Same]             Lane    NoAttr  PURE;
    Shls       "shls"       SHIFTED [Same, Int64] -> [Same]             NoImm   NoAttr  PURE;
    Shrs       "shrs"       SHIFTED [Same, Int64] -> [Same]             NoImm   NoAttr  PURE;
    Sars       "sars"       SHIFTED [Same, Int64] -> [Same]             NoImm   NoAttr  PURE;
    Cmp        "cmp"        LANES2  [Same, Same] -> [Same]              NoImm   Compare PURE;
    Bitsel     "bitsel"     VEC2    [Same, Same, Same] -> [Same]        NoImm   NoAttr  PURE;
    Shuffle    "shuffle"    VEC     [Same, Same, Same] -> [Same]        NoImm   NoAttr  PURE;
    SignBits   "signbits"   LANES   [Same] -> [Int64]                   NoImm   NoAttr  PURE;
    SsAdd      "ssadd"      SMALL2  [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    UsAdd      "usadd"      SMALL2  [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    SsSub      "sssub"      SMALL2  [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    UsSub      "ussub"      SMALL2  [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    Avg        "avg"        SMALL2  [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    MulRound   "mulround"   V16_2   [Same, Same] -> [Same]              NoImm   NoAttr  COMMUTES;
    ExtLowS    "extlos"     LARGE   [Same] -> [Same]                    NoImm   NoAttr  PURE;
    ExtLowU    "extlou"     LARGE   [Same] -> [Same]                    NoImm   NoAttr  PURE;
    ExtHighS   "exthis"     LARGE   [Same] -> [Same]                    NoImm   NoAttr  PURE;
    ExtHighU   "exthiu"     LARGE   [Same] -> [Same]                    NoImm   NoAttr  PURE;
    Pack       "pack"       NARROW  [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    PackS      "packss"     SMALL   [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    PackU      "packus"     SMALL   [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    AesEnc     "aesenc"     VEC     [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    AesEncLast "aesenclast" VEC     [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    AesDecLast "aesdeclast" VEC     [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    AesImc     "aesimc"     VEC     [Same] -> [Same]                    NoImm   NoAttr  PURE;

    // Between vectors and wide values.
    Join       "join"       WIDE    [Half, Half] -> [Same]              NoImm   NoAttr  PURE;
    Low        "low"        WIDE    [Same] -> [Half]                    NoImm   NoAttr  PURE;
    High       "high"       WIDE    [Same] -> [Half]                    NoImm   NoAttr  PURE;
    ExtAllS    "exts"       LARGE2  [Half] -> [Same]                    NoImm   NoAttr  PURE;
    ExtAllU    "extu"       LARGE2  [Half] -> [Same]                    NoImm   NoAttr  PURE;

    // Floating point.
    FNeg       "neg"        FLOATS2 [Same] -> [Same]                    NoImm   NoAttr  PURE;
    FAbs       "abs"        FLOATS2 [Same] -> [Same]                    NoImm   NoAttr  PURE;
    Copysign   "copysign"   FLOAT   [Same, Same] -> [Same]              NoImm   NoAttr  PURE;
    FAdd       "add"        ARITH2  [Same, Same] -> [Same]              NoImm   Round   FLOAT;
    FSub       "sub"        ARITH2  [Same, Same] -> [Same]              NoImm   Round   FLOAT;
    FMul       "mul"        ARITH2  [Same, Same] -> [Same]              NoImm   Round   FLOAT;
    FDiv       "div"        ARITH2  [Same, Same] -> [Same]              NoImm   Round   FLOAT;
    Sqrt       "sqrt"       ARITH2  [Same] -> [Same]                    NoImm   Round   FLOAT;
    Fma        "fma"        ARITH2  [Same, Same, Same] -> [Same]        NoImm   Round   FLOAT;
    FMin       "min"        ARITH2  [Same, Same] -> [Same]              NoImm   NoAttr  FLOAT;
    FMax       "max"        ARITH2  [Same, Same] -> [Same]              NoImm   NoAttr  FLOAT;
    FSetcond   "setcond"    NUMBER  [Same, Same] -> [Int64]             NoImm   FloatCompare FLOAT;
    FTest      "testcond"   FLOAT   [Same, Same] -> [Int64]             NoImm   FloatCompare PURE;
    Cvt        "cvt"        FLOAT   [OtherFloat] -> [Same]              NoImm   Round   FLOAT;
    ToHalf     "tohalf"     FLOAT   [Same] -> [Int64]                   NoImm   Round   FLOAT;
    FromHalf   "fromhalf"   FLOAT   [Int64] -> [Same]                   NoImm   Round   FLOAT;
    ToInt      "toint"      NUMBER  [Same] -> [Int64]                   Integer Round   FLOAT;
    FromInt    "fromint"    NUMBER  [Int64] -> [Same]                   Integer Round   FLOAT;
    FCmp       "cmp"        VFLOAT2 [Same, Same] -> [Same]              NoImm   FloatCompare FLOAT;
    FExt       "extlo"      VFLOAT  [Same] -> [Same]                    NoImm   NoAttr  FLOAT;
    FNarrow    "narrow"     VNARROW [Same] -> [Same]                   NoImm   Round   FLOAT;
    ToInts     "toint"      VF32_2  [Same] -> [Same]                    NoImm   Round   FLOAT;
    FromInts   "fromint"    VF32_2  [Same] -> [Same]                    NoImm   Round   FLOAT;
    RdFlags    "rdfpflags"  ONE     [] -> [Int64]                       NoImm   NoAttr  FLOAT;
    WrFlags    "wrfpflags"  ONE     [Int64] -> []                       NoImm   NoAttr  FLOAT;
    RdMode     "rdfpmode"   ONE     [] -> [Int64]                       NoImm   NoAttr  FLOAT;
    WrMode     "wrfpmode"   ONE     [Int64] -> []                       NoImm   NoAttr  FLOAT;

    // Calls.
    Call       "call"       ONE     [Int64, Int64, Int64, Int64] -> [Int64] Callee NoAttr ORDERED;
    CallTb     "call_tb"    ONE     [Int64] -> []                       Address NoAttr  CLOBBERS_ALL;
    CallPtr    "call_ptr"   ONE     [Int64, Int64] -> []                NoImm   NoAttr  CLOBBERS_ALL;
    Syscall    "syscall"    ONE     [] -> []                            NoImm   NoAttr  CLOBBERS_ALL;

    // The ends of blocks.
    Br         "br"         ONE     [] -> []                            NoImm   NoAttr  ENDS;
    Brcond     "brcond"     I64     [Same, Same] -> []                  NoImm   Compare ENDS;
    Brpoll     "brpoll"     ONE     [] -> []                            NoImm   NoAttr  ENDS;
    Brshared   "brshared"   ONE     [] -> []                            NoImm   NoAttr  ENDS;
    GotoTb     "goto_tb"    ONE     [] -> []                            Address Entry   LEAVES;
    GotoPtr    "goto_ptr"   ONE     [Int64] -> []                       NoImm   NoAttr  LEAVES;
    Ret        "ret"        ONE     [Int64] -> []                       NoImm   NoAttr  LEAVES;
    ExitTb     "exit_tb"    ONE     [] -> []                            NoImm   Cause   LEAVES;
}

impl Op {
    /// The op and the form that `name` spells, among those that can stand in a block.
    pub fn from_name(name: &str) -> Option<(Op, Form)> {
        let placed = Op::ALL.iter().filter(|op| !op.has(Effects::UNPLACED));
        placed
            .flat_map(|&op| op.info().forms.iter().map(move |&form| (op, form)))
            .find(|(op, form)| name.strip_prefix(op.info().stem) == Some(form.suffix()))
    }

    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &TABLE[self as usize]
    }

    #[inline]
    pub fn has(self, effects: Effects) -> bool {
        self.info().effects.has(effects)
    }

    /// Whether the result depends on the operands alone, and the op does nothing else.
    #[inline]
    pub fn is_pure(self) -> bool {
        matches!(self.info().effects, Effects::PURE | Effects::COMMUTES)
    }

    /// Whether `eval::compute` gives its result.
    pub fn is_computed(self) -> bool {
        self.is_pure() || self.has(Effects::FLOAT)
    }

    /// How many edges a block that ends with this op has.
    pub fn edge_count(self) -> usize {
        match self {
            Op::Br => 1,
            Op::Brcond | Op::Brpoll | Op::Brshared => 2,
            _ => 0,
        }
    }
}
