/* Signals that are sent: masks, queues, stacks, restarts and frames. */
#include "check.h"

#include <execinfo.h>
#include <fenv.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <ucontext.h>

static volatile int count, order[256];
static sigset_t mask_inside, mask_in_frame;

static void note(int signal, siginfo_t *info, void *context) {
    sigprocmask(SIG_BLOCK, 0, &mask_inside);
    memcpy(&mask_in_frame, &((ucontext_t *)context)->uc_sigmask, 8);
    order[count++ % 256] = info->si_code == SI_QUEUE ? info->si_value.sival_int : signal;
}

static void tick(int signal, long microseconds) {
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, microseconds * 1000}, {0, microseconds * 1000}}, 0);
}

TEST(real_time_signals_queue_in_order) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, 0);
    int sent = 0;
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++) {
        sigaction(signal, &(struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO, .sa_mask = all}, 0);
        for (int copy = 0; copy < 3; copy++) sigqueue(getpid(), signal, (union sigval){.sival_int = sent++});
    }
    EQUAL(count, 0);
    sigprocmask(SIG_UNBLOCK, &all, 0);
    EQUAL(count, sent);
    for (int index = 0; index < sent; index++) EQUAL(order[index], index);
}

#ifdef __riscv
TEST(the_c_librarys_own_signals_are_the_guests) {
    for (int signal = 32; signal <= 33; signal++)
        EQUAL(syscall(SYS_rt_sigaction, signal, (long[]){(long)note, SA_SIGINFO, 0}, 0, 8), 0);
    get_hot();
    CHECK(!kill(getpid(), 32) && !kill(getpid(), 33));
    while (count < 2) {}
    EQUAL(order[0] + order[1], 65);
}
#endif

TEST(a_handlers_mask_and_flags_apply) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO, .sa_mask = *only(SIGSEGV)}, 0);
    raise(SIGUSR1);
    CHECK(sigismember(&mask_inside, SIGUSR1) && sigismember(&mask_inside, SIGSEGV) && sigisemptyset(&mask_in_frame));
    handle(SIGUSR1, note, SA_NODEFER | SA_RESETHAND);
    raise(SIGUSR1);
    CHECK(sigisemptyset(&mask_inside));
    EQUAL(KILLED_BY(IN_CHILD(raise(SIGUSR1))), SIGUSR1);
    REFUSED(sigaction(SIGKILL, &(struct sigaction){.sa_handler = SIG_IGN}, 0), EINVAL);
}

TEST(a_sent_sigsegv_is_a_signal_like_any_other) {
    sigset_t pending;
    EQUAL(KILLED_BY(IN_CHILD(raise(SIGSEGV))), SIGSEGV);
    EQUAL(IN_CHILD(signal(SIGSEGV, SIG_IGN), raise(SIGSEGV)), 0);
    handle(SIGSEGV, note, 0);
    sigprocmask(SIG_BLOCK, only(SIGSEGV), 0);
    raise(SIGSEGV);
    CHECK(!sigpending(&pending) && sigismember(&pending, SIGSEGV) && count == 0);
    EQUAL(sigwaitinfo(only(SIGSEGV), 0), SIGSEGV);
    raise(SIGSEGV);
    REFUSED(sigsuspend(only(SIGHUP)), EINTR);
    EQUAL(count, 1);
    raise(SIGSEGV);
    sigprocmask(SIG_UNBLOCK, only(SIGSEGV), 0);
    EQUAL(count, 2);
    /* A crash reporter sends a fault on with its code. */
    EQUAL(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGSEGV, &(siginfo_t){.si_code = SEGV_MAPERR}), 0);
    EQUAL(count, 3);
}

TEST(a_wait_with_a_mask_lends_it_to_the_handler) {
    handle(SIGUSR1, note, SA_RESTART);
    sigprocmask(SIG_BLOCK, only(SIGUSR1), 0);
    for (int way = 0; way < 4; way++) {
        struct epoll_event event;
        raise(SIGUSR1);
        sigset_t *mask = only(SIGHUP), after;
        REFUSED(way == 0   ? sigsuspend(mask)
                : way == 1 ? ppoll(0, 0, 0, mask)
                : way == 2 ? pselect(0, 0, 0, 0, 0, mask)
                           : epoll_pwait(epoll_create1(0), &event, 1, -1, mask), EINTR);
        EQUAL(count, way + 1);
        CHECK(sigismember(&mask_inside, SIGHUP) && !sigismember(&mask_in_frame, SIGHUP));
        CHECK(!sigprocmask(SIG_BLOCK, 0, &after) && sigismember(&after, SIGUSR1) && !sigismember(&after, SIGHUP));
    }
}

static int ends[2];
static void feed_at_the_third(int signal, siginfo_t *info, void *context) {
    if (++count == 3) CHECK(write(ends[1], "x", 1));
}

TEST(sa_restart_restarts_what_linux_restarts) {
    char byte;
    CHECK(!pipe(ends));
    handle(SIGUSR1, feed_at_the_third, SA_RESTART);
    tick(SIGUSR1, 5000);
    EQUAL(read(ends[0], &byte, 1), 1);
    struct timespec left = {0};
    REFUSED(nanosleep(&(struct timespec){50}, &left), EINTR);
    CHECK(left.tv_sec > 0);
    handle(SIGUSR1, feed_at_the_third, 0);
    REFUSED(read(ends[0], &byte, 1), EINTR);
}

static atomic_int word, rounds_done;
static void set_word(int signal, siginfo_t *info, void *context) { word = 1; }

static void *wait_for_word(void *rounds) {
    while (rounds_done < (long)rounds) {
        while (!word) syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, 0);
        word = 0;
        rounds_done++;
    }
    return 0;
}

TEST(a_signal_just_before_a_blocking_call_is_not_lost) {
    const long rounds = 20000;
    handle(SIGUSR1, set_word, SA_RESTART);
    pthread_t waiter = start(wait_for_word, (void *)rounds);
    for (int round = 0; round < rounds; round++) {
        pthread_kill(waiter, SIGUSR1);
        for (int spins = 0; rounds_done == round; spins++)
            if (spins > 2000) usleep(1);
    }
    pthread_join(waiter, 0);
}

static void disturb(int signal, siginfo_t *info, void *context) {
    volatile double zero = 0;
    fesetround(FE_UPWARD);
    order[0] = 1 / zero > 0;
    count++;
}

TEST(signals_enter_a_hot_loop_and_leave_its_state_alone) {
    handle(SIGUSR1, disturb, 0);
    feclearexcept(FE_ALL_EXCEPT);
    tick(SIGUSR1, 500);
    double sum = 0;
    long trips = 0;
    for (; count < 300; trips++) sum += 1;
    EQUAL(sum, trips);
    EQUAL(fegetround(), FE_TONEAREST);
    EQUAL(fetestexcept(FE_ALL_EXCEPT), 0);
}

static char other_stack[1 << 16];
static stack_t stack_inside;
static void inspect_stack(int signal, siginfo_t *info, void *context) {
    CHECK((char *)context > other_stack && (char *)context < other_stack + sizeof other_stack);
    sigaltstack(0, &stack_inside);
    if (stack_inside.ss_flags == SS_ONSTACK) REFUSED(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, 0), EPERM);
}

TEST(handlers_run_on_the_alternate_stack) {
    const int autodisarm = 1 << 31;
    stack_t after;
    REFUSED(sigaltstack(&(stack_t){other_stack, 0, 100}, 0), ENOMEM);
    REFUSED(sigaltstack(&(stack_t){other_stack, 8, sizeof other_stack}, 0), EINVAL);
    handle(SIGUSR1, inspect_stack, SA_ONSTACK);
    sigaltstack(&(stack_t){other_stack, 0, sizeof other_stack}, 0);
    raise(SIGUSR1);
    EQUAL(stack_inside.ss_flags, SS_ONSTACK);
    sigaltstack(&(stack_t){other_stack, autodisarm, sizeof other_stack}, 0);
    raise(SIGUSR1);
    EQUAL(stack_inside.ss_flags, SS_DISABLE);
    CHECK(!sigaltstack(0, &after) && after.ss_flags == autodisarm && after.ss_sp == other_stack);
}

TEST(a_frame_that_cannot_be_written_is_fatal) {
    handle(SIGUSR1, note, SA_ONSTACK);
    sigaltstack(&(stack_t){pages(16, PROT_READ), 0, 16 * PAGE}, 0);
    EQUAL(KILLED_BY(IN_CHILD(raise(SIGUSR1))), SIGSEGV);
}

static void *outer_caller;
static void find_caller(int signal, siginfo_t *info, void *context) {
    void *callers[32];
    for (int index = backtrace(callers, 32); index--;) count += callers[index] == outer_caller;
}

TEST(the_unwinder_passes_through_a_handler) {
    outer_caller = __builtin_return_address(0);
    handle(SIGUSR1, find_caller, 0);
    raise(SIGUSR1);
    EQUAL(count, 1);
}

static void count_cleanup(int *unused) { count++; }
static void *sleep_with_cleanup(void *unused) {
    __attribute__((cleanup(count_cleanup))) int guard = 0;
    return (void *)(long)(pause() + guard);
}

TEST(cancellation_unwinds_out_of_a_blocked_call) {
    void *result;
    pthread_t sleeper = start(sleep_with_cleanup, 0);
    usleep(20000);
    CHECK(!pthread_cancel(sleeper) && !pthread_join(sleeper, &result));
    CHECK(result == PTHREAD_CANCELED && count == 1);
}

#ifdef __riscv
static void spoil_frame(int signal, siginfo_t *info, void *context) {
    ((uint32_t *)&((ucontext_t *)context)->uc_mcontext.__fpregs)[129] = 1;
}

TEST(a_spoiled_frame_is_fatal) {
    handle(SIGUSR1, spoil_frame, 0);
    EQUAL(KILLED_BY(IN_CHILD(raise(SIGUSR1))), SIGSEGV);
}

/* Spelled as words, so that an assembler without vectors will do. */
#define VSETIVLI_4_E32 ".word 0xc1027057\n"
#define VSETIVLI_1_E8 ".word 0xc000f057\n"
#define VLE32_V8_A0 ".word 0x02056407\n"
#define VSE32_V8_A0 ".word 0x02056427\n"

static void edit_vectors(int signal, siginfo_t *info, void *context) {
    uint32_t *header = (uint32_t *)&((ucontext_t *)context)->uc_mcontext.__fpregs + 130;
    struct { long vstart, vl, vtype, vcsr, vlenb; char *registers; } *state = (void *)(header + 2);
    if (signal == SIGUSR1) return EQUAL(header[0], 0);
    EQUAL(header[0], 0x53465457);
    EQUAL(header[1], 56 + 32 * state->vlenb);
    CHECK(state->vl == 4 && state->vtype == 0x10 && header[header[1] / 4] == 0);
    ((uint32_t *)(state->registers + 8 * state->vlenb))[1] += 100;
    ((ucontext_t *)context)->uc_mcontext.__gregs[REG_PC] += 4;
    __asm__ volatile(VSETIVLI_1_E8);
}

TEST(the_frame_has_vector_state_once_the_thread_has) {
    uint32_t lanes[4] = {1, 2, 3, 4};
    handle(SIGUSR1, edit_vectors, 0), handle(SIGTRAP, edit_vectors, 0);
    raise(SIGUSR1);
    register void *a0 __asm__("a0") = lanes;
    __asm__ volatile(VSETIVLI_4_E32 VLE32_V8_A0 ".word 0x00100073\n" VSE32_V8_A0 : : "r"(a0) : "memory");
    CHECK(lanes[0] == 1 && lanes[1] == 102 && lanes[3] == 4);
}
#endif
