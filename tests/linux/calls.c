/* System calls whose structures differ between riscv64 and x86-64, and bad pointers. */
#include "check.h"

#include <linux/aio_abi.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <net/if.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/uio.h>

TEST(stat_agrees_with_statx) {
    struct stat old;
    struct statx new;
    int file = open(".", O_TMPFILE | O_RDWR, 0640);
    CHECK(!ftruncate(file, 5L << 32) && !futimens(file, (struct timespec[]){{1, 2}, {1L << 33, 4}}));
    CHECK(!syscall(SYS_fstat, file, &old) && !statx(file, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &new));
    CHECK(old.st_size == 5L << 32 && old.st_nlink == 0 && old.st_atim.tv_nsec == 2 && old.st_mtime == 1L << 33);
    CHECK(old.st_ino == new.stx_ino && old.st_mode == new.stx_mode && old.st_uid == new.stx_uid);
    CHECK(old.st_blksize == new.stx_blksize && old.st_ctim.tv_nsec == new.stx_ctime.tv_nsec);
    CHECK(!stat("/dev/null", &old) && S_ISCHR(old.st_mode) && old.st_rdev == 0x103);
}

TEST(epoll_events_keep_their_data) {
    struct epoll_event events[6] = {[5] = {.events = 99}};
    int set = epoll_create1(0), last = -1;
    for (long index = 0; index < 5; index++)
        epoll_ctl(set, EPOLL_CTL_ADD, last = eventfd(1, 0), &(struct epoll_event){EPOLLIN, {.u64 = index << 40 | 7}});
    EQUAL(epoll_wait(set, events, 5, 0), 5);
    for (long index = 0; index < 5; index++) CHECK(events[index].events == EPOLLIN && events[index].data.u64 == (index << 40 | 7));
    EQUAL(events[5].events, 99);
    EQUAL(epoll_ctl(set, EPOLL_CTL_DEL, last, 0), 0);
    EQUAL(syscall(SYS_epoll_pwait2, set, events, 6, &(struct timespec){0}, 0, 0), 4);
}

TEST(a_semaphore_set_reports_its_size_and_times) {
    struct semid_ds before, after;
    int id = semget(IPC_PRIVATE, 3, 0600), failed = semctl(id, 0, IPC_STAT, &before);
    before.sem_perm.mode = 0640;
    failed |= semctl(id, 0, IPC_SET, &before) | semop(id, &(struct sembuf){0, 1}, 1) | semctl(id, 0, IPC_STAT, &after);
    semctl(id, 0, IPC_RMID);
    CHECK(!failed && before.sem_nsems == 3 && before.sem_otime == 0 && before.sem_ctime > 0);
    CHECK(after.sem_perm.mode == 0640 && after.sem_otime >= before.sem_ctime);
}

TEST(a_terminal_takes_termios2) {
    struct termios2 { unsigned input, output, control, local; unsigned char line, keys[19]; unsigned speeds[2]; } modes;
    const unsigned speed_bits = 010017, any_speed = 010000;
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    EQUAL(ioctl(terminal, TCGETS2, &modes), 0);
    modes.control = (modes.control & ~speed_bits) | any_speed, modes.speeds[1] = 12345;
    EQUAL(ioctl(terminal, TCSETS2, &modes), 0);
    modes.speeds[1] = 0;
    CHECK(!ioctl(terminal, TCGETS2, &modes) && modes.speeds[1] == 12345);
}

TEST(the_clocks_agree) {
    struct timespec before, after;
    struct timeval between;
    CHECK(!clock_gettime(CLOCK_REALTIME, &before) && !gettimeofday(&between, 0) && !clock_gettime(CLOCK_REALTIME, &after));
    long microseconds = between.tv_sec * 1000000 + between.tv_usec;
    CHECK(before.tv_sec * 1000000 + before.tv_nsec / 1000 <= microseconds);
    CHECK(microseconds <= after.tv_sec * 1000000 + after.tv_nsec / 1000);
    EQUAL(clock_getres(CLOCK_MONOTONIC, 0), 0);
    REFUSED(clock_gettime(1000, &after), EINVAL);
}

TEST(a_bad_pointer_is_efault_even_with_every_signal_blocked) {
    sigset_t all;
    sigfillset(&all), sigprocmask(SIG_BLOCK, &all, 0);
    long places[] = {8, (long)pages(1, PROT_NONE), 0x0123456789abcde0, -PAGE};
    for (int index = 0; index < 4; index++) {
        long bad = places[index];
        REFUSED(syscall(SYS_openat, AT_FDCWD, bad, 0), EFAULT);
        REFUSED(syscall(SYS_fstat, 0, bad), EFAULT);
        REFUSED(syscall(SYS_uname, bad), EFAULT);
        REFUSED(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, bad), EFAULT);
        REFUSED(syscall(SYS_rt_sigaction, SIGUSR1, bad, 0, 8), EFAULT);
        REFUSED(syscall(SYS_rt_sigprocmask, SIG_BLOCK, 0, bad, 8), EFAULT);
        REFUSED(syscall(SYS_rt_sigsuspend, bad, 8), EFAULT);
        REFUSED(syscall(SYS_sigaltstack, bad, 0), EFAULT);
        REFUSED(syscall(SYS_prlimit64, 0, RLIMIT_AS, bad, 0), EFAULT);
        REFUSED(syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", bad, 100), EFAULT);
        REFUSED(syscall(SYS_epoll_ctl, epoll_create1(0), EPOLL_CTL_ADD, 0, bad), EFAULT);
        REFUSED(syscall(SYS_clone3, bad, 64), EFAULT);
        REFUSED(syscall(SYS_execve, bad, 0, 0), EFAULT);
    }
}

TEST(a_path_may_end_where_memory_does) {
    char *page = pages(3, RW);
    munmap(page + 2 * PAGE, PAGE);
    EQUAL(access(strcpy(page + 2 * PAGE - 2, "."), F_OK), 0);
    REFUSED(access(memset(page, '/', PAGE), F_OK), ENAMETOOLONG);
}

#ifdef __riscv
TEST(what_rvrun_lacks_fails_cleanly) {
    REFUSED(syscall(SYS_ptrace, 0, 0, 0, 0), ENOSYS);
    REFUSED(syscall(SYS_seccomp, 0, 0, 0), ENOSYS);
    REFUSED(syscall(SYS_io_uring_setup, 1, 0), ENOSYS);
    REFUSED(prctl(PR_SET_SECCOMP, 1, 0, 0, 0), EINVAL);
    REFUSED(syscall(250), ENOSYS);
    REFUSED(syscall(1L << 32 | SYS_getpid), ENOSYS);
}

TEST(pointers_inside_structures_may_have_tags) {
    int ends[2], waiting = 0, zero = 0;
    char text[8] = "", control[CMSG_SPACE(sizeof(int))];
    struct iovec out[] = {{TAGGED("ab"), 2}, {TAGGED("cd"), 2}}, in = {TAGGED(text), 3};
    CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    REFUSED(writev(ends[0], out, 2), EFAULT);
    EQUAL(mask_pointers(7, 1), 0);
    EQUAL(writev(ends[0], TAGGED(out), 2), 4);
    CHECK(!ioctl(ends[1], FIONREAD, TAGGED(&waiting)) && waiting == 4);
    struct msghdr message = {.msg_iov = TAGGED(&in), .msg_iovlen = 1, TAGGED(control), sizeof control};
    EQUAL(recvmsg(ends[1], TAGGED(&message), 0), 3);
    SAME_TEXT(text, "abc");
    CHECK(message.msg_flags == MSG_TRUNC && message.msg_controllen == 0 && message.msg_iov == TAGGED(&in));

    /* The third message lies in a page that cannot be read. */
    struct mmsghdr *several = (struct mmsghdr *)(pages(2, RW) + PAGE) - 2;
    mprotect(several + 2, PAGE, PROT_NONE);
    for (int index = 0; index < 2; index++) several[index].msg_hdr = (struct msghdr){0, 0, TAGGED(out), index + 1};
    EQUAL(sendmmsg(ends[0], TAGGED(several), 3, 0), 2);
    CHECK(several[0].msg_len == 2 && several[1].msg_len == 4);
    REFUSED(syscall(SYS_writev, ends[0], TAGGED(several + 2), 1), EFAULT);
    REFUSED(syscall(SYS_writev, ends[0], TAGGED(out), 1025), EINVAL);

    EQUAL(pselect(0, 0, 0, 0, &(struct timespec){0}, TAGGED(only(SIGUSR1))), 0);
    const long size_32 = 2;
    REFUSED(syscall(SYS_futex_waitv, (long[]){1, (long)TAGGED(&zero), size_32}, 1, 0, 0, 0), EAGAIN);
    char *words[] = {TAGGED("sh"), TAGGED("-c"), TAGGED("exit $STATUS"), 0};
    EQUAL(IN_CHILD(execve(TAGGED("/bin/sh"), TAGGED(words), (char *[]){TAGGED("STATUS=9"), 0})), 9 << 8);
}

TEST(asynchronous_requests_may_have_tags) {
    int file = memfd_create("file", 0);
    char text[8] = "";
    aio_context_t context = 0;
    struct io_event events[3];
    struct iovec out[] = {{TAGGED("ab"), 2}, {TAGGED("cd"), 2}};
    struct iocb writing = {7, .aio_lio_opcode = IOCB_CMD_PWRITEV, .aio_fildes = file, (long)TAGGED(out), 2},
                reading = {8, .aio_key = 1, .aio_lio_opcode = IOCB_CMD_PREAD, .aio_fildes = file, (long)TAGGED(text), 4},
                polling = {9, .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = eventfd(0, 0), POLLIN};
    void *list[] = {&writing, TAGGED(&reading), TAGGED(&polling), TAGGED(8)};
    EQUAL(mask_pointers(7, 1), 0);
    EQUAL(syscall(SYS_io_setup, 4, TAGGED(&context)), 0);
    REFUSED(syscall(SYS_io_submit, TAGGED(context), 1, list), EINVAL);
    REFUSED(syscall(SYS_io_submit, context, 1, list + 3), EFAULT);
    EQUAL(syscall(SYS_io_submit, context, 4, TAGGED(list)), 3);
    REFUSED(syscall(SYS_io_cancel, context, &polling, events), EINVAL);
    REFUSED(syscall(SYS_io_cancel, context, list[2], events), EINPROGRESS);
    EQUAL(syscall(SYS_io_getevents, context, 3, 3, TAGGED(events), 0), 3);
    for (int index = 0; index < 3; index++) EQUAL(events[index].data, 7 + index), EQUAL(events[index].obj, list[index]);
    SAME_TEXT(text, "abcd");
    CHECK(reading.aio_key == 0 && reading.aio_buf == (long)TAGGED(text));
    EQUAL(syscall(SYS_io_destroy, context), 0);
}

static void *lock_both(void *mutexes) {
    for (int index = 0; index < 2; index++) EQUAL(pthread_mutex_lock((pthread_mutex_t *)mutexes + index), 0);
    return 0;
}

TEST(robust_mutexes_may_have_tags) {
    pthread_mutex_t *mutexes = TAGGED(mmap(0, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST), pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
    EQUAL(mask_pointers(7, 1), 0);
    for (int index = 0; index < 6; index++) pthread_mutex_init(mutexes + index, &robust);
    pthread_join(start(lock_both, mutexes), 0);
    EQUAL(IN_CHILD(lock_both(mutexes + 2)), 0);
    EQUAL(IN_CHILD(lock_both(mutexes + 4), execl("/bin/true", "true", NULL)), 0);
    for (int index = 0; index < 6; index++) EQUAL(pthread_mutex_trylock(mutexes + index), EOWNERDEAD);
}

TEST(pointers_that_a_request_selects_may_have_tags) {
    struct ifreq interfaces[2];
    struct ifconf plain = {sizeof interfaces - 1, {(char *)interfaces}}, tagged = {plain.ifc_len, {TAGGED(interfaces)}};
    struct sock_filter accept_all = BPF_STMT(BPF_RET, -1);
    int network = socket(AF_INET, SOCK_DGRAM, 0), key = 0, value = 5, found = 0;
    EQUAL(mask_pointers(7, 1), 0);
    CHECK(!ioctl(network, SIOCGIFCONF, &plain) && !ioctl(network, SIOCGIFCONF, TAGGED(&tagged)));
    CHECK(tagged.ifc_len == plain.ifc_len && tagged.ifc_buf == TAGGED(interfaces));
    struct sock_fprog filter = {1, TAGGED(&accept_all)};
    EQUAL(setsockopt(network, SOL_SOCKET, SO_ATTACH_FILTER, TAGGED(&filter), sizeof filter), 0);

    /* Only some users may make a map. */
    int map = syscall(SYS_bpf, BPF_MAP_CREATE, (int[]){BPF_MAP_TYPE_ARRAY, 4, 4, 1}, 16);
    if (map < 0) return;
    EQUAL(syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, (long[]){map, (long)TAGGED(&key), (long)TAGGED(&value)}, 24), 0);
    EQUAL(syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, (long[]){map, (long)&key, (long)TAGGED(&found)}, 24), 0);
    EQUAL(found, 5);
}

static void *frame_at;
static void note_frame(int signal, siginfo_t *info, void *context) { frame_at = info; }

TEST(a_stack_keeps_its_tag_and_a_new_mapping_takes_none) {
    char *stack = pages(16, RW);
    EQUAL(mask_pointers(7, 1), 0);
    sigaltstack(&(stack_t){TAGGED(stack), 0, 16 * PAGE}, 0);
    handle(SIGUSR1, note_frame, SA_ONSTACK);
    raise(SIGUSR1);
    CHECK(frame_at && frame_at == TAGGED(frame_at));
    REFUSED(mmap(TAGGED(stack), PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0), ENOMEM);
    EQUAL(munmap(TAGGED(stack), PAGE), 0);
}

static void *nothing(void *unused) { return 0; }

TEST(tags_in_calls_are_settled_by_the_second_thread) {
    pthread_join(start(nothing, 0), 0);
    REFUSED(mask_pointers(7, 1), EBUSY);
    EQUAL(mask_pointers(7, 0), 0);
    EQUAL(IN_CHILD(EQUAL(mask_pointers(7, 1), 0)), 0);
}
#endif
