//! Serves a call whose pointers may have tags, which the host would refuse.
//!
//! A structure that holds pointers reaches the host as a copy without them. One that cannot be read, or
//! is too long, goes as it is, so that the host gives its error.

use object::pod::{bytes_of_slice, bytes_of_slice_mut};
use rvrun_frontend::Cpu;

use super::{Argument, SystemCall, nested};
use crate::linux::memory::PAGE;
use crate::linux::tags::untagged;
use crate::linux::task::Task;
use crate::linux::{Result, guest, host};

/// Linux takes no more buffers, messages or futexes at once.
const MAX_ITEMS: u64 = libc::UIO_MAXIOV as u64;

/// A structure's size in words, and which of them is a pointer.
type Layout = (usize, usize);

pub const IOVEC: Layout = (2, 0);
const MASK_AND_SIZE: Layout = (2, 0);
const FUTEX_WAITV: Layout = (3, 1);
const MSGHDR_WORDS: usize = 7;
const MMSGHDR_WORDS: usize = 8;

struct Duplicate {
    original: u64,
    /// What the host was given, and what it has made of that.
    before: Vec<u64>,
    words: Vec<u64>,
}

#[derive(Default)]
pub struct Duplicates(Vec<Duplicate>);

#[cold]
pub fn serve(row: &SystemCall, task: &mut Task, cpu: &mut Cpu, mut args: [u64; 6]) -> Result {
    let mut duplicates = Duplicates::default();
    for (index, kind) in row.arguments.iter().enumerate().filter(|(_, kind)| kind.may_have_tag()) {
        let (address, count) = (untagged(args[index]), args.get(index + 1).map_or(0, |&next| u64::from(next as u32)));
        args[index] = match kind {
            Argument::Buffers => duplicates.array(address, count, IOVEC),
            Argument::MaskAndSize => duplicates.array(address, 1, MASK_AND_SIZE),
            Argument::Futexes => duplicates.array(address, count, FUTEX_WAITV),
            Argument::FutexPair => duplicates.array(address, 2, FUTEX_WAITV),
            Argument::Message => duplicates.messages(address, 1, MSGHDR_WORDS),
            Argument::Messages => {
                // Linux goes as far as it can read.
                let is_readable = |&number: &u64| {
                    guest::get::<[u64; MMSGHDR_WORDS]>(address.wrapping_add(number * 8 * MMSGHDR_WORDS as u64)).is_ok()
                };
                args[index + 1] = ((0..count.min(MAX_ITEMS)).take_while(is_readable).count() as u64).max(count.min(1));
                duplicates.messages(address, args[index + 1], MMSGHDR_WORDS)
            }
            Argument::Control => duplicates.structure(address, nested::of_ioctl(args[1] as u32)),
            Argument::BpfAttributes => duplicates.structure(address, (count, nested::of_bpf(args[0] as u32))),
            Argument::SocketOption => {
                duplicates.structure(address, (count, nested::of_socket_option(args[1] as i32, args[2] as i32)))
            }
            _ => address,
        };
    }
    let outcome = row.serve(task, cpu, args);
    duplicates.write_back().and(outcome)
}

impl Duplicates {
    pub fn array(&mut self, address: u64, count: u64, (size, pointer): Layout) -> u64 {
        self.add(address, count, size, |_, item| item[pointer] = untagged(item[pointer]))
    }

    fn messages(&mut self, address: u64, count: u64, size: usize) -> u64 {
        self.add(address, count, size, |duplicates, message| {
            if let [name, _, buffers, buffer_count, control, ..] = message {
                (*name, *control) = (untagged(*name), untagged(*control));
                *buffers = duplicates.array(untagged(*buffers), *buffer_count, IOVEC);
            }
        })
    }

    /// Copies a structure of `size` bytes, if one of its pointers has a tag.
    fn structure(&mut self, original: u64, (size, pointers): (u64, nested::Words)) -> u64 {
        // `bpf` writes its results even past the size that it is given.
        let mut words = vec![0; if pointers.is_empty() { 0 } else { PAGE as usize / 8 }];
        let read = bytes_of_slice_mut(&mut words).get_mut(..size as usize).map(|bytes| guest::read(original, bytes));
        if read != Some(Ok(())) || pointers.iter().all(|&index| untagged(words[index]) == words[index]) {
            return original;
        }
        pointers.iter().for_each(|&index| words[index] = untagged(words[index]));
        self.keep(original, words)
    }

    /// Copies `count` structures of `size` words, mends each, and returns the address to give the host.
    fn add(&mut self, original: u64, count: u64, size: usize, mend: impl Fn(&mut Self, &mut [u64])) -> u64 {
        let mut words = vec![0; if count <= MAX_ITEMS { count as usize * size } else { 0 }];
        if words.is_empty() || guest::read(original, bytes_of_slice_mut(&mut words)).is_err() {
            return original;
        }
        words.chunks_mut(size).for_each(|item| mend(self, item));
        self.keep(original, words)
    }

    fn keep(&mut self, original: u64, words: Vec<u64>) -> u64 {
        host::output(&mut self.0.push_mut(Duplicate { original, before: words.clone(), words }).words[..])
    }

    /// Gives the guest the lengths and flags that the host has filled in.
    fn write_back(&self) -> Result<()> {
        self.0.iter().try_for_each(|Duplicate { original, before, words }| {
            let bytes = (*original..).zip(bytes_of_slice(words).iter().zip(bytes_of_slice(before)));
            bytes.filter(|(_, (new, old))| new != old).try_for_each(|(address, (new, _))| guest::put(address, new))
        })
    }
}
