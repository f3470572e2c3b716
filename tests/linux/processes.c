/* fork, vfork, clone and exec. */
#include "check.h"

#include <elf.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

static volatile int shared;
static char stack[1 << 16] __attribute__((aligned(16)));

static void *keep_busy(void *unused) {
    for (char text[64];; shared++) {
        snprintf(text, sizeof text, "%g %d", shared * 0.1, shared);
        munmap(pages(1, RW | PROT_EXEC), PAGE);
    }
    return 0;
}

static void *nothing(void *unused) { return 0; }
static void *start_threads(void *unused) {
    for (;;) pthread_join(start(nothing, 0), 0);
    return 0;
}

TEST(fork_works_while_other_threads_run) {
    start(keep_busy, 0), start(start_threads, 0);
    for (int round = 0; round < 100; round++) EQUAL(IN_CHILD(pages(1, RW), pthread_join(start(nothing, 0), 0)), 0);
    EQUAL(IN_CHILD(get_hot()), 0);
}

static int map_and_leave(void *unused) { return pages(1, RW | PROT_EXEC)[0]; }

TEST(a_copy_with_other_flags_works_while_other_threads_run) {
    start(keep_busy, 0), start(start_threads, 0);
    for (int round = 0; round < 200; round++) EQUAL(status_of(clone(map_and_leave, stack + sizeof stack, CLONE_FS, 0)), 0);
}

TEST(a_vfork_child_shares_memory_but_not_handlers) {
    signal(SIGUSR1, SIG_IGN);
    for (int round = 1; round <= 3; round++) {
        pid_t child = vfork();
        if (!child) signal(SIGUSR1, SIG_DFL), get_hot(), shared = round, _exit(0);
        EQUAL(shared, round);
        EQUAL(status_of(child), 0);
        get_hot();
    }
    EQUAL(signal(SIGUSR1, SIG_DFL), SIG_IGN);
}

/* The C library keeps the signals 32 and 33 from `signal`. */
static void set_action(int signal, void (*action)(int)) { EQUAL(syscall(SYS_rt_sigaction, signal, (void *[4]){action}, 0, 8), 0); }

static void end_vfork_children_by(int fatal) {
    set_action(fatal, SIG_IGN);
    CHECK(!setpgid(0, 0));
    pid_t sender = fork();
    if (!sender)
        for (prctl(PR_SET_PDEATHSIG, SIGKILL);; usleep(100)) kill(0, fatal);
    for (int round = 0; round < 200; round++) {
        pid_t child = vfork();
        if (!child)
            for (set_action(fatal, SIG_DFL);;) munmap(pages(1, RW | PROT_EXEC), PAGE);
        EQUAL(KILLED_BY(status_of(child)), fatal);
        pages(1, RW | PROT_EXEC);
    }
}

TEST(a_vfork_child_may_be_terminated_at_any_point) {
    int signals[] = {SIGTERM, SIGUSR1, SIGRTMAX, 32, 33};
    for (int index = 0; index < 5; index++) EQUAL(IN_CHILD(alarm(30), end_vfork_children_by(signals[index])), 0);
}

TEST(signal_33_keeps_its_action_in_a_hot_program) {
    EQUAL(KILLED_BY(IN_CHILD(set_action(33, SIG_DFL), get_hot(), syscall(SYS_tkill, gettid(), 33))), 33);
    EQUAL(KILLED_BY(IN_CHILD(set_action(33, SIG_DFL), get_hot(), kill(getpid(), 33))), 33);
}

static int map_forever(void *unused) {
    for (;; shared++) munmap(pages(1, RW | PROT_EXEC), PAGE);
    return 0;
}

static void await_progress(void) {
    for (int start = shared; (unsigned)shared - start < 3;) usleep(50);
}

TEST(a_child_in_the_same_memory_may_be_stopped_and_killed_at_any_point) {
    for (int round = 0; round < 120; round++) {
        int fatal = round % 4 ? SIGKILL : SIGTERM, status;
        pid_t child = clone(map_forever, stack + sizeof stack, CLONE_VM | (round % 8 ? 0 : CLONE_SIGHAND) | SIGCHLD, 0);
        await_progress();
        if (round % 4 == 1) kill(child, SIGSTOP), waitpid(child, &status, WUNTRACED), map_and_leave(0);
        if (round % 4 == 2) close((syscall(SYS_pidfd_send_signal, status = syscall(SYS_pidfd_open, child, 0), fatal, 0, 0), status));
        else kill(child, fatal);
        EQUAL(KILLED_BY(status_of(child)), fatal);
        map_and_leave(0);
    }
}

static int ends[2];

static int outlive_parent(void *unused) {
    alarm(30), close(ends[1]);
    return read(ends[0], &(char){0}, 1) + map_and_leave(0);
}

static void leave_a_child_and_a_busy_thread(int how) {
    pipe2(ends, O_CLOEXEC);
    clone(outlive_parent, stack + sizeof stack, CLONE_VM | SIGCHLD, 0);
    start(keep_busy, 0), await_progress();
    if (how == 1) execl("/bin/true", "true", NULL);
    if (how > 1) kill(getpid(), how == 2 ? SIGKILL : SIGTERM), pause();
}

TEST(a_child_in_the_same_memory_outlives_its_parent) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (int round = 0, status; round < 60; round++) {
        EQUAL(IN_CHILD(leave_a_child_and_a_busy_thread(round % 4)), ((int[]){0, 0, SIGKILL, SIGTERM})[round % 4]);
        CHECK(wait(&status) > 0);
        EQUAL(status, 0);
    }
}

static int answer_parent(void *unused) {
    while (shared != 1) {}
    shared = 2;
    return 5;
}

TEST(a_child_in_the_same_memory_runs_beside_its_parent) {
    pid_t child = clone(answer_parent, stack + sizeof stack, CLONE_VM | SIGCHLD, 0);
    shared = 1;
    EQUAL(status_of(child), 5 << 8);
    EQUAL(shared, 2);
}

#ifdef __riscv
static volatile pid_t tracees[2];

/* Counts in s2 and in memory. */
static void *count_up(void *unused) {
    tracees[1] = gettid();
    __asm__ volatile("li s2, 0; counting: addi s2, s2, 1; sw s2, (%0); j counting; counted:" :: "r"(&shared) : "s2");
    return 0;
}

static int read_registers(void *parents_frame) {
    extern char counting[], counted[];
    unsigned long registers[2][40];
    for (int index = 0, status; index < 2; index++) {
        struct iovec buffer = {registers[index], sizeof registers[index]};
        REFUSED(ptrace(PTRACE_GETREGSET, tracees[index], NT_PRSTATUS, &buffer), ESRCH);
        EQUAL(ptrace(PTRACE_ATTACH, tracees[index], 0, 0), 0);
        CHECK(waitpid(tracees[index], &status, __WALL) > 0 && WSTOPSIG(status) == SIGSTOP);
        EQUAL(ptrace(PTRACE_GETREGSET, tracees[index], NT_PRSTATUS, &buffer), 0);
        EQUAL(buffer.iov_len, 32 * 8);
    }
    CHECK((unsigned long)parents_frame - registers[0][2] < PAGE);
    CHECK(registers[1][0] >= (unsigned long)counting && registers[1][0] < (unsigned long)counted);
    CHECK((unsigned)(registers[1][18] - shared) <= 1);
    map_and_leave(0);
    return ptrace(PTRACE_DETACH, tracees[0], 0, 0) | ptrace(PTRACE_DETACH, tracees[1], 0, 0);
}

TEST(a_child_in_the_same_memory_can_read_the_registers_of_its_parents_threads) {
    tracees[0] = gettid();
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    start(count_up, 0);
    for (int round = 0; round < 20; round++) {
        await_progress();
        EQUAL(status_of(clone(read_registers, stack + sizeof stack, CLONE_VM | CLONE_UNTRACED, __builtin_frame_address(0))), 0);
    }
}
#endif

TEST(clone3_gives_a_pidfd_and_can_clear_handlers) {
    int pidfd = -1;
    siginfo_t info;
    signal(SIGUSR1, _exit);
    uint64_t request[12] = {CLONE_PIDFD | 1L << 32, (long)&pidfd, [4] = SIGCHLD};
    pid_t child = syscall(SYS_clone3, request, sizeof request);
    if (!child) _exit(signal(SIGUSR1, SIG_IGN) == SIG_DFL && syscall(SYS_uname, 8) == -1 ? 6 : 1);
    EQUAL(waitid(P_PIDFD, pidfd, &info, WEXITED), 0);
    CHECK(info.si_pid == child && info.si_status == 6);
    request[11] = 1;
    REFUSED(syscall(SYS_clone3, request, sizeof request), E2BIG);
    REFUSED(syscall(SYS_clone3, request, 8), EINVAL);
    REFUSED(clone(answer_parent, stack + sizeof stack, CLONE_THREAD, 0), EINVAL);
}

TEST(a_hot_program_still_has_one_thread_to_unshare) {
    for (int round = 0; round < 5; round++) EQUAL(IN_CHILD(get_hot(), EQUAL(unshare(CLONE_THREAD), 0), get_hot()), 0);
}

TEST(closing_every_descriptor_harms_nothing) {
    get_hot();
    EQUAL(syscall(SYS_close_range, 3, ~0u, 0), 0);
    EQUAL(IN_CHILD(get_hot(), execl(own_path, own_path, "role", "succeed", NULL), _exit(1)), 0);
    EQUAL(dup(0), 3);
}

ROLE(succeed) {}

static char *odd_environment[] = {"LD_BIND_NOW=", "no equals sign", "%A=1", "B=1", "B=2", "QEMU_CPU=x", "RVRUN_X=y", 0};

ROLE(inherit) {
    sigset_t mask;
    SAME_TEXT(arguments[0], "-a name");
    SAME_TEXT(arguments[3], "");
    for (int index = 0; odd_environment[index] || environ[index]; index++) SAME_TEXT(environ[index], odd_environment[index]);
    CHECK(signal(SIGBUS, SIG_DFL) == SIG_IGN && signal(SIGPIPE, SIG_DFL) == SIG_IGN && signal(SIGUSR1, SIG_DFL) == SIG_DFL);
    CHECK(!sigprocmask(SIG_BLOCK, 0, &mask) && sigismember(&mask, SIGSEGV) && !sigismember(&mask, SIGUSR1));
    EQUAL(dup(1), 0);
    EQUAL(dup(1), 3);
}

static void *exec_inherit(void *path) {
    char *words[] = {"-a name", "role", "inherit", "", 0};
    if (path) execve(path, words, odd_environment);
    else fexecve(open(own_path, O_PATH | O_CLOEXEC), words, odd_environment);
    CHECK(!"exec");
    return 0;
}

TEST(exec_passes_on_exactly_what_linux_does) {
    signal(SIGBUS, SIG_IGN), signal(SIGPIPE, SIG_IGN), signal(SIGUSR1, _exit);
    sigprocmask(SIG_BLOCK, only(SIGSEGV), 0);
    syscall(SYS_close_range, 3, ~0u, 0);
    close(0);
    EQUAL(IN_CHILD(exec_inherit(own_path)), 0);
    EQUAL(IN_CHILD(exec_inherit("/proc/self/exe")), 0);
    EQUAL(IN_CHILD(exec_inherit(0)), 0);
    EQUAL(IN_CHILD(start(exec_inherit, own_path), pause()), 0);
}

static void make_file(const char *path, int mode, const char *bytes, long length) {
    unlink(path);
    int file = open(path, O_WRONLY | O_CREAT, mode);
    EQUAL(write(file, bytes, length), length);
    close(file);
}

static void make_script(const char *path, const char *interpreter, const char *rest) {
    char *text;
    CHECK(asprintf(&text, "#!%s%s\n", interpreter, rest) > 0);
    make_file(path, 0700, text, strlen(text));
}

static int spawn(char *path) {
    pid_t child;
    int error = posix_spawn(&child, path, 0, 0, (char *[]){"ignored", "last", 0}, environ);
    return error ? -error : status_of(child);
}

/* The inner script's path is also this role's name. */
ROLE(inner) {
    const char *wanted[] = {own_path, "role", "inner", "two  words", "./outer", "last"};
    for (int index = 0; index < 6; index++) SAME_TEXT(arguments[index], wanted[index]);
    SAME_TEXT((char *)getauxval(AT_EXECFN), "./outer");
    SAME_TEXT(contents(AT_FDCWD, "/proc/self/comm"), "outer\n");
}

TEST(scripts_nest) {
    make_script("inner", own_path, " role");
    make_script("outer", "inner", " two  words ");
    EQUAL(spawn("./outer"), 0);
    make_script("inner", "inner", "");
    EQUAL(spawn("./outer"), -ELOOP);
}

TEST(the_hosts_programs_run_too) {
    make_script("shell", "/bin/sh", "\n[ $1 = last ] && exit 7");
    EQUAL(spawn("./shell"), 7 << 8);
}

TEST(exec_fails_before_the_point_of_no_return) {
    make_file("text", 0700, "text", 4), make_file("plain", 0600, "#!/bin/sh\n", 10), make_script("orphan", "/absent", "");
    make_file("header", 0700, contents(AT_FDCWD, own_path), sizeof(Elf64_Ehdr) + 8);
    EQUAL(spawn("./absent"), -ENOENT);
    EQUAL(spawn("./orphan"), -ENOENT);
    EQUAL(spawn("./text/below"), -ENOTDIR);
    EQUAL(spawn("./text"), -ENOEXEC);
    EQUAL(spawn("./plain"), -EACCES);
    EQUAL(spawn("."), -EACCES);
    CHECK(spawn("./header") < 0);
    REFUSED(syscall(SYS_execve, own_path, (long[]){8, 0}, 0), EFAULT);
    REFUSED(execv(own_path, (char *[]){memset(pages(40, RW), 'x', 39 * PAGE), 0}), E2BIG);
}
