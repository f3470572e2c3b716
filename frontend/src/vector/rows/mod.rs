//! The table of vector instructions, one file for each family.
//!
//! A line has the name, `funct6`, the category of `funct3` (`I`, `M` or `F`), the forms, the
//! extension, the shape, and the helper: a driver, with the operation on one element. After `=>`
//! comes its inline expansion, if it has one.

/// Makes the rows of one line for each of its forms. They share a helper.
macro_rules! families {
    ($($name:literal $funct6:literal $category:ident [$($form:tt)+] $feature:ident, $shape:expr,
       $driver:ident $arguments:tt $(=> $($expansion:ident)::+($($detail:expr),*))?;)*) => {
        &[$({
            use $crate::vector::shape::Shaped;
            struct This;
            impl Shaped for This {
                const SHAPE: $crate::vector::shape::Shape = $shape;
            }
            unsafe extern "C" fn code(env: *mut rvrun_ir::Header, bits: u64, scalar: u64, _: u64, _: u64) -> u64 {
                // SAFETY: translated code passes the `Cpu` of its thread.
                let mut run = unsafe { $crate::vector::helper::Run::new(env, bits, scalar, &This::SHAPE) };
                drive!($driver This run $arguments);
                run.scalar
            }
            fn lifter(b: &$crate::lift::Lifter, i: &$crate::table::Insn) -> $crate::lift::Lifted {
                $crate::vector::lift::arithmetic(b, i, &This::SHAPE, code, |_site| {
                    None$(.or_else(|| $($expansion)::+(_site, $($detail),*)))?
                })
            }
            &[$(form!(($name $funct6 $category $feature lifter) $form),)+]
        },)*]
    };
}

/// Calls a driver. An operation must be inlined, for its widths to be constants.
macro_rules! drive {
    ($driver:ident $shape:ident $run:ident ($($option:ident,)* |$($parameter:pat_param),*| $body:expr)) => {
        $driver($shape, &mut $run, $($option,)* #[inline(always)] |$($parameter),*| $body)
    };
    ($driver:ident $shape:ident $run:ident ($($argument:expr),*)) => {
        $driver($shape, &mut $run, $($argument),*)
    };
}

/// One row. A form is a name, or spells out its syntax, its bits from `vm` to `vs1`, and the kind of `vs1`.
#[rustfmt::skip]
macro_rules! form {
    ($line:tt vv)  => { form!($line (".vv vd, vs2, vs1, vm" ". ..... ....." v)) };
    ($line:tt vx)  => { form!($line (".vx vd, vs2, rs1, vm" ". ..... ....." x)) };
    ($line:tt vf)  => { form!($line (".vf vd, vs2, fs1, vm" ". ..... ....." x)) };
    ($line:tt vi)  => { form!($line (".vi vd, vs2, simm5, vm" ". ..... ....." i)) };
    ($line:tt vu)  => { form!($line (".vi vd, vs2, uimm5, vm" ". ..... ....." i)) };
    ($line:tt wv)  => { form!($line (".wv vd, vs2, vs1, vm" ". ..... ....." v)) };
    ($line:tt wx)  => { form!($line (".wx vd, vs2, rs1, vm" ". ..... ....." x)) };
    ($line:tt wf)  => { form!($line (".wf vd, vs2, fs1, vm" ". ..... ....." x)) };
    ($line:tt wu)  => { form!($line (".wi vd, vs2, uimm5, vm" ". ..... ....." i)) };
    ($line:tt vs)  => { form!($line (".vs vd, vs2, vs1, vm" ". ..... ....." v)) };
    ($line:tt mm)  => { form!($line (".mm vd, vs2, vs1" "1 ..... ....." v)) };
    // Multiply-adds name the sources the other way round.
    ($line:tt avv) => { form!($line (".vv vd, vs1, vs2, vm" ". ..... ....." v)) };
    ($line:tt avx) => { form!($line (".vx vd, rs1, vs2, vm" ". ..... ....." x)) };
    ($line:tt avf) => { form!($line (".vf vd, fs1, vs2, vm" ". ..... ....." x)) };
    // With `v0` as an operand, and without.
    ($line:tt vvm) => { form!($line (".vvm vd, vs2, vs1, v0" "0 ..... ....." v)) };
    ($line:tt vxm) => { form!($line (".vxm vd, vs2, rs1, v0" "0 ..... ....." x)) };
    ($line:tt vfm) => { form!($line (".vfm vd, vs2, fs1, v0" "0 ..... ....." x)) };
    ($line:tt vim) => { form!($line (".vim vd, vs2, simm5, v0" "0 ..... ....." i)) };
    ($line:tt vv1) => { form!($line (".vv vd, vs2, vs1" "1 ..... ....." v)) };
    ($line:tt vx1) => { form!($line (".vx vd, vs2, rs1" "1 ..... ....." x)) };
    ($line:tt vi1) => { form!($line (".vi vd, vs2, simm5" "1 ..... ....." i)) };
    // One source, with more of the opcode in place of `vs1`.
    ($line:tt $code:literal) => { form!($line (" vd, vs2, vm" concat!(". ..... ", $code), v)) };
    ($line:tt ($syntax:literal $fields:literal $kind:ident)) => { form!($line ($syntax $fields, $kind)) };
    (($name:literal $funct6:literal $category:ident $feature:ident $lifter:ident) ($syntax:literal $fields:expr, $kind:ident)) => {
        $crate::table::Row::new(
            concat!($name, $syntax),
            concat!($funct6, $fields, funct3!($category $kind), "..... 1010111"),
            $crate::Features::V.union($crate::Features::$feature),
            $lifter,
        )
    };
}

#[rustfmt::skip]
macro_rules! funct3 {
    (I v) => { "000" };
    (F v) => { "001" };
    (M v) => { "010" };
    (I i) => { "011" };
    (I x) => { "100" };
    (F x) => { "101" };
    (M x) => { "110" };
}

const SIGNED: bool = true;
const UNSIGNED: bool = false;

pub mod fixed;
pub mod float;
pub mod integer;
pub mod mask;
pub mod memory;
pub mod permute;
