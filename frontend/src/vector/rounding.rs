//! Lifts `fsrmi`, a conversion to integers and `fsrm` as one conversion that names its rounding mode.
//!
//! Vector instructions have no field for a mode, so that is how compilers spell `floor`, `ceil` and `round`.
//! To change the host's mode is slow, and it lacks the one for `round`. Nothing can stop the guest between the three.

use super::inline::{Site, float::to_integers_in};
use super::rows::float::UNARY;
use crate::lift::Lifter;
use crate::scalar::csr::FRM;
use crate::table::{Insn, decode};
use rvrun_ir::{Form, Op, Rounding};

impl Lifter<'_> {
    /// Says whether `set`, a `csrrwi`, begins such a sequence. If so, all of it has been lifted.
    pub fn convert_in_one_mode(&self, set: &Insn) -> bool {
        let is_setting = set.imm == FRM && set.rd != 0 && set.rs1 <= Rounding::NearestAway as u8;
        is_setting && self.specializes() && self.expand_conversion(set).is_some()
    }

    fn expand_conversion(&self, set: &Insn) -> Option<()> {
        let (isa, places) = (self.target.isa, [self.next_pc(), self.next_pc() + 4]);
        let at = |pc| self.target.code.fetch(pc).and_then(decode).filter(|insn| insn.row.is_available(isa.features));
        let conversion = at(places[0])?;
        let is_signed =
            ["vfcvt.xu.f.v", "vfcvt.x.f.v"].iter().position(|&name| name == conversion.row.mnemonic())? == 1;
        at(places[1]).filter(|i| (i.row.mnemonic(), i.imm, i.rd, i.rs1) == ("csrrw", FRM, 0, set.rd))?;
        // Halves may need the helper, which rounds in the guest's mode.
        let (vtype, _) = self.vector.get().configuration().filter(|(vtype, _)| vtype.sew() >= 4)?;
        let no_helper = &|| unreachable!("the expansion covers all numbers");
        let site = Site::new(self, &conversion, &UNARY, UNARY.layout(&conversion, vtype, isa), no_helper)?;

        self.set_x(set.rd, self.op(Op::RdMode, Form::None, &[]));
        self.insn_start(places[0]);
        to_integers_in(&site, is_signed, Rounding::from_byte(set.rs1)).expect("wide numbers are always expanded");
        self.insn_start(places[1]);
        self.skip_to(places[1] + 4);
        Some(())
    }
}
