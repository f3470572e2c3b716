/* The frame of these guests. Each TEST states a rule of Linux and runs in a child of its own.
 * `guest NAME` runs one test directly, and `guest role NAME` one ROLE, for tests that exec.
 *
 * What is not under `#ifdef __riscv` also compiles for the host, whose kernel is then the judge. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096L
#define RW (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/* Enough trips round a loop for rvrun to optimize it. */
#define HOT 3000000

#define FAIL(format, ...) \
    (dprintf(2, "%s:%d: %s: " format "\n", basename(__FILE__), __LINE__, __func__, __VA_ARGS__), _exit(1))
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false (errno %d)", #condition, errno))
#define EQUAL(actual, wanted) ({ \
    long actual_ = (long)(actual), wanted_ = (long)(wanted); \
    if (actual_ != wanted_) FAIL("%s is %#lx, not %#lx (errno %d)", #actual, actual_, wanted_, errno); })
#define SAME_TEXT(actual, wanted) ({ \
    const char *actual_ = (actual), *wanted_ = (wanted); \
    if (strcmp(actual_, wanted_)) FAIL("%s is \"%s\", not \"%s\"", #actual, actual_, wanted_); })
#define REFUSED(call, error) ({ EQUAL(call, -1); EQUAL(errno, error); })

static struct entry { const char *name; void (*body)(void); int is_test; } entries[64];
static int entry_count;
static char **arguments, own_path[4096];

#define ENTRY(name, is_test) \
    static void name(void); \
    __attribute__((constructor)) static void add_##name(void) { \
        entries[entry_count++] = (struct entry){#name, name, is_test}; \
    } \
    static void name(void)
#define TEST(name) ENTRY(name, 1)
#define ROLE(name) ENTRY(name, 0)

static inline int status_of(pid_t child) {
    int status;
    CHECK(child > 0);
    EQUAL(waitpid(child, &status, __WALL), child);
    return status;
}

/* Runs statements in a child and gives its wait status. */
#define IN_CHILD(...) ({ pid_t child_ = fork(); if (!child_) { __VA_ARGS__; _exit(0); } status_of(child_); })
#define KILLED_BY(status) ({ int status_ = (status); WIFSIGNALED(status_) ? WTERMSIG(status_) : -status_; })

static inline char *pages(long count, int protection) {
    char *start = mmap(0, count * PAGE, protection, ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static inline void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags) {
    EQUAL(sigaction(signal, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, 0), 0);
}

static inline sigset_t *only(int signal) {
    static _Thread_local sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return &set;
}

static inline pthread_t start(void *(*body)(void *), void *argument) {
    pthread_t thread;
    EQUAL(pthread_create(&thread, 0, body, argument), 0);
    return thread;
}

static inline void get_hot(void) {
    for (volatile long trip = 0; trip < HOT; trip++) {}
}

#define TAGGED(pointer) ((void *)((uintptr_t)(pointer) | 0x55UL << 57))

static inline int mask_pointers(long tag_bits, int in_system_calls) {
    return prctl(PR_SET_TAGGED_ADDR_CTRL, tag_bits << 24 | in_system_calls, 0, 0, 0);
}

/* A whole file, valid until the next call. */
static long contents_length;
static inline char *contents(int directory, const char *path) {
    static char text[1 << 18];
    int file = openat(directory, path, O_RDONLY);
    CHECK(file >= 0);
    contents_length = 0;
    for (long count; (count = read(file, text + contents_length, sizeof text - 1 - contents_length)) > 0;)
        contents_length += count;
    close(file);
    text[contents_length] = 0;
    return text;
}

int main(int count, char **words) {
    arguments = words;
    const char *wanted = count > 2 && !strcmp(words[1], "role") ? words[2] : words[1];
    CHECK(readlink("/proc/self/exe", own_path, sizeof own_path - 1) > 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int failures = 0;
    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (wanted && !strcmp(wanted, entry->name)) return entry->body(), 0;
        int status = !wanted && entry->is_test ? IN_CHILD(alarm(60), entry->body()) : 0;
        if (status) failures++, dprintf(2, "%s ended with wait status %#x\n", entry->name, status);
    }
    if (!failures && !wanted) puts("all passed");
    return failures || wanted;
}
