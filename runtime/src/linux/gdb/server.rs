//! The thread that serves gdb. It has a table of descriptors to itself, so the guest sees none of them.

use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd};
use std::sync::mpsc;
use std::time::Duration;

use gdbstub::common::Signal;
use gdbstub::conn::ConnectionExt;
use gdbstub::stub::run_blocking::{self, BlockingEventLoop, WaitForStopReasonError};
use gdbstub::stub::{DisconnectReason, GdbStub};

use super::board::{Event, Order};
use super::connection::{self, Link};
use super::target::Guest;
use crate::debug::Endpoint;
use crate::engine::without_signals;
use crate::linux::host::{self, Sysno};
use crate::linux::process::Process;
use crate::linux::{Error, lock};

/// How soon the server notices that gdb wants to interrupt a running guest.
const PATIENCE: Duration = Duration::from_millis(20);

const PACKET_BYTES: usize = 64 << 10;

/// Waits for gdb to connect. The guest then stops before its first instruction.
pub fn start(process: &Process, endpoint: &Endpoint) -> Result<(), Error> {
    let failed = |cause| Error::Debugger { endpoint: endpoint.clone(), cause };
    let socket = connection::accept(endpoint).map_err(failed)?;
    process.program.engine.require_precise_faults();
    lock(&process.actions).defer_deaths();
    let (fd, guest, (reply, has_own_table)) = (socket.as_raw_fd(), Guest::new(&process.program), mpsc::channel());
    let body = move || {
        _ = reply.send(keep_only(fd as u64));
        // SAFETY: the descriptor is either this thread's own copy, or `start` gives it up.
        serve(guest, unsafe { OwnedFd::from_raw_fd(fd) });
    };
    without_signals(|| std::thread::Builder::new().spawn(body)).map_err(failed)?;
    if has_own_table.recv() != Ok(true) {
        _ = socket.into_raw_fd();
    }
    Ok(())
}

/// Gives the thread a table with only `fd` and standard error in it, if the kernel can.
fn keep_only(fd: u64) -> bool {
    // SAFETY: only this thread's new copies are closed, and nothing owns them.
    let close =
        |first, last| unsafe { host::call(Sysno::close_range, [first, last, libc::CLOSE_RANGE_UNSHARE.into()]) };
    let is_unshared = close(fd.max(2) + 1, u32::MAX.into()).is_ok();
    (0..fd).filter(|&other| is_unshared && other != 2).for_each(|other| _ = close(other, other));
    is_unshared
}

fn serve(mut guest: Guest, socket: OwnedFd) {
    drop(guest.debugger().wait_until(|board| !board.threads.is_empty()));
    drop(guest.debugger().wait_for_stop());
    let stub = GdbStub::builder(Link::new(socket)).packet_buffer_size(PACKET_BYTES).build();
    match stub.expect("the buffer is allocated").run_blocking::<Guest>(&mut guest) {
        // SAFETY: the call touches no memory.
        Ok(DisconnectReason::Kill) => _ = unsafe { libc::kill(host::process_id(), libc::SIGKILL) },
        Ok(_) => {}
        Err(error) => _ = writeln!(io::stderr(), "rvrun: going on without gdb: {error}"),
    }
    let breakpoints = std::mem::take(&mut guest.debugger().board().breakpoints);
    breakpoints.into_iter().for_each(|pc| guest.program.engine.set_breakpoint(pc, false));
    guest.debugger().change(|board| {
        board.has_detached = true;
        board.watchpoints.clear();
        // A process that has reported its end must not get any further.
        if !guest.has_ended {
            board.first_order = Order::Continue;
            board.threads.values_mut().for_each(|thread| thread.order = Order::Continue);
        }
    });
}

impl BlockingEventLoop for Guest {
    type Target = Guest;
    type Connection = Link;
    type StopReason = Event;

    fn wait_for_stop_reason(
        guest: &mut Guest,
        link: &mut Link,
    ) -> Result<run_blocking::Event<Event>, WaitForStopReasonError<io::Error, io::Error>> {
        while link.peek().map_err(WaitForStopReasonError::Connection)?.is_none() {
            if let Some(event) = guest.debugger().take_event(PATIENCE) {
                guest.has_ended = matches!(event, Event::Exited(_) | Event::Terminated(_));
                return Ok(run_blocking::Event::TargetStopped(event));
            }
        }
        link.read().map(run_blocking::Event::IncomingData).map_err(WaitForStopReasonError::Connection)
    }

    fn on_interrupt(guest: &mut Guest) -> io::Result<Option<Event>> {
        guest.debugger().change(|board| {
            let first = board.threads.keys().next();
            board.event = board.event.or(first.map(|&tid| Event::SignalWithThread { tid, signal: Signal::SIGINT }));
            board.stop_all();
        });
        Ok(None)
    }
}
