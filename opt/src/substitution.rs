//! Replacements of values by others, collected during a pass and applied in one sweep.

use cranelift_entity::SecondaryMap;
use rvrun_ir::{Function, Value};

#[derive(Default)]
pub struct Substitution(SecondaryMap<Value, Option<Value>>);

impl Substitution {
    pub fn replace(&mut self, old: Value, new: Value) {
        self.0[old] = Some(self.resolve(new));
    }

    pub fn is_replaced(&self, value: Value) -> bool {
        self.0[value].is_some()
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(replacement) = self.0[value] {
            value = replacement;
        }
        value
    }

    /// Rewrites every use, and removes the instructions and parameters that were replaced.
    pub fn apply(&self, function: &mut Function) {
        function.retain_params(|param| !self.is_replaced(param));
        function.retain_insts(|value, _| !self.is_replaced(value));
        function.map_uses(|value| self.resolve(value));
    }
}
