//! Runs a function, one instruction after another.

use super::compute::{compute, holds, lane, signed};
use crate::{Effects, EnvAccess, Function, Header, Inst, MemOp, Op, Trap, Type, Value};
use cranelift_entity::EntityRef;
use std::sync::atomic::{Ordering, fence};

/// An access to guest memory failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault;

/// The world outside `env`. Sizes are in bytes.
pub trait Machine {
    fn load(&mut self, address: u64, size: u32) -> Result<u128, Fault>;
    fn store(&mut self, address: u64, size: u32, value: u128) -> Result<(), Fault>;
    /// Atomically stores `new` if memory holds `expected`, and returns what it held.
    fn compare_exchange(&mut self, address: u64, size: u32, expected: u64, new: u64) -> Result<u64, Fault>;
    fn interrupted(&self) -> bool;
}

/// How a function was left. `Header::pc` says where the guest goes on.
///
/// A guest call leaves too: to forget the caller is always right, as its return is then a jump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Jump,
    Syscall,
    Trap(Trap),
}

#[derive(Default)]
pub struct Evaluator {
    /// Only a wide value has a second half.
    values: Vec<[u128; 2]>,
    passed: Vec<[u128; 2]>,
}

impl Evaluator {
    /// # Safety
    /// `env` must be valid for every access that `function` and its helpers make to it.
    pub unsafe fn run(&mut self, function: &Function, env: *mut Header, machine: &mut impl Machine) -> Exit {
        if self.values.len() < function.value_count() {
            self.values.resize(function.value_count(), [0; 2]);
        }
        let leave = move |pc: u64, exit: Exit| {
            // SAFETY: `env` starts with a header.
            unsafe { (*env).pc = pc };
            exit
        };
        let mut block = function.entry();
        let mut pc = function.base;
        loop {
            let mut first_edge = true;
            for &value in &function[block].insts {
                let inst = &function[value];
                if inst.form.ty() == Type::Wide {
                    // SAFETY: the caller vouches for the function's accesses to `env`.
                    match unsafe { self.by_halves(function, inst, env, machine) } {
                        Ok(halves) => self.values[value.index()] = halves,
                        Err(Fault) => return leave(pc, Exit::Trap(Trap::Fault)),
                    }
                    continue;
                }
                let args = self.operands(function, inst, false);
                let [a, b, c, d] = args.map(|bits| bits as u64);
                let mut result = 0;
                match inst.op {
                    Op::InsnStart => pc = function.address(inst.imm),
                    Op::Order | Op::Hold | Op::Br | Op::Brshared => {}
                    Op::Split => result = args[0],
                    Op::Mb => fence(Ordering::SeqCst),
                    Op::Brcond => first_edge = holds(inst.cond(), a, b, 64),
                    Op::Brpoll => first_edge = machine.interrupted(),
                    Op::GotoTb | Op::CallTb => return leave(function.address(inst.imm), Exit::Jump),
                    Op::GotoPtr | Op::CallPtr | Op::Ret => return leave(a & !1, Exit::Jump),
                    Op::Syscall => return Exit::Syscall,
                    Op::ExitTb => return Exit::Trap(inst.trap()),
                    Op::Call => {
                        let helper = function.calls[inst.imm as usize].helper;
                        // SAFETY: the caller vouches for `env` on behalf of the function's helpers.
                        result = unsafe { (helper.code)(env, a, b, c, d) }.into();
                    }
                    // SAFETY: the caller vouches for the function's accesses to `env`.
                    _ => match unsafe { execute(inst, args, env, machine) } {
                        Ok(bits) => result = bits,
                        Err(Fault) => return leave(pc, Exit::Trap(Trap::Fault)),
                    },
                }
                self.values[value.index()][0] = result;
            }
            let edge = &function[block].edges[usize::from(!first_edge)];
            block = edge.target;
            // An argument may itself be one of the parameters, so read all before writing any.
            self.passed.clear();
            for &arg in &edge.args {
                self.passed.push(self.read(function, arg));
            }
            for (param, &bits) in function[block].params.iter().zip(&self.passed) {
                self.values[param.index()] = bits;
            }
        }
    }

    fn read(&self, function: &Function, value: Value) -> [u128; 2] {
        match function[value].op {
            Op::Addr => [function.address(function[value].imm).into(), 0],
            _ => function.constant(value).map_or(self.values[value.index()], |bits| [bits, 0]),
        }
    }

    /// With one half of those that are wide.
    fn operands(&self, function: &Function, inst: &Inst, is_high: bool) -> [u128; 4] {
        let mut args = [0; 4];
        for (bits, &arg) in args.iter_mut().zip(inst.args()) {
            *bits = self.read(function, arg)[usize::from(is_high && function.type_of(arg) == Type::Wide)];
        }
        args
    }

    /// # Safety
    /// As for `execute`.
    unsafe fn by_halves(
        &self,
        function: &Function,
        inst: &Inst,
        env: *mut Header,
        machine: &mut impl Machine,
    ) -> Result<[u128; 2], Fault> {
        let mut half = |is_high: bool| match inst.op {
            Op::Join => Ok(self.operands(function, inst, false)[usize::from(is_high)]),
            Op::Low | Op::High => Ok(self.operands(function, inst, inst.op == Op::High)[0]),
            // SAFETY: the caller vouches for both halves.
            _ => unsafe { execute(&inst.half(is_high), self.operands(function, inst, is_high), env, machine) },
        };
        Ok([half(false)?, half(true)?])
    }
}

/// An op that computes or accesses memory.
///
/// # Safety
/// `env` must start with a header, and be valid for an access that `inst` makes to it.
unsafe fn execute(inst: &Inst, args: [u128; 4], env: *mut Header, machine: &mut impl Machine) -> Result<u128, Fault> {
    match inst.op {
        op if op.has(Effects::FAULTS) => access_memory(inst, args, machine),
        // SAFETY: `env` starts with a header.
        op if op.is_computed() => Ok(compute(inst, args, unsafe { &mut (*env).float })),
        // SAFETY: the caller vouches for the access.
        _ => Ok(unsafe { access_env(inst, args[0], env) }),
    }
}

fn extend(bits: u128, size: MemOp) -> u128 {
    if size.is_signed() { u128::from(signed(bits as u64, size.bytes() * 8) as u64) } else { bits }
}

/// To the evaluator, `take` is a load and `pass` is a store.
///
/// # Safety
/// `env` must be valid for the access.
unsafe fn access_env(inst: &Inst, stored: u128, env: *mut Header) -> u128 {
    let access = inst.env_access().unwrap_or(EnvAccess::whole(Type::I64, inst.imm as u32));
    let size = access.size.bytes() as usize;
    // SAFETY: the caller vouches for these bytes, and nothing else refers to them meanwhile.
    let place = unsafe { std::slice::from_raw_parts_mut(env.cast::<u8>().add(access.offset as usize), size) };
    if inst.result_type().is_none() {
        place.copy_from_slice(&stored.to_le_bytes()[..size]);
        return 0;
    }
    let mut bytes = [0; 16];
    bytes[..size].copy_from_slice(place);
    extend(u128::from_le_bytes(bytes), access.size)
}

fn access_lanes(inst: &Inst, [base, mask, stored, _]: [u128; 4], machine: &mut impl Machine) -> Result<u128, Fault> {
    let (bits, mut loaded) = (inst.form.lane_bits(), 0);
    for index in (0..inst.form.lane_count()).filter(|&index| lane(mask, index, bits) >> (bits - 1) != 0) {
        let address = (base as u64).wrapping_add_signed(inst.imm + i64::from(index * bits / 8));
        if inst.op == Op::MaskedLd {
            loaded |= machine.load(address, bits / 8)? << (index * bits);
        } else {
            machine.store(address, bits / 8, lane(stored, index, bits).into())?;
        }
    }
    Ok(loaded)
}

fn access_memory(inst: &Inst, args: [u128; 4], machine: &mut impl Machine) -> Result<u128, Fault> {
    let size = inst.mem_op().bytes();
    let [a, b, c, _] = args.map(|bits| bits as u64);
    let mut update = |new: &dyn Fn(u64) -> u64| {
        let mut old = 0;
        loop {
            match machine.compare_exchange(a, size, old, new(old))? {
                seen if seen == old => return Ok(old.into()),
                seen => old = seen,
            }
        }
    };
    let bits = match inst.op {
        Op::MaskedLd | Op::MaskedSt => return access_lanes(inst, args, machine),
        Op::Xchg => update(&|_| b)?,
        Op::FetchAdd => update(&|old| old.wrapping_add(b))?,
        Op::Cmpxchg => machine.compare_exchange(a, size, b, c)?.into(),
        Op::GuestLd => machine.load(a.wrapping_add_signed(inst.imm), size)?,
        _ => machine.store(b.wrapping_add_signed(inst.imm), size, args[0]).map(|()| 0)?,
    };
    Ok(extend(bits, inst.mem_op()))
}
