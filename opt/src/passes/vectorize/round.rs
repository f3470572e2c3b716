//! Plans the loop on lanes, and judges from how many trips on it pays.

use super::Refusal;
use super::carried::Param;
use super::entry::Entry;
use super::graph::Graph;
use super::lanes::Lanes;
use super::motion::{Motion, Role};
use super::streams::{self, Stream};
use super::trip::Trip;
use crate::widths::Widths;
use rustc_hash::{FxHashMap, FxHashSet};
use rvrun_ir::{Cond, Effects, Form, Inst, Op, Type, Value};

/// In ops, as all costs are.
const LOOP_COST: i64 = 3;

/// A loop that needs more trips than this to pay seldom has them.
const MAX_LEAST_TRIPS: i64 = 64;

/// The loop on lanes, as nodes of the graph.
pub struct Round {
    pub lanes: i64,
    pub least_trips: i64,
    /// The `setcond`s that must hold, in the order in which they are safe to compute. The first two fail for a short loop.
    pub checks: Vec<Value>,
    /// The first counts trips.
    pub params: Vec<Param>,
    /// The `setcond` that holds if another round follows.
    pub goes_on: Value,
    /// What must be computed before the stores.
    pub values: Vec<Value>,
    pub stores: Vec<Value>,
    /// The stores to `env` afterwards.
    pub results: Vec<Inst>,
    /// The offset of the guest instruction of each access.
    pub places: FxHashMap<Value, i64>,
}

impl Round {
    /// With the narrowest lanes that will do.
    pub fn plan(graph: &mut Graph, trip: &Trip, has_threads: bool) -> Result<Round, Refusal> {
        let mut motion = Motion::of(graph, trip)?;
        let mut entry = Entry::new(graph, &mut motion, trip)?;
        let streams = streams::find(graph, &mut motion, trip)?;
        streams.iter().for_each(|stream| entry.trust_step(graph, &mut motion, stream.base));
        let gathers = motion.carried.iter().any(|carried| matches!(carried.role, Role::Gathering { .. }));
        if !gathers && !streams.iter().any(|stream| stream.is_store) {
            return Err("it neither stores nor gathers");
        }
        let attempt = |bits| {
            let (widths, counter) = (Widths::new(&graph.nodes), graph.param(Type::I64));
            let (params, places, made) = Default::default();
            let (motion, entry) = (&mut motion, entry.clone());
            Round::with(
                Lanes { graph, motion, trip, entry, bits, widths, counter, params, places, made },
                &streams,
                has_threads,
            )
        };
        let (mut round, covered) = [8, 16, 32, 64].into_iter().find_map(attempt).ok_or("an op has no form on lanes")?;
        let lanes = round.lanes;
        if has_threads && (round.stores.len() > 1 || streams.iter().any(|stream| stream.overlaps_itself(lanes))) {
            return Err("another thread could see the order of its accesses");
        }
        if round.checks.iter().any(|&check| graph.known_int(check) == Some(0)) {
            return Err("its trips reach the same bytes");
        }
        round.least_trips = round.break_even(graph, trip).ok_or("it would not be faster")?;
        let least = graph.int(round.least_trips);
        round.checks.insert(1, graph.setcond(Cond::Ge, covered, least));
        Ok(round)
    }

    /// Also returns how many trips the rounds may cover.
    fn with(mut lanes: Lanes, streams: &[Stream], has_threads: bool) -> Option<(Round, Value)> {
        lanes.measure()?;
        let (count, repeats) = (lanes.count(), !has_threads && may_repeat(streams));
        let stored = streams.iter().filter(|stream| stream.is_store).map(|stream| lanes.store(stream));
        let stores = stored.collect::<Option<Vec<_>>>()?.concat();
        let mut values: Vec<Value> = stores.iter().map(|&store| lanes.graph[store].arg(0)).collect();
        let mut params = lanes.loop_params()?;
        values.extend(params.iter().map(|param| param.next));
        for &node in &lanes.trip.raising {
            values.push(if lanes.graph[node].op == Op::FSetcond { lanes.mask(node)? } else { lanes.whole(node)? });
        }
        // A load may fault even if nothing uses it.
        for stream in streams.iter().filter(|stream| !stream.is_store && stream.step != 0) {
            for access in &stream.accesses {
                values.push(lanes.load(access.value)?);
            }
        }
        let results = lanes.results(repeats)?;

        let Lanes { graph, trip, mut entry, counter, mut places, .. } = lanes;
        entry.keep_apart(graph, streams, count, repeats, has_threads);
        let covered = graph.with_int(Op::Add, entry.last, repeats.into());
        let (next, end) = (graph.with_int(Op::Add, counter, count), graph.with_int(Op::And, covered, -count));
        params.insert(0, Param { node: counter, first: graph.int(0), next });
        places.extend(trip.accesses.iter().filter(|access| !access.is_store).map(|load| (load.value, load.place)));
        let (checks, goes_on) = ([vec![entry.is_counted], entry.checks].concat(), graph.setcond(Cond::Ne, next, end));
        Some((
            Round { lanes: count, least_trips: 0, checks, params, goes_on, values, stores, results, places },
            covered,
        ))
    }

    /// From how many trips on the rounds save what it costs to enter and leave them.
    fn break_even(&self, graph: &Graph, trip: &Trip) -> Option<i64> {
        let (mut seen, varies) = (FxHashSet::default(), graph.varying());
        let (mut each, mut once) = (LOOP_COST, 0);
        let inside = [&self.values[..], &self.stores].concat();
        let around = self.checks.iter().copied().chain(self.results.iter().map(|store| store.arg(0)));
        for (mut pending, is_inside) in [(inside, true), (around.collect(), false)] {
            while let Some(node) = pending.pop() {
                if seen.insert(node) {
                    *(if is_inside && varies[node] { &mut each } else { &mut once }) += cost(&graph[node]);
                    pending.extend(graph[node].args());
                }
            }
        }
        // A floating-point op is checked for a NaN.
        let plain = (trip.instructions + trip.raising.len()) as i64;
        let saved = Some(self.lanes * plain - each).filter(|&saved| 2 * saved >= each)?;
        Some(self.lanes * ((once + plain) / saved + 1)).filter(|&trips| trips <= MAX_LEAST_TRIPS)
    }
}

/// Whether the rounds take in the last trip, which the plain loop then repeats. That spares a short loop of 8 or 16
/// trips its plain ones, but rules out work in place, which is the greater loss for elements of a word or more.
fn may_repeat(streams: &[Stream]) -> bool {
    let may_update = |store: &Stream, load: &Stream| {
        !load.is_store && load.step == store.step && (load.base == store.base || store.accesses[0].size >= 4)
    };
    !streams.iter().any(|store| store.is_store && streams.iter().any(|load| may_update(store, load)))
}

fn cost(inst: &Inst) -> i64 {
    match (inst.op, inst.form) {
        (op, _) if op.has(Effects::UNPLACED) || op.has(Effects::LOADS_ENV) => 0,
        // It becomes a part of an address, or of the op that it feeds.
        (Op::Mul | Op::Add | Op::Extrl | Op::Bitcast, Form::I64 | Form::I32) => 0,
        (Op::Mul, Form::V8) | (Op::Mul | Op::Sars | Op::Sar, Form::V64) => 4,
        (Op::FMin | Op::FMax | Op::FCmp | Op::ToInts, _) => 5,
        (Op::Dup | Op::Cmp | Op::Bitsel, _) => 2,
        (op, _) if op.has(Effects::FLOAT) => 2,
        _ => 1,
    }
}
