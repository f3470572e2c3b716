/* Floating-point flags stay exact in code that keeps reading them, and never cause a signal. */
#include "check.h"

#include <fenv.h>
#include <float.h>

static volatile double one = 1, three = 3, zero = 0, huge = DBL_MAX, tiny = DBL_MIN, result;
static volatile int signals;

static void count(int signal, siginfo_t *info, void *context) { signals++; }

/* So often that rvrun lets the host's unit trap, even if it has just done so. */
static void keep_reading(int flags) {
    for (int read = 0; read < 9000; read++) EQUAL(fetestexcept(FE_ALL_EXCEPT), flags);
}

#define RAISES(expression, raised) (keep_reading(flags), result = (expression), flags |= (raised))

static void raise_each(void) {
    int flags = 0;
    feclearexcept(FE_ALL_EXCEPT);
    RAISES(tiny / (one + one), 0);
    CHECK(result == DBL_MIN / 2);
    RAISES(one / zero, FE_DIVBYZERO);
    RAISES(one / three, FE_INEXACT);
    CHECK(result == 1.0 / 3);
    RAISES(zero / zero, FE_INVALID);
    RAISES(huge * three, FE_OVERFLOW);
    CHECK(result > DBL_MAX);
    RAISES(tiny / three, FE_UNDERFLOW);
    CHECK(result == DBL_MIN / 3);
    keep_reading(flags);
}

TEST(each_flag_rises_when_it_should) {
    handle(SIGFPE, count, 0);
    for (int round = 0; round < 20; round++) raise_each();
    EQUAL(signals, 0);
}

TEST(flags_and_the_mode_can_be_changed_between_reads) {
    feclearexcept(FE_ALL_EXCEPT);
    for (int round = 0; round < 20; round++) {
        result = one / three;
        keep_reading(FE_INEXACT);
        fesetround(FE_UPWARD);
        CHECK(one / three > 0x1.5555555555555p-2);
        fesetround(FE_TONEAREST);
        keep_reading(FE_INEXACT);
        feclearexcept(FE_INEXACT);
        keep_reading(0);
    }
}

TEST(a_blocked_sigfpe_changes_nothing) {
    raise_each();
    sigprocmask(SIG_BLOCK, only(SIGFPE), 0);
    raise_each();
    raise(SIGFPE);
    raise_each();
    EQUAL(sigwaitinfo(only(SIGFPE), 0), SIGFPE);
}

static void raise_each_in_handler(int signal, siginfo_t *info, void *context) { raise_each(), signals++; }

TEST(nor_does_one_that_its_handler_blocks) {
    handle(SIGFPE, raise_each_in_handler, 0);
    raise(SIGFPE);
    EQUAL(signals, 1);
}

static volatile double factor = 1;

/* The product is in the loop, since new code would take the thread through rvrun first. */
static void *multiply_until_overflow(void *unused) {
    feclearexcept(FE_ALL_EXCEPT);
    do result = factor * three;
    while (!fetestexcept(FE_OVERFLOW));
    return 0;
}

TEST(nor_does_one_that_another_thread_ignores) {
    pthread_t thread = start(multiply_until_overflow, 0);
    usleep(200000);
    signal(SIGFPE, SIG_IGN);
    factor = DBL_MAX;
    pthread_join(thread, 0);
    raise(SIGFPE);
    raise_each();
}

ROLE(raise_ignored) {
    raise_each();
    raise(SIGFPE);
}

TEST(nor_does_one_that_is_ignored_from_the_start) {
    signal(SIGFPE, SIG_IGN);
    EQUAL(IN_CHILD(execl(own_path, own_path, "role", "raise_ignored", NULL), _exit(2)), 0);
}

TEST(a_sigfpe_that_is_sent_still_kills) {
    EQUAL(KILLED_BY(IN_CHILD(raise_each(), raise(SIGFPE))), SIGFPE);
}

/* A signal is delivered only at the end of straight code, which may raise a flag first. */
TEST(signals_may_arrive_at_any_time) {
    handle(SIGPROF, count, 0);
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 100000}, {0, 100000}}, 0);
    while (signals < 5000) {
        feclearexcept(FE_ALL_EXCEPT);
        keep_reading(0);
        double slow = three;
#pragma GCC unroll 200
        for (int step = 0; step < 200; step++) slow /= one;
        result = huge * slow;
        EQUAL(fetestexcept(FE_ALL_EXCEPT), FE_OVERFLOW | FE_INEXACT);
    }
}
