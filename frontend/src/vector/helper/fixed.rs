//! Fixed-point rounding and saturation, on integers wide enough that nothing overflows first.

use super::lanes::{Lane, each};
use super::run::{Run, ones};
use crate::vector::Sticky;
use crate::vector::shape::Shaped;
use std::cell::Cell;

pub struct Fixed {
    vxrm: u64,
    saturated: Cell<bool>,
}

impl Fixed {
    /// `value` shifted right, and rounded as `vxrm` says.
    #[inline(always)]
    pub fn round(&self, value: i128, shift: u32) -> i128 {
        let (kept, below) = (value >> shift, ones(shift as usize));
        let odd = kept as u64 & 1;
        // What must be added to the lost bits for them to carry exactly when the result goes up.
        let bias = match self.vxrm {
            0 => below / 2 + 1,
            1 => below / 2 + odd,
            2 => 0,
            _ => odd.wrapping_sub(1),
        };
        kept + i128::from(((value as u64 & below) + (bias & below)) >> shift)
    }

    #[inline(always)]
    pub fn signed(&self, value: i128, lane: Lane) -> i128 {
        self.clamp(value, -i128::from(lane.sign()), (lane.sign() - 1).into())
    }

    #[inline(always)]
    pub fn unsigned(&self, value: i128, lane: Lane) -> i128 {
        self.clamp(value, 0, ones(lane.bits as usize).into())
    }

    #[inline(always)]
    fn clamp(&self, value: i128, least: i128, most: i128) -> i128 {
        let clamped = value.max(least).min(most);
        self.saturated.set(self.saturated.get() | (clamped != value));
        clamped
    }
}

/// Applies `operation` to `vs2` and the second operand, which are extended as `signed` says.
#[inline(always)]
pub fn fixed(shape: impl Shaped, run: &mut Run, signed: bool, operation: impl Fn(&Fixed, Lane, i128, i128) -> i128) {
    let unit = Fixed { vxrm: run.cpu.vxrm, saturated: Cell::new(false) };
    each(
        shape,
        run,
        #[inline(always)]
        |lane| match signed {
            true => operation(&unit, lane, lane.sa().into(), lane.sb().into()),
            false => operation(&unit, lane, lane.a.into(), lane.b.into()),
        },
    );
    if unit.saturated.get() {
        run.cpu.vxsat = Sticky::new(true);
    }
}
