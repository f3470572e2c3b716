//! Every system call that rvrun serves, in the order of riscv64's numbers. Any other is ENOSYS.
//!
//! A row gives a call's name and the kinds of its arguments. With no handler, the host's call of
//! that name serves it, after paths are translated. Both machines use Linux's generic flags, error
//! numbers, ioctls and, but for those that handlers convert, structures.
//!
//! Left out on purpose are `seccomp` and `rseq`, which would act on rvrun's code and
//! calls, `kexec_load` and `kexec_file_load`, and what riscv64's kernel lacks too. So is io_uring,
//! whose requests reach the kernel with no call in which to convert their structures and paths.

use syscalls::riscv64::Sysno as Guest;

use super::Argument::*;
use super::{Call, SystemCall, aio, clocks, epoll, files, system};
use crate::linux::host::Sysno as Host;
use crate::linux::memory::calls as memory;
use crate::linux::signals::calls as signals;
use crate::linux::{Result, clone, exec, halt, limits, machine, ptrace};

fn forward(call: &mut Call) -> Result {
    call.forward()
}

macro_rules! calls {
    ($($name:ident($($argument:ident),*) $(=> $handler:expr)?;)*) => {
        pub fn find(number: u64) -> Option<&'static SystemCall> {
            match Guest::new(number as usize)? {
                $(Guest::$name => Some(const { &SystemCall::new(&[$($argument),*], calls!(@ $($handler)?), on_host!($name)) }),)*
                _ => None,
            }
        }
    };
    (@) => { forward };
    (@ $handler:expr) => { $handler };
}

macro_rules! on_host {
    (riscv_hwprobe) => {
        None
    };
    (riscv_flush_icache) => {
        None
    };
    ($name:ident) => {
        Some(Host::$name)
    };
}

calls! {
    io_setup(Int, Pointer) => aio::io_setup;
    io_destroy(Address) => aio::io_destroy;
    io_submit(Address, Long, Pointer) => aio::io_submit;
    io_cancel(Address, Address, Pointer) => aio::io_cancel;
    io_getevents(Address, Long, Long, Pointer, Pointer) => aio::io_getevents;
    setxattr(Path, Text, Pointer, Long, Hex);
    lsetxattr(Link, Text, Pointer, Long, Hex);
    fsetxattr(Fd, Text, Pointer, Long, Hex);
    getxattr(Path, Text, Pointer, Long);
    lgetxattr(Link, Text, Pointer, Long);
    fgetxattr(Fd, Text, Pointer, Long);
    listxattr(Path, Pointer, Long);
    llistxattr(Link, Pointer, Long);
    flistxattr(Fd, Pointer, Long);
    removexattr(Path, Text);
    lremovexattr(Link, Text);
    fremovexattr(Fd, Text);
    getcwd(Pointer, Long);
    eventfd2(Int, Hex);
    epoll_create1(Hex);
    epoll_ctl(Fd, Int, Fd, Pointer) => epoll::epoll_ctl;
    epoll_pwait(Fd, Pointer, Int, Int, Pointer, Long) => epoll::epoll_pwait;
    dup(Fd);
    dup3(Fd, Fd, Hex);
    fcntl(Fd, Int, Either);
    inotify_init1(Hex);
    inotify_add_watch(Fd, Place, Hex);
    inotify_rm_watch(Fd, Int);
    ioctl(Fd, Hex, Control);
    ioprio_set(Int, Int, Int);
    ioprio_get(Int, Int);
    flock(Fd, Hex);
    mknodat(Dir, Link, Mode, Hex);
    mkdirat(Dir, Link, Mode);
    unlinkat(Dir, Link, Hex);
    symlinkat(Text, Dir, Link);
    linkat(Dir, Link, Dir, Link, AtFlags);
    umount2(Place, Hex);
    mount(Text, Place, Text, Hex, Pointer);
    pivot_root(Place, Place);
    statfs(Path, Pointer);
    fstatfs(Fd, Pointer);
    truncate(Path, Long);
    ftruncate(Fd, Long);
    fallocate(Fd, Hex, Long, Long);
    faccessat(Dir, Path, Mode);
    chdir(Place);
    fchdir(Fd);
    chroot(Place);
    fchmod(Fd, Mode);
    fchmodat(Dir, Path, Mode);
    fchownat(Dir, Path, Int, Int, AtFlags);
    fchown(Fd, Int, Int);
    openat(Dir, Path, OpenFlags, Mode) => files::openat;
    close(Fd);
    vhangup();
    pipe2(Pointer, Hex);
    quotactl(Hex, Text, Int, Pointer);
    getdents64(Fd, Pointer, Int) => files::getdents64;
    lseek(Fd, Long, Int) => files::lseek;
    read(Fd, Pointer, Long);
    write(Fd, Pointer, Long) => files::write;
    readv(Fd, Buffers, Int);
    writev(Fd, Buffers, Int) => files::write;
    pread64(Fd, Pointer, Long, Long) => files::pread64;
    pwrite64(Fd, Pointer, Long, Long) => files::write;
    preadv(Fd, Buffers, Int, Long);
    pwritev(Fd, Buffers, Int, Long) => files::write;
    sendfile(Fd, Fd, Pointer, Long);
    pselect6(Int, Pointer, Pointer, Pointer, Pointer, MaskAndSize) => signals::masked_indirectly;
    ppoll(Pointer, Int, Pointer, Pointer, Long) => signals::masked::<3>;
    signalfd4(Fd, Pointer, Long, Hex);
    vmsplice(Fd, Buffers, Long, Hex);
    splice(Fd, Pointer, Fd, Pointer, Long, Hex);
    tee(Fd, Fd, Long, Hex);
    readlinkat(Dir, Link, Pointer, Int) => files::readlinkat;
    newfstatat(Dir, Path, Pointer, AtFlags) => files::newfstatat;
    fstat(Fd, Pointer) => files::fstat;
    sync();
    fsync(Fd);
    fdatasync(Fd);
    sync_file_range(Fd, Long, Long, Hex);
    timerfd_create(Int, Hex);
    timerfd_settime(Fd, Hex, Pointer, Pointer);
    timerfd_gettime(Fd, Pointer);
    utimensat(Dir, Path, Pointer, AtFlags);
    acct(Path);
    capget(Pointer, Pointer);
    capset(Pointer, Pointer) => clone::changing_rights;
    personality(Hex);
    exit(Int) => clone::exit;
    exit_group(Int) => clone::exit_group;
    waitid(Int, Int, Pointer, Hex, Pointer);
    set_tid_address(Pointer);
    unshare(Hex) => clone::changing_rights;
    futex(Pointer, Hex, Int, Pointer, Pointer, Hex);
    set_robust_list(Pointer, Long);
    get_robust_list(Int, Pointer, Pointer);
    nanosleep(Pointer, Pointer);
    getitimer(Int, Pointer);
    setitimer(Int, Pointer, Pointer);
    init_module(Pointer, Long, Text);
    delete_module(Text, Hex);
    timer_create(Int, Pointer, Pointer);
    timer_gettime(Int, Pointer);
    timer_getoverrun(Int);
    timer_settime(Int, Hex, Pointer, Pointer);
    timer_delete(Int);
    clock_settime(Int, Pointer);
    clock_gettime(Int, Pointer) => clocks::clock_gettime;
    clock_getres(Int, Pointer) => clocks::clock_getres;
    clock_nanosleep(Int, Hex, Pointer, Pointer);
    syslog(Int, Pointer, Int);
    ptrace(Long, Int, Either, Either) => ptrace::ptrace;
    sched_setparam(Int, Pointer);
    sched_setscheduler(Int, Int, Pointer);
    sched_getscheduler(Int);
    sched_getparam(Int, Pointer);
    sched_setaffinity(Int, Int, Pointer);
    sched_getaffinity(Int, Int, Pointer);
    sched_yield();
    sched_get_priority_max(Int);
    sched_get_priority_min(Int);
    sched_rr_get_interval(Int, Pointer);
    restart_syscall();
    kill(Int, Signal) => halt::send_signal::<1>;
    tkill(Int, Signal) => halt::send_signal::<1>;
    tgkill(Int, Int, Signal) => halt::send_signal::<2>;
    sigaltstack(Pointer, Pointer) => signals::sigaltstack;
    rt_sigsuspend(Pointer, Long) => signals::masked::<0>;
    rt_sigaction(Signal, Pointer, Pointer, Long) => signals::rt_sigaction;
    rt_sigprocmask(Int, Pointer, Pointer, Long) => signals::rt_sigprocmask;
    rt_sigpending(Pointer, Long) => signals::rt_sigpending;
    rt_sigtimedwait(Pointer, Pointer, Pointer, Long) => signals::rt_sigtimedwait;
    rt_sigqueueinfo(Int, Signal, Pointer) => halt::send_signal::<1>;
    rt_sigreturn() => signals::rt_sigreturn;
    setpriority(Int, Int, Int);
    getpriority(Int, Int);
    reboot(Hex, Hex, Hex, Pointer);
    setregid(Int, Int) => clone::changing_rights;
    setgid(Int) => clone::changing_rights;
    setreuid(Int, Int) => clone::changing_rights;
    setuid(Int) => clone::changing_rights;
    setresuid(Int, Int, Int) => clone::changing_rights;
    getresuid(Pointer, Pointer, Pointer);
    setresgid(Int, Int, Int) => clone::changing_rights;
    getresgid(Pointer, Pointer, Pointer);
    setfsuid(Int);
    setfsgid(Int);
    times(Pointer);
    setpgid(Int, Int);
    getpgid(Int);
    getsid(Int);
    setsid();
    getgroups(Int, Pointer);
    setgroups(Int, Pointer) => clone::changing_rights;
    uname(Pointer) => system::uname;
    sethostname(Pointer, Int);
    setdomainname(Pointer, Int);
    getrlimit(Int, Pointer) => limits::getrlimit;
    setrlimit(Int, Pointer) => limits::setrlimit;
    getrusage(Int, Pointer);
    umask(Mode);
    prctl(Int, Hex, Hex, Hex, Hex) => system::prctl;
    getcpu(Pointer, Pointer) => clocks::getcpu;
    gettimeofday(Pointer, Pointer) => clocks::gettimeofday;
    settimeofday(Pointer, Pointer);
    adjtimex(Pointer);
    getpid();
    getppid();
    getuid();
    geteuid();
    getgid();
    getegid();
    gettid();
    sysinfo(Pointer);
    mq_open(Text, OpenFlags, Mode, Pointer);
    mq_unlink(Text);
    mq_timedsend(Fd, Pointer, Long, Int, Pointer);
    mq_timedreceive(Fd, Pointer, Long, Pointer, Pointer);
    mq_notify(Fd, Pointer);
    mq_getsetattr(Fd, Pointer, Pointer);
    msgget(Hex, Hex);
    msgctl(Int, Int, Pointer);
    msgrcv(Int, Pointer, Long, Long, Hex);
    msgsnd(Int, Pointer, Long, Hex);
    semget(Hex, Int, Hex);
    semctl(Int, Int, Int, Either) => system::semctl;
    semtimedop(Int, Pointer, Int, Pointer);
    semop(Int, Pointer, Int);
    shmget(Hex, Long, Hex);
    shmctl(Int, Int, Pointer);
    shmat(Int, Address, Hex) => memory::shmat;
    shmdt(Address) => memory::shmdt;
    socket(Int, Hex, Int);
    socketpair(Int, Hex, Int, Pointer);
    bind(Fd, Pointer, Int);
    listen(Fd, Int);
    accept(Fd, Pointer, Pointer);
    connect(Fd, Pointer, Int);
    getsockname(Fd, Pointer, Pointer);
    getpeername(Fd, Pointer, Pointer);
    sendto(Fd, Pointer, Long, Hex, Pointer, Int);
    recvfrom(Fd, Pointer, Long, Hex, Pointer, Pointer);
    setsockopt(Fd, Int, Int, SocketOption, Int);
    getsockopt(Fd, Int, Int, Pointer, Pointer);
    shutdown(Fd, Int);
    sendmsg(Fd, Message, Hex);
    recvmsg(Fd, Message, Hex);
    readahead(Fd, Long, Long);
    brk(Address) => memory::brk;
    munmap(Pointer, Long) => memory::munmap;
    mremap(Pointer, Long, Long, Hex, Address) => memory::mremap;
    add_key(Text, Text, Pointer, Long, Int);
    request_key(Text, Text, Text, Int);
    keyctl(Int, Either, Either, Either, Either);
    clone(Hex, Address, Pointer, Address, Pointer) => clone::clone;
    execve(Text, Pointer, Pointer) => exec::execve;
    mmap(Address, Long, Hex, Hex, Fd, Hex) => memory::mmap;
    fadvise64(Fd, Long, Long, Int);
    swapon(Path, Hex);
    swapoff(Path);
    mprotect(Pointer, Long, Hex) => memory::mprotect;
    msync(Pointer, Long, Hex) => memory::on_guest_pages;
    mlock(Pointer, Long) => memory::on_guest_pages;
    munlock(Pointer, Long) => memory::on_guest_pages;
    mlockall(Hex) => memory::mlockall;
    munlockall() => memory::munlockall;
    mincore(Pointer, Long, Pointer) => memory::on_guest_pages;
    madvise(Pointer, Long, Int) => memory::madvise;
    remap_file_pages(Address, Long, Hex, Long, Hex) => memory::replacing_contents;
    mbind(Pointer, Long, Int, Pointer, Long, Hex);
    get_mempolicy(Pointer, Pointer, Long, Pointer, Hex);
    set_mempolicy(Int, Pointer, Long);
    migrate_pages(Int, Long, Pointer, Pointer);
    move_pages(Int, Long, Pointer, Pointer, Pointer, Hex);
    rt_tgsigqueueinfo(Int, Int, Signal, Pointer) => halt::send_signal::<2>;
    perf_event_open(Pointer, Int, Int, Fd, Hex);
    accept4(Fd, Pointer, Pointer, Hex);
    recvmmsg(Fd, Messages, Int, Hex, Pointer);
    riscv_hwprobe(Pointer, Long, Long, Pointer, Hex) => machine::riscv_hwprobe;
    riscv_flush_icache(Pointer, Pointer, Hex) => memory::riscv_flush_icache;
    wait4(Int, Pointer, Hex, Pointer);
    prlimit64(Int, Int, Pointer, Pointer) => limits::prlimit64;
    fanotify_init(Hex, Hex);
    fanotify_mark(Fd, Hex, Hex, Dir, Place);
    name_to_handle_at(Dir, Link, Pointer, Pointer, AtFlags);
    open_by_handle_at(Fd, Pointer, OpenFlags);
    clock_adjtime(Int, Pointer);
    syncfs(Fd);
    setns(Fd, Hex) => clone::changing_rights;
    sendmmsg(Fd, Messages, Int, Hex);
    process_vm_readv(Int, Buffers, Long, Buffers, Long, Hex);
    process_vm_writev(Int, Buffers, Long, Buffers, Long, Hex);
    kcmp(Int, Int, Int, Hex, Hex);
    finit_module(Fd, Text, Hex);
    sched_setattr(Int, Pointer, Hex);
    sched_getattr(Int, Pointer, Int, Hex);
    renameat2(Dir, Link, Dir, Link, Hex);
    getrandom(Pointer, Long, Hex);
    memfd_create(Text, Hex);
    bpf(Int, BpfAttributes, Int);
    execveat(Fd, Text, Pointer, Pointer, AtFlags) => exec::execveat;
    userfaultfd(Hex);
    membarrier(Hex, Hex, Int) => memory::membarrier;
    mlock2(Pointer, Long, Hex) => memory::on_guest_pages;
    copy_file_range(Fd, Pointer, Fd, Pointer, Long, Hex);
    preadv2(Fd, Buffers, Int, Long, Long, Hex);
    pwritev2(Fd, Buffers, Int, Long, Long, Hex) => files::write;
    statx(Dir, Path, AtFlags, Hex, Pointer) => files::statx;
    io_pgetevents(Address, Long, Long, Pointer, Pointer, MaskAndSize) => aio::io_pgetevents;
    pidfd_send_signal(Fd, Signal, Pointer, Hex) => halt::pidfd_send_signal;
    open_tree(Dir, Place, Hex);
    move_mount(Dir, Place, Dir, Place, Hex);
    fsopen(Text, Hex);
    fsconfig(Fd, Int, Text, Pointer, Int);
    fsmount(Fd, Hex, Hex);
    fspick(Dir, Place, Hex);
    pidfd_open(Int, Hex);
    clone3(Pointer, Long) => clone::clone3;
    close_range(Fd, Fd, Hex);
    openat2(Fd, Text, Pointer, Long) => files::openat2;
    pidfd_getfd(Fd, Fd, Hex);
    faccessat2(Dir, Path, Mode, AtFlags);
    process_madvise(Fd, Buffers, Long, Int, Hex);
    epoll_pwait2(Fd, Pointer, Int, Pointer, Pointer, Long) => epoll::epoll_pwait;
    mount_setattr(Dir, Place, AtFlags, Pointer, Long);
    quotactl_fd(Fd, Hex, Int, Pointer);
    landlock_create_ruleset(Pointer, Long, Hex);
    landlock_add_rule(Fd, Int, Pointer, Hex);
    landlock_restrict_self(Fd, Hex) => clone::changing_rights;
    memfd_secret(Hex);
    process_mrelease(Fd, Hex);
    futex_waitv(Futexes, Int, Hex, Pointer, Int);
    set_mempolicy_home_node(Pointer, Long, Long, Hex);
    cachestat(Fd, Pointer, Pointer, Hex);
    fchmodat2(Dir, Path, Mode, AtFlags);
    futex_wake(Pointer, Hex, Int, Hex);
    futex_wait(Pointer, Hex, Hex, Hex, Pointer, Int);
    futex_requeue(FutexPair, Hex, Int, Int);
    statmount(Pointer, Pointer, Long, Hex);
    listmount(Pointer, Pointer, Long, Hex);
    lsm_get_self_attr(Int, Pointer, Pointer, Hex);
    lsm_set_self_attr(Int, Pointer, Int, Hex);
    lsm_list_modules(Pointer, Pointer, Hex);
    mseal(Pointer, Long, Hex) => memory::on_guest_pages;
    setxattrat(Dir, Path, AtFlags, Text, Pointer, Long);
    getxattrat(Dir, Path, AtFlags, Text, Pointer, Long);
    listxattrat(Dir, Path, AtFlags, Pointer, Long);
    removexattrat(Dir, Path, AtFlags, Text);
    open_tree_attr(Dir, Place, Hex, Pointer, Long);
    file_getattr(Dir, Path, Pointer, Long, AtFlags);
    file_setattr(Dir, Path, Pointer, Long, AtFlags);
}
