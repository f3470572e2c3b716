//! Learns, once for a nest of loops, that the rows which its inner loop walks over are evenly spaced.
//!
//! The nest carries a record: so many entries of each table, from this address on, differ by this
//! stride. It holds only what the guest's own loads gave. When several walks in a row have started at
//! the same entries, the plain loop runs a whole one, and each trip adds its entries to the record.
//! Later walks from there load their first rows, and compute the others.
//!
//! The record stays true, and its entries readable, since the nest has no call and each store either
//! misses the entries or empties it. It is empty where the nest is entered.

use super::copy::go_on_unless;
use super::overlap::{Bytes, Gap, plus};
use super::plan::Plan;
use super::variables::{self, Variable};
use cranelift_entity::EntitySet;
use rvrun_ir::{Block, Builder, Cond, Function, Op, Value};

/// A walk in the plain loop is slow, so a table must first have been walked this often.
const PATIENCE: i64 = 8;
/// A shorter record does not pay for the way into the copy. It must exceed a round of the copy.
const MIN_ENTRIES: i64 = 8;

/// How many entries of each table the record has.
const KNOWN: Variable = Variable(0);
/// How many more walks must start at the same entries. Below zero, they have had their chance.
const WAIT: Variable = Variable(1);
/// The bytes within which all the entries lie.
const LOW: Variable = Variable(2);
const SPAN: Variable = Variable(3);

/// The record of one table.
struct Table {
    first_entry: Variable,
    stride: Variable,
    last_row: Variable,
}

fn table(index: usize) -> Table {
    let [first_entry, stride, last_row] = [4, 5, 6].map(|number| Variable(number + 3 * index));
    Table { first_entry, stride, last_row }
}

/// The blocks in which the next trip may run.
#[derive(Clone, Copy)]
pub struct Ways {
    pub plain: Block,
    /// The copy that loads its rows.
    pub loading: Block,
}

/// What the record says of the trips to come.
pub struct Known {
    /// How many have their rows in it. It is at least `MIN_ENTRIES - 1`.
    pub trips: Value,
    /// For each store that moves, in how many it misses the entries.
    pub limits: Vec<Value>,
    /// For each walk, the last row and the stride.
    pub rows: Vec<Value>,
    /// The way to the loading copy, for trips in which a store may reach the entries.
    pub give_up: Block,
}

/// After a plain trip, takes one of `ways`, unless the record has the rows to come.
pub fn consult(b: &Builder, plan: &Plan, ways: Ways) -> Known {
    let (elsewhere, unknown, usable, give_up) = (b.block(), b.block(), b.block(), b.block());
    let entries: Vec<Value> = plan.walks.iter().map(|walk| Bytes::of(b, walk.load).start(b)).collect();
    for (index, &entry) in entries.iter().enumerate() {
        go_on_unless(b, Cond::Ne, entry, table(index).first_entry.get(b), elsewhere);
    }
    b.brcond(Cond::Geu, KNOWN.get(b), MIN_ENTRIES, usable, unknown);

    let (restart, add) = (b.block(), b.block());
    b.switch_to(unknown);
    WAIT.set(b, b.add(WAIT.get(b), -1));
    go_on_rarely(b, Cond::Eq, WAIT.get(b), give_up);
    KNOWN.set(b, 0);
    LOW.set(b, entries[0]);
    SPAN.set(b, 0);
    b.br(add);

    b.switch_to(elsewhere);
    go_on_rarely(b, Cond::Ne, KNOWN.get(b), restart);
    require_next_entries(b, plan, &entries, restart, give_up);
    b.br(add);

    b.switch_to(add);
    add_entries(b, plan, &entries);
    b.br(ways.plain);

    b.switch_to(restart);
    entries.iter().enumerate().for_each(|(index, &entry)| table(index).first_entry.set(b, entry));
    WAIT.set(b, PATIENCE);
    b.br(give_up);

    b.switch_to(give_up);
    KNOWN.set(b, 0);
    b.br(ways.loading);

    b.switch_to(usable);
    // The plain trip has tested the stores that stay.
    let moving = plan.stores.iter().filter(|&&(_, step)| step != 0);
    Known {
        trips: b.add(KNOWN.get(b), -1),
        limits: moving.map(|&(store, step)| Gap::new(b, store, step, hull(b)).safe_trips(b)).collect(),
        rows: plan.walks.iter().enumerate().flat_map(|(index, walk)| [walk.load, table(index).stride.get(b)]).collect(),
        give_up,
    }
}

/// Goes on, in a cold block, only if `value` compares so with zero.
fn go_on_rarely(b: &Builder, cond: Cond, value: Value, otherwise: Block) {
    let next = b.cold_block();
    b.brcond(cond, value, 0, next, otherwise);
    b.switch_to(next);
}

/// Goes on only if this trip's entries are those after the record's, and keep its strides.
fn require_next_entries(b: &Builder, plan: &Plan, entries: &[Value], other_entry: Block, uneven: Block) {
    let known = KNOWN.get(b);
    for (index, walk) in plan.walks.iter().enumerate() {
        let Table { first_entry, stride, last_row } = table(index);
        let step = plus(b, walk.parent.map_or_else(|| b.int(0), |parent| table(parent).stride.get(b)), walk.step);
        go_on_unless(b, Cond::Ne, entries[index], b.add(first_entry.get(b), b.mul(known, step)), other_entry);
        let distance = b.sub(walk.load, last_row.get(b));
        stride.set(b, b.movcond(Cond::Eq, known, 1, distance, stride.get(b)));
        go_on_unless(b, Cond::Ne, distance, stride.get(b), uneven);
    }
}

fn add_entries(b: &Builder, plan: &Plan, entries: &[Value]) {
    let mut low = LOW.get(b);
    let mut high = b.add(low, SPAN.get(b));
    for (index, (walk, &entry)) in plan.walks.iter().zip(entries).enumerate() {
        (low, high) = (b.binary(Op::Umin, low, entry), b.binary(Op::Umax, high, b.add(entry, 8)));
        table(index).last_row.set(b, walk.load);
    }
    LOW.set(b, low);
    SPAN.set(b, b.sub(high, low));
    KNOWN.set(b, b.add(KNOWN.get(b), 1));
    // This trip may have changed its entries since it loaded them.
    plan.stores.iter().for_each(|&(store, _)| guard(b, store));
}

fn hull(b: &Builder) -> Bytes {
    Bytes { pointer: LOW.get(b), offset: 0, size: SPAN.get(b) }
}

/// Empties the record if `store` reaches its entries.
fn guard(b: &Builder, store: Value) {
    let Gap { room, needed, .. } = Gap::new(b, store, 0, hull(b));
    KNOWN.set(b, b.movcond(Cond::Geu, room, needed, KNOWN.get(b), 0));
}

/// Guards the stores of the nest, and carries the record through it and through the `added` blocks.
pub fn carry(function: &mut Function, plan: &Plan, added: impl Iterator<Item = Block>) {
    for &block in &plan.nest {
        let stores = function[block].insts.iter().copied().filter(|&value| function[value].op == Op::GuestSt);
        let (stores, end) = (stores.collect::<Vec<_>>(), *function.terminator(block));
        function[block].insts.pop();
        let b = Builder::resume(function);
        b.switch_to(block);
        stores.into_iter().for_each(|store| guard(&b, store));
        b.end(end, []);
        // The block had its place already.
        function.layout.pop();
    }
    let mut scope = EntitySet::new();
    scope.extend(plan.nest.iter().copied().chain(added));
    variables::promote(function, &scope, table(plan.walks.len()).first_entry.0);
}
