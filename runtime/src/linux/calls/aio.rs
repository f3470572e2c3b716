//! Asynchronous I/O, whose requests may have tags in their own addresses and in their buffers'.
//!
//! The host gets a copy of such a request, and names it by that copy's address until it is over.

use rustc_hash::FxHashMap;

use super::Call;
use super::tagged::{Duplicates, IOVEC};
use crate::linux::signals::calls::masked_indirectly;
use crate::linux::tags::{self, untagged};
use crate::linux::{Result, guest, host, lock};

/// `struct iocb`, and the words of it that matter here.
type Request = [u64; 8];
const KEY: usize = 1;
const OPERATION: usize = 2;
const BUFFER: usize = 3;
const LENGTH: usize = 4;

struct StandIn {
    context: u64,
    /// The guest's pointer, with its tag.
    original: u64,
    _request: Box<Request>,
}

/// The copies that the host knows, by their addresses.
#[derive(Default)]
pub struct StandIns(FxHashMap<u64, StandIn>);

pub fn io_setup(call: &mut Call) -> Result {
    // From here on, the kernel may write guest memory at any time.
    call.task.process.program.engine.share_memory(rvrun_opt::Memory::Shared);
    call.forward()
}

pub fn io_submit(call: &mut Call) -> Result {
    let [_, count, list, ..] = call.args;
    if !tags::are_accepted() || count as i64 <= 0 {
        return call.forward();
    }
    for done in 0..count {
        if let Err(error) = submit_one(call, list.wrapping_add(8 * done)) {
            return if done == 0 { Err(error) } else { Ok(done) };
        }
    }
    Ok(count)
}

fn submit_one(call: &mut Call, entry: u64) -> Result {
    const PREAD: u16 = 0;
    const PWRITE: u16 = 1;
    const PREADV: u16 = 7;
    const PWRITEV: u16 = 8;
    call.args[1] = 1;
    let Ok((original, given)) = guest::get(entry).and_then(|pointer| Ok((pointer, guest::get::<Request>(pointer)?)))
    else {
        return call.forward_with(2, entry);
    };
    // The host reads a list of buffers during this call.
    let (mut request, mut buffers) = (Box::new(given), Duplicates::default());
    match given[OPERATION] as u16 {
        PREAD | PWRITE => request[BUFFER] = untagged(given[BUFFER]),
        PREADV | PWRITEV => request[BUFFER] = buffers.array(untagged(given[BUFFER]), given[LENGTH], IOVEC),
        _ => {}
    }
    if untagged(original) == original && *request == given {
        return call.forward_with(2, entry);
    }
    guest::put(original.wrapping_add(8 * KEY as u64), &0u32)?;
    let (address, context) = (host::output(&mut *request), call.args[0]);
    lock(&call.task.process.program.stand_ins).0.insert(address, StandIn { context, original, _request: request });
    let outcome = call.forward_with(2, host::input(&address));
    outcome.inspect_err(|_| drop(lock(&call.task.process.program.stand_ins).0.remove(&address)))
}

/// Linux looks the request up by its address, tag and all.
pub fn io_cancel(call: &mut Call) -> Result {
    let [context, pointer, ..] = call.args;
    let is_meant = |stand_in: &StandIn| (stand_in.context, stand_in.original) == (context, pointer);
    let known = lock(&call.task.process.program.stand_ins);
    let address = known.0.iter().find(|(_, stand_in)| is_meant(stand_in)).map(|(&address, _)| address);
    drop(known);
    call.forward_with(1, address.unwrap_or(untagged(pointer)))
}

pub fn io_destroy(call: &mut Call) -> Result {
    let done = call.forward()?;
    lock(&call.task.process.program.stand_ins).0.retain(|_, stand_in| stand_in.context != call.args[0]);
    Ok(done)
}

pub fn io_getevents(call: &mut Call) -> Result {
    call.forward().and_then(|count| name_originals(call, count))
}

pub fn io_pgetevents(call: &mut Call) -> Result {
    masked_indirectly(call).and_then(|count| name_originals(call, count))
}

/// Puts the guest's pointers into the events that the host has just written.
fn name_originals(call: &Call, count: u64) -> Result {
    const EVENT_BYTES: u64 = 32;
    const REQUEST_AT: u64 = 8;
    let StandIns(known) = &mut *lock(&call.task.process.program.stand_ins);
    for index in 0..if known.is_empty() { 0 } else { count } {
        let field = call.args[3] + index * EVENT_BYTES + REQUEST_AT;
        if let Some(stand_in) = known.remove(&guest::get(field)?) {
            guest::put(field, &stand_in.original)?;
        }
    }
    Ok(count)
}
