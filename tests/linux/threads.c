/* Threads, futexes and the memory model. */
#include "check.h"

static atomic_long counter;
static long guarded;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local long own;

static void *count_three_ways(void *unused) {
    for (int trip = 0; trip < 200000; trip++) {
        counter++;
        for (long seen = counter; !atomic_compare_exchange_weak(&counter, &seen, seen + 1);) {}
        pthread_mutex_lock(&mutex), guarded++, pthread_mutex_unlock(&mutex);
        own++;
    }
    return (void *)own;
}

TEST(no_update_is_lost) {
    pthread_t threads[4];
    for (int index = 0; index < 4; index++) threads[index] = start(count_three_ways, 0);
    for (int index = 0; index < 4; index++) {
        void *trips;
        CHECK(!pthread_join(threads[index], &trips) && (long)trips == 200000);
    }
    CHECK(counter == 1600000 && guarded == 800000);
}

static volatile int flag;
static void *spin_on_flag(void *unused) {
    while (!flag) {}
    return 0;
}

TEST(a_hot_spin_loop_sees_another_threads_store) {
    pthread_t spinner = start(spin_on_flag, 0);
    usleep(200000);
    flag = 1;
    EQUAL(pthread_join(spinner, 0), 0);
}

#define SLOTS 1000000
static volatile int stored[2][SLOTS], loaded[2][SLOTS];
static atomic_int reached[2];

static void *store_then_load(void *side) {
    long me = (long)side;
    for (int slot = 0; slot < SLOTS; slot++) {
        if (slot % 500 == 0)
            for (reached[me] = slot + 1; reached[!me] <= slot;) sched_yield();
        stored[me][slot] = 1;
        atomic_thread_fence(memory_order_seq_cst);
        loaded[me][slot] = stored[!me][slot];
    }
    return 0;
}

TEST(a_fence_orders_a_store_before_a_load) {
    pthread_t other = start(store_then_load, (void *)1);
    store_then_load(0);
    pthread_join(other, 0);
    for (int slot = 0; slot < SLOTS; slot++) CHECK(loaded[0][slot] || loaded[1][slot]);
}

static void *take(void *lock) { return (void *)(long)pthread_mutex_lock(lock); }

TEST(a_robust_mutex_reports_its_owners_death) {
    pthread_mutex_t *lock = mmap(0, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST), pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(lock, &kind);
    pthread_join(start(take, lock), 0);
    EQUAL(pthread_mutex_trylock(lock), EOWNERDEAD);
    pthread_mutex_consistent(lock), pthread_mutex_unlock(lock);
    EQUAL(KILLED_BY(IN_CHILD(take(lock), kill(getpid(), SIGKILL))), SIGKILL);
    EQUAL(pthread_mutex_trylock(lock), EOWNERDEAD);
}

static void *nothing(void *unused) { return 0; }
static long size_in_pages(void) { return atol(contents(AT_FDCWD, "/proc/self/statm")); }

TEST(finished_threads_leave_nothing_behind) {
    for (int round = 0; round < 200; round++) pthread_join(start(nothing, 0), 0);
    long before = size_in_pages();
    for (int round = 0; round < 3000; round++) pthread_join(start(nothing, 0), 0);
    CHECK(size_in_pages() - before < (1L << 30) / PAGE);
}

static void *outlive_main(void *main_thread) {
    pthread_join((pthread_t)main_thread, 0);
    get_hot();
    syscall(SYS_exit, 0);
    return 0;
}

static void *end_process(void *status) { _exit((long)status); }

TEST(the_process_ends_with_its_last_thread_or_by_any) {
    EQUAL(IN_CHILD(start(outlive_main, (void *)pthread_self()), syscall(SYS_exit, 0)), 0);
    EQUAL(IN_CHILD(get_hot(), syscall(SYS_exit, 3)), 3 << 8);
    EQUAL(IN_CHILD(start(end_process, (void *)4), spin_on_flag(0)), 4 << 8);
}

static void note_thread(int signal, siginfo_t *info, void *context) { flag = gettid(); }

static void *accept_usr1(void *unused) {
    pthread_sigmask(SIG_UNBLOCK, only(SIGUSR1), 0);
    spin_on_flag(0);
    EQUAL(flag, gettid());
    return 0;
}

TEST(a_signal_goes_to_the_thread_that_accepts_it) {
    handle(SIGUSR1, note_thread, 0);
    sigprocmask(SIG_BLOCK, only(SIGUSR1), 0);
    get_hot();
    kill(getpid(), SIGUSR1);
    pthread_join(start(accept_usr1, 0), 0);
}

static void *set_user(void *unused) { return (void *)(long)setuid(getuid()); }

/* The C library passes the call on to every thread with signal 33. */
TEST(the_first_thread_may_change_the_user_at_once) {
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (int round = 0; round < 300; round++) EQUAL(IN_CHILD(pthread_join(start(set_user, 0), 0)), 0);
}
