/* Traps, and control flow that abandons frames. */
#include "check.h"

#include <ucontext.h>

static sigjmp_buf escape;
static siginfo_t caught;

static void leave(int signal, siginfo_t *info, void *context) {
    caught = *info;
    siglongjmp(escape, 1);
}

#define TRAPS(statement, signal, code, address) ({ \
    handle(signal, leave, SA_ONSTACK); \
    if (!sigsetjmp(escape, 1)) { statement; FAIL("%s did not trap", #statement); } \
    EQUAL(caught.si_signo, signal); EQUAL(caught.si_code, code); EQUAL(caught.si_addr, address); })

TEST(memory_faults_say_where_and_why) {
    char *read_only = pages(1, PROT_READ), *gone = pages(1, RW);
    char *past_the_end = mmap(0, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, memfd_create("empty", 0), 0);
    munmap(gone, PAGE);
    TRAPS(*(volatile char *)(read_only + 3) = 1, SIGSEGV, SEGV_ACCERR, read_only + 3);
    TRAPS(*(volatile char *)(gone + 5), SIGSEGV, SEGV_MAPERR, gone + 5);
    TRAPS(*(volatile char *)past_the_end, SIGBUS, BUS_ADRERR, past_the_end);
    TRAPS(((void (*)(void))read_only)(), SIGSEGV, SEGV_ACCERR, read_only);
    TRAPS(((void (*)(void))gone)(), SIGSEGV, SEGV_MAPERR, gone);
    TRAPS(((void (*)(void))past_the_end)(), SIGBUS, BUS_ADRERR, past_the_end);
}

TEST(a_fault_cannot_be_blocked_or_ignored) {
    volatile char *page = pages(1, PROT_NONE);
    EQUAL(KILLED_BY(IN_CHILD(signal(SIGSEGV, SIG_IGN), *page)), SIGSEGV);
    EQUAL(KILLED_BY(IN_CHILD(handle(SIGSEGV, leave, 0), sigprocmask(SIG_BLOCK, only(SIGSEGV), 0), *page)), SIGSEGV);
}

__attribute__((noinline)) static long recurse(long depth) {
    volatile long one = 1;
    return depth ? recurse(depth - 1) + one : 0;
}

TEST(a_stack_overflow_can_be_caught_again_and_again) {
    setrlimit(RLIMIT_STACK, &(struct rlimit){8 << 20, 8 << 20});
    sigaltstack(&(stack_t){pages(16, RW), 0, 16 * PAGE}, 0);
    for (int round = 0; round < 5; round++) TRAPS(recurse(-1), SIGSEGV, SEGV_MAPERR, caught.si_addr);
}

static void *recurse_deeply(void *depth) { return (void *)recurse((long)depth); }

TEST(recursion_is_as_deep_as_the_guests_stack) {
    pthread_attr_t roomy;
    pthread_t thread;
    void *result;
    pthread_attr_init(&roomy), pthread_attr_setstacksize(&roomy, 256 << 20);
    CHECK(!pthread_create(&thread, &roomy, recurse_deeply, (void *)4000000) && !pthread_join(thread, &result));
    EQUAL(result, 4000000);
}

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static jmp_buf plain_escape;
__attribute__((noinline)) static int dive_and_jump(int depth) {
    volatile int one = 1;
    if (depth == 0) _longjmp(plain_escape, 1);
    return depth < 0 ? 0 : dive_and_jump(depth - 1) + one;
}

static ucontext_t caller, coroutine;
static void count_forever(void) {
    for (;;) caught.si_errno++, swapcontext(&coroutine, &caller);
}

TEST(abandoned_frames_do_not_pile_up) {
    long before = peak_kib();
    for (volatile int round = 0; round < 1000000; round++)
        if (!_setjmp(plain_escape)) dive_and_jump(10);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){pages(16, RW), 0, 16 * PAGE};
    makecontext(&coroutine, count_forever, 0);
    for (int round = 0; round < 500000; round++) swapcontext(&caller, &coroutine);
    EQUAL(caught.si_errno, 500000);
    CHECK(peak_kib() - before < 32 << 10);
}

#ifdef __riscv
extern char at_illegal[], at_ebreak[], at_atomic[], at_load[];

TEST(traps_name_their_instruction) {
    static long words[2];
    TRAPS(__asm__ volatile("at_illegal: unimp"), SIGILL, ILL_ILLOPC, at_illegal);
    TRAPS(__asm__ volatile("at_ebreak: ebreak"), SIGTRAP, TRAP_BRKPT, at_ebreak);
    TRAPS(__asm__ volatile("at_atomic: amoadd.d x0, x0, (%0)" : : "r"((char *)words + 4)), SIGBUS, BUS_ADRALN, at_atomic);
    TRAPS(*(volatile char *)0x0123456789abcdef, SIGSEGV, SEGV_MAPERR, 0x0123456789abcdef);
    TRAPS(*(volatile char *)-8, SIGSEGV, SEGV_MAPERR, -8);
}

TEST(tags_are_ignored_once_a_thread_asks) {
    static long word;
    volatile long *tagged = TAGGED(&word);
    TRAPS(*tagged, SIGSEGV, SEGV_MAPERR, tagged);
    REFUSED(mask_pointers(17, 0), EINVAL);
    REFUSED(mask_pointers(0, 1), EINVAL);
    EQUAL(mask_pointers(1, 0), 0);
    EQUAL(prctl(PR_GET_TAGGED_ADDR_CTRL, 0, 0, 0, 0), 7 << 24);
    while (*tagged < HOT) ++*tagged;
    REFUSED(syscall(SYS_getrandom, tagged, 1, 0), EFAULT);
    EQUAL(mask_pointers(16, 1), 0);
    EQUAL(IN_CHILD(EQUAL(*tagged, HOT); EQUAL(syscall(SYS_getrandom, tagged, 1, 0), 1)), 0);
    EQUAL(mask_pointers(0, 0), 0);
    TRAPS(*tagged, SIGSEGV, SEGV_MAPERR, tagged);
}

static long repairs;

/* Checks the registers of the loop below, and points its load at good memory. */
static void repair(int signal, siginfo_t *info, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    unsigned long *x = machine->__gregs, trips = ++repairs << 18;
    double sum;
    memcpy(&sum, &machine->__fpregs.__d.__f[0], 8);
    EQUAL(x[REG_PC], at_load);
    EQUAL(x[5], trips);
    EQUAL(x[6], 3 * trips);
    EQUAL(sum, trips);
    x[7] = (long)&repairs;
    x[29] += 1;
}

TEST(a_handler_sees_and_changes_the_registers_of_a_hot_loop) {
    long repaired;
    handle(SIGSEGV, repair, 0);
    __asm__ volatile(
        "li t0, 0; li t1, 0; li t4, 0; fmv.d.x ft0, x0\n"
        "1: addi t0, t0, 1; addi t1, t1, 3; fadd.d ft0, ft0, %[one]\n"
        /* The address is null in every 2^18th trip. */
        "slli t2, t0, 46; snez t2, t2; neg t2, t2; and t2, t2, %[good]\n"
        "at_load: ld t3, (t2)\n"
        "bne t0, %[trips], 1b; mv %[repaired], t4"
        : [repaired] "=&r"(repaired) : [good] "r"(&repairs), [trips] "r"(200L << 18), [one] "f"(1.0)
        : "t0", "t1", "t2", "t3", "t4", "ft0", "memory");
    EQUAL(repaired, 200);
}
#endif
