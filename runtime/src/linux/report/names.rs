//! The names of signals, flags and codes. riscv64's values are the host's.

use syscalls::riscv64::Sysno as Guest;

type Table = &'static [(i64, &'static str)];

macro_rules! names {
    ($($name:ident)*) => { &[$((libc::$name as i64, stringify!($name))),*] };
}

/// How to name a value: the bits of `field` hold one of `codes`, and the others are `flags`.
pub struct Names {
    field: u64,
    codes: Table,
    flags: Table,
}

const fn codes(codes: Table) -> Names {
    Names { field: u64::MAX, codes, flags: &[] }
}

const fn flags(flags: Table) -> Names {
    Names { field: 0, codes: &[], flags }
}

const SIGNALS: Table = names!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2
    SIGPIPE SIGALRM SIGTERM SIGSTKFLT SIGCHLD SIGCONT SIGSTOP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGXCPU SIGXFSZ SIGVTALRM
    SIGPROF SIGWINCH SIGIO SIGPWR SIGSYS);

pub const OPEN: Names = Names {
    field: 3,
    codes: names!(O_RDONLY O_WRONLY O_RDWR),
    flags: names!(O_TMPFILE O_SYNC O_CREAT O_EXCL O_NOCTTY O_TRUNC O_APPEND O_NONBLOCK O_DSYNC O_DIRECT O_DIRECTORY
        O_NOFOLLOW O_NOATIME O_CLOEXEC O_PATH),
};
pub const AT: Names = flags(names!(AT_SYMLINK_NOFOLLOW AT_EACCESS AT_SYMLINK_FOLLOW AT_NO_AUTOMOUNT AT_EMPTY_PATH));
const PROTECTION: Names = flags(names!(PROT_NONE PROT_READ PROT_WRITE PROT_EXEC PROT_GROWSDOWN));
const MAP: Names = Names {
    field: libc::MAP_TYPE as u64,
    codes: names!(MAP_SHARED MAP_PRIVATE MAP_SHARED_VALIDATE),
    flags: names!(MAP_FIXED MAP_ANONYMOUS MAP_GROWSDOWN MAP_DENYWRITE MAP_LOCKED MAP_NORESERVE MAP_POPULATE MAP_STACK
        MAP_HUGETLB MAP_FIXED_NOREPLACE),
};
const CLONE: Names = Names {
    field: 0xff,
    codes: SIGNALS,
    flags: names!(CLONE_VM CLONE_FS CLONE_FILES CLONE_SIGHAND CLONE_PIDFD CLONE_VFORK CLONE_PARENT CLONE_THREAD CLONE_NEWNS
        CLONE_SYSVSEM CLONE_SETTLS CLONE_PARENT_SETTID CLONE_CHILD_CLEARTID CLONE_CHILD_SETTID CLONE_NEWUTS CLONE_NEWIPC
        CLONE_NEWUSER CLONE_NEWPID CLONE_NEWNET),
};
const FUTEX: Names = Names {
    field: 0x7f,
    codes: names!(FUTEX_WAIT FUTEX_WAKE FUTEX_REQUEUE FUTEX_CMP_REQUEUE FUTEX_WAKE_OP FUTEX_LOCK_PI FUTEX_UNLOCK_PI
        FUTEX_WAIT_BITSET FUTEX_WAKE_BITSET),
    flags: names!(FUTEX_PRIVATE_FLAG FUTEX_CLOCK_REALTIME),
};
const SOCKET_TYPE: Names = Names {
    field: 0xf,
    codes: names!(SOCK_STREAM SOCK_DGRAM SOCK_RAW SOCK_SEQPACKET),
    flags: names!(SOCK_NONBLOCK SOCK_CLOEXEC),
};
const FAMILY: Names = codes(names!(AF_UNIX AF_INET AF_INET6 AF_NETLINK AF_PACKET));
const ACCESS: Names = flags(names!(F_OK R_OK W_OK X_OK));
const DESCRIPTOR: Names = flags(names!(O_NONBLOCK O_DIRECT O_CLOEXEC));
const REMOVAL: Names = flags(names!(AT_REMOVEDIR));
const REMAP: Names = flags(names!(MREMAP_MAYMOVE MREMAP_FIXED MREMAP_DONTUNMAP));
const WAIT: Names = flags(names!(WNOHANG WUNTRACED WEXITED WCONTINUED WNOWAIT __WALL));
const WHENCE: Names = codes(names!(SEEK_SET SEEK_CUR SEEK_END SEEK_DATA SEEK_HOLE));
const MASKING: Names = codes(names!(SIG_BLOCK SIG_UNBLOCK SIG_SETMASK));
const FCNTL: Names = codes(names!(F_DUPFD F_GETFD F_SETFD F_GETFL F_SETFL F_GETLK F_SETLK F_SETLKW F_DUPFD_CLOEXEC));
const IOCTL: Names = codes(names!(TCGETS TCSETS TCSETSW TIOCGPGRP TIOCSPGRP TIOCGWINSZ FIONREAD FIONBIO FIOCLEX));
const ADVICE: Names = codes(names!(MADV_NORMAL MADV_RANDOM MADV_SEQUENTIAL MADV_WILLNEED MADV_DONTNEED MADV_FREE
    MADV_HUGEPAGE MADV_NOHUGEPAGE));
const CLOCK: Names = codes(names!(CLOCK_REALTIME CLOCK_MONOTONIC CLOCK_PROCESS_CPUTIME_ID CLOCK_THREAD_CPUTIME_ID
    CLOCK_MONOTONIC_RAW CLOCK_REALTIME_COARSE CLOCK_MONOTONIC_COARSE CLOCK_BOOTTIME));
const RESOURCE: Names = codes(names!(RLIMIT_CPU RLIMIT_FSIZE RLIMIT_DATA RLIMIT_STACK RLIMIT_CORE RLIMIT_NPROC
    RLIMIT_NOFILE RLIMIT_MEMLOCK RLIMIT_AS));

/// The names for one argument of a call, where the table of calls knows it only as a number.
pub fn of_argument(call: Guest, index: usize) -> Option<&'static Names> {
    Some(match (call, index) {
        (Guest::mmap | Guest::mprotect, 2) => &PROTECTION,
        (Guest::mmap, 3) => &MAP,
        (Guest::mremap, 3) => &REMAP,
        (Guest::madvise, 2) => &ADVICE,
        (Guest::clone | Guest::unshare, 0) => &CLONE,
        (Guest::futex, 1) => &FUTEX,
        (Guest::socket | Guest::socketpair, 0) => &FAMILY,
        (Guest::socket | Guest::socketpair, 1) => &SOCKET_TYPE,
        (Guest::faccessat | Guest::faccessat2, 2) => &ACCESS,
        (Guest::pipe2, 1) | (Guest::dup3, 2) | (Guest::accept4, 3) | (Guest::epoll_create1, 0) => &DESCRIPTOR,
        (Guest::unlinkat, 2) => &REMOVAL,
        (Guest::wait4, 2) | (Guest::waitid, 3) => &WAIT,
        (Guest::lseek, 2) => &WHENCE,
        (Guest::rt_sigprocmask, 0) => &MASKING,
        (Guest::fcntl, 1) => &FCNTL,
        (Guest::ioctl, 1) => &IOCTL,
        (Guest::clock_gettime | Guest::clock_getres | Guest::clock_nanosleep | Guest::timer_create, 0) => &CLOCK,
        (Guest::getrlimit | Guest::setrlimit, 0) | (Guest::prlimit64, 1) => &RESOURCE,
        _ => return None,
    })
}

fn find(table: Table, value: u64) -> Option<&'static str> {
    table.iter().find(|row| row.0 as u64 == value).map(|row| row.1)
}

pub fn signal(number: i32) -> String {
    find(SIGNALS, number as u64).map_or_else(|| number.to_string(), String::from)
}

impl Names {
    pub fn spell(&self, value: u32) -> String {
        let code = find(self.codes, u64::from(value) & self.field);
        let mut rest = if code.is_some() { u64::from(value) & !self.field } else { value.into() };
        let mut parts = Vec::from_iter(code.map(String::from));
        for &(bits, name) in self.flags {
            if rest & bits as u64 == bits as u64 && (bits != 0 || value == 0) {
                rest &= !bits as u64;
                parts.push(name.into());
            }
        }
        if rest != 0 {
            parts.push(format!("{rest:#x}"));
        }
        if parts.is_empty() { "0".into() } else { parts.join("|") }
    }
}
