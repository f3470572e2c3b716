//! The registers as gdb numbers and describes them.

use std::num::NonZeroUsize;

use gdbstub::arch::{Arch, RegId, Registers};
use rvrun_frontend::table::{F_NAMES, X_NAMES};
use rvrun_frontend::{Cpu, Features, Isa};

pub enum Riscv64 {}

impl Arch for Riscv64 {
    type Usize = u64;
    type Registers = Core;
    type BreakpointKind = usize;
    type RegId = Register;
}

/// The integer registers and pc, which gdb reads at once. It asks for the others one by one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Core {
    pub x: [u64; 32],
    pub pc: u64,
}

impl Registers for Core {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        self.pc
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        self.x.iter().chain([&self.pc]).flat_map(|word| word.to_le_bytes()).map(Some).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        let words = bytes.as_chunks().0.get(..33).ok_or(())?;
        self.x.iter_mut().chain([&mut self.pc]).zip(words).for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
        Ok(())
    }
}

struct Control {
    name: &'static str,
    feature: Features,
    read: fn(&Cpu) -> u64,
    write: Option<fn(&mut Cpu, u64)>,
}

const fn control(name: &'static str, feature: Features, read: fn(&Cpu) -> u64, write: fn(&mut Cpu, u64)) -> Control {
    Control { name, feature, read, write: Some(write) }
}

#[rustfmt::skip]
static CONTROLS: [Control; 10] = [
    control("fflags", Features::F, |cpu| cpu.header.float.flags.into(), |cpu, value| cpu.header.float.flags = value as u8 & 31),
    control("frm", Features::F, |cpu| cpu.header.float.mode.into(), |cpu, value| cpu.header.float.mode = value as u8 & 7),
    control("fcsr", Features::F, |cpu| cpu.fcsr().into(), |cpu, value| cpu.set_fcsr(value as u32)),
    control("vstart", Features::V, |cpu| cpu.vstart, |cpu, value| cpu.vstart = value % (8 * cpu.vlenb())),
    control("vxsat", Features::V, |cpu| cpu.vcsr() & 1, |cpu, value| cpu.set_vcsr(cpu.vcsr() & !1 | value & 1)),
    control("vxrm", Features::V, |cpu| cpu.vxrm, |cpu, value| cpu.vxrm = value & 3),
    control("vcsr", Features::V, Cpu::vcsr, Cpu::set_vcsr),
    control("vl", Features::V, |cpu| cpu.vl, |cpu, value| cpu.configure_vectors(cpu.vtype, value)),
    control("vtype", Features::V, |cpu| cpu.vtype, |cpu, value| cpu.configure_vectors(value, cpu.vl)),
    Control { name: "vlenb", feature: Features::V, read: Cpu::vlenb, write: None },
];

const PC: usize = 32;
const FIRST_F: usize = 33;
const FIRST_V: usize = FIRST_F + 32;
const FIRST_CONTROL: usize = FIRST_V + 32;

#[derive(Clone, Copy, Debug)]
pub struct Register(usize);

impl RegId for Register {
    fn from_raw_id(number: usize) -> Option<(Self, Option<NonZeroUsize>)> {
        (number < FIRST_CONTROL + CONTROLS.len()).then_some((Self(number), None))
    }
}

impl Register {
    fn vector_range(self, cpu: &Cpu) -> std::ops::Range<usize> {
        let (index, size) = (self.0 - FIRST_V, cpu.vlenb() as usize);
        index * size..(index + 1) * size
    }

    pub fn read(self, cpu: &Cpu) -> Vec<u8> {
        let word = match self.0 {
            ..PC => cpu.x[self.0],
            PC => cpu.header.pc,
            FIRST_F..FIRST_V => cpu.f[self.0 - FIRST_F],
            FIRST_V..FIRST_CONTROL => return cpu.vector_bytes()[self.vector_range(cpu)].into(),
            _ => (CONTROLS[self.0 - FIRST_CONTROL].read)(cpu),
        };
        word.to_le_bytes().into()
    }

    /// Fails if the register is read-only, or `bytes` is not of its size.
    pub fn write(self, cpu: &mut Cpu, bytes: &[u8]) -> Option<()> {
        let word = || bytes.try_into().ok().map(u64::from_le_bytes);
        match self.0 {
            0 => {}
            1..PC => cpu.x[self.0] = word()?,
            PC => cpu.header.pc = word()? & !1,
            FIRST_F..FIRST_V => cpu.f[self.0 - FIRST_F] = word()?,
            FIRST_V..FIRST_CONTROL => {
                let range = Some(self.vector_range(cpu)).filter(|range| range.len() == bytes.len())?;
                cpu.vector_bytes_mut()[range].copy_from_slice(bytes);
            }
            _ => CONTROLS[self.0 - FIRST_CONTROL].write?(cpu, word()?),
        }
        Some(())
    }
}

/// The target description.
pub fn describe(isa: &Isa) -> String {
    let register = |name: &str, bits: u32, ty: &str, number: usize| {
        format!(r#"<reg name="{name}" bitsize="{bits}" type="{ty}" regnum="{number}"/>"#)
    };
    let feature = |name: &str, needs: Features, body: String| match isa.features.contains(needs) {
        true => format!(r#"<feature name="org.gnu.gdb.riscv.{name}">{body}</feature>"#),
        false => String::new(),
    };
    let controls = |feature: Features| -> String {
        let chosen = CONTROLS.iter().zip(FIRST_CONTROL..).filter(|(control, _)| control.feature == feature);
        chosen.map(|(control, number)| register(control.name, 64, "int", number)).collect()
    };
    let integers = X_NAMES.into_iter().chain(["pc"]).zip(0..).map(|(name, number)| match name {
        "pc" | "ra" => register(name, 64, "code_ptr", number),
        "sp" | "gp" | "tp" | "s0" => register(name, 64, "data_ptr", number),
        _ => register(name, 64, "int", number),
    });
    let floats = F_NAMES.into_iter().zip(FIRST_F..).map(|(name, number)| register(name, 64, "ieee_double", number));

    let views =
        [("b", "uint8", 8), ("s", "uint16", 16), ("w", "uint32", 32), ("l", "uint64", 64), ("q", "uint128", 128)];
    let views = views.into_iter().chain([("f", "ieee_single", 32), ("d", "ieee_double", 64)]);
    let (mut vectors, mut fields) = (String::new(), String::new());
    for (name, element, bits) in views {
        vectors += &format!(r#"<vector id="view_{name}" type="{element}" count="{}"/>"#, isa.vlen / bits);
        fields += &format!(r#"<field name="{name}" type="view_{name}"/>"#);
    }
    vectors += &format!(r#"<union id="views">{fields}</union>"#);
    vectors.extend((0..32).map(|index| register(&format!("v{index}"), isa.vlen, "views", FIRST_V + index)));

    let features = [
        feature("cpu", Features::I, integers.collect()),
        feature("fpu", Features::F, floats.collect::<String>() + &controls(Features::F)),
        feature("vector", Features::V, vectors),
        feature("csr", Features::V, controls(Features::V)),
    ];
    format!("<target><architecture>riscv:rv64</architecture><osabi>GNU/Linux</osabi>{}</target>", features.concat())
}
