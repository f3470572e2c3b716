//! The ops with effects that a rule may still build on, at one point of a block.

use crate::Location;
use cranelift_entity::SecondaryMap;
use rvrun_ir::{Effects, Function, Inst, Op, Value};

/// Beyond this many stores to `env`, forwarding is left to `mem-copy`, which counts registers.
const WINDOW: usize = 4;

pub struct Recent {
    /// The last stores to `env`, the newest first.
    env_stores: [Option<(Value, Location)>; WINDOW],
    /// The last access to guest memory, if it is a store.
    guest_store: Option<Value>,
    /// False for a device, which need not give back what was stored.
    trusts_guest_memory: bool,
    /// Counts the points at which the rounding mode or the flags may have been read or set.
    epoch: u32,
    float_epochs: SecondaryMap<Value, u32>,
}

impl Recent {
    pub fn new(trusts_guest_memory: bool) -> Recent {
        Recent {
            env_stores: [None; _],
            guest_store: None,
            trusts_guest_memory,
            epoch: 1,
            float_epochs: SecondaryMap::new(),
        }
    }

    pub fn forget(&mut self) {
        (self.env_stores, self.guest_store) = ([None; _], None);
        self.epoch += 1;
    }

    pub fn visit(&mut self, function: &Function, value: Value) {
        let inst = &function[value];
        match inst.op {
            op if op.has(Effects::STORES_ENV) => {
                self.env_stores.copy_within(..WINDOW - 1, 1);
                self.env_stores[0] = inst.env_access().map(|access| (value, Location::in_env(access)));
            }
            op if !op.has(Effects::ORDERED) => {}
            Op::GuestSt if self.trusts_guest_memory => self.guest_store = Some(value),
            op if op.has(Effects::FAULTS) => self.guest_store = None,
            Op::RdFlags | Op::WrFlags | Op::WrMode => self.epoch += 1,
            op if op.has(Effects::FLOAT) => self.float_epochs[value] = self.epoch,
            _ => self.forget(),
        }
    }

    /// The store whose bytes `load` would see, where the two overlap.
    pub fn store_before(&self, load: &Inst) -> Option<Value> {
        let Some(access) = load.env_access() else { return self.guest_store };
        let bytes = Location::in_env(access).bytes();
        self.env_stores.iter().flatten().find(|store| store.1.overlaps(&bytes)).map(|store| store.0)
    }

    /// Whether a floating-point op ran under the current mode, and its flags are still raised and unread.
    pub fn shares_float_state(&self, value: Value) -> bool {
        self.float_epochs[value] == self.epoch
    }
}
