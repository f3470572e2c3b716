/* Mappings, the heap, the stack and their limits. */
#include "check.h"

#include <sys/shm.h>

static int is_mapped(void *page) { return msync(page, PAGE, MS_ASYNC) == 0; }

TEST(hints_are_taken_only_when_free) {
    char *hole = pages(3, RW);
    munmap(hole + PAGE, PAGE);
    EQUAL(mmap(hole + PAGE, PAGE, RW, ANONYMOUS, -1, 0), hole + PAGE);
    CHECK(mmap(hole, PAGE, RW, ANONYMOUS, -1, 0) != hole);
    REFUSED(mmap(hole, PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
}

TEST(bad_arguments_get_linuxs_errors) {
    char *page = pages(1, RW);
    REFUSED(mmap(0, 0, RW, ANONYMOUS, -1, 0), EINVAL);
    REFUSED(mmap(0, -PAGE, RW, ANONYMOUS, -1, 0), ENOMEM);
    REFUSED(mmap(page + 1, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0), EINVAL);
    REFUSED(mmap(0, PAGE, RW, MAP_PRIVATE, 999, 0), EBADF);
    REFUSED(mmap(0, PAGE, RW, MAP_ANONYMOUS, -1, 0), EINVAL);
    REFUSED(munmap(page, 0), EINVAL);
    REFUSED(munmap(page + 1, PAGE), EINVAL);
    REFUSED(mprotect(page + 1, PAGE, RW), EINVAL);
    EQUAL(mprotect(page, 0, PROT_NONE), 0);
    REFUSED(mremap(page, PAGE, 0, 0), EINVAL);
    REFUSED(mremap(page, PAGE, PAGE, MREMAP_FIXED, page + PAGE), EINVAL);
    munmap(page, PAGE);
    REFUSED(mremap(page, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EFAULT);
    REFUSED(madvise(page, PAGE, MADV_DONTNEED), ENOMEM);
}

TEST(mprotect_acts_up_to_a_hole) {
    volatile char *first = pages(3, PROT_NONE);
    munmap((char *)first + PAGE, PAGE);
    REFUSED(mprotect((char *)first, 3 * PAGE, RW), ENOMEM);
    first[0] = 1;
    EQUAL(KILLED_BY(IN_CHILD(first[2 * PAGE] = 1)), SIGSEGV);
}

TEST(mremap_grows_moves_and_duplicates) {
    char *old = pages(4, RW);
    old[0] = 7;
    EQUAL(mremap(old, 4 * PAGE, PAGE, 0), old);
    CHECK(!is_mapped(old + PAGE));
    EQUAL(mremap(old, PAGE, 4 * PAGE, 0), old);
    REFUSED(mremap(old, PAGE, 2 * PAGE, 0), ENOMEM);
    char *moved = mremap(old, PAGE, 64 * PAGE, MREMAP_MAYMOVE);
    CHECK(moved != MAP_FAILED && moved[0] == 7 && moved[63 * PAGE] == 0 && !is_mapped(old));
    EQUAL(mremap(moved, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, old), old);
    CHECK(old[0] == 7 && moved[0] == 0);

    char *shared = mmap(0, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0), *twin = mremap(shared, 0, PAGE, MREMAP_MAYMOVE);
    shared[5] = 9;
    CHECK(twin != MAP_FAILED && twin != shared && *(volatile char *)(twin + 5) == 9);
}

TEST(the_break_gives_zeros_and_stops_at_a_mapping) {
    char *base = (char *)((syscall(SYS_brk, 0) + PAGE - 1) & -PAGE);
    EQUAL(syscall(SYS_brk, base + 100), base + 100);
    base[50] = 1;
    EQUAL(syscall(SYS_brk, base), base);
    EQUAL(syscall(SYS_brk, base + PAGE), base + PAGE);
    EQUAL(base[50], 0);
    EQUAL(mmap(base + 8 * PAGE, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0), base + 8 * PAGE);
    EQUAL(syscall(SYS_brk, base + 16 * PAGE), base + PAGE);
    EQUAL(syscall(SYS_brk, -PAGE), base + PAGE);
}

TEST(system_v_segments_are_shared) {
    int id = shmget(IPC_PRIVATE, 3 * PAGE, 0600);
    char *first = shmat(id, 0, 0), *second = shmat(id, 0, SHM_RDONLY);
    shmctl(id, IPC_RMID, 0);
    EQUAL(IN_CHILD(first[2 * PAGE] = 3), 0);
    EQUAL(second[2 * PAGE], 3);
    REFUSED(shmdt(first + PAGE), EINVAL);
    EQUAL(shmdt(first), 0);
    EQUAL(mmap(first, 3 * PAGE, RW, ANONYMOUS, -1, 0), first);
}

TEST(terabytes_can_be_reserved) {
    char *vast = mmap(0, 1L << 42, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(vast != MAP_FAILED);
    EQUAL(mprotect(vast + (1L << 41), PAGE, RW), 0);
    vast[1L << 41] = 1;
}

#ifdef __riscv
TEST(fixed_mappings_and_unmappings_spare_rvrun) {
    /* Everything of the program's own is below 2^38. */
    for (long start = 1L << 38; start < 1L << 47; start += 1L << 38) {
        mmap((void *)start, (1L << 38) - PAGE, PROT_NONE, ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
        mprotect((void *)start, (1L << 38) - PAGE, PROT_NONE);
        madvise((void *)start, (1L << 38) - PAGE, MADV_DONTNEED);
        munmap((void *)start, (1L << 38) - PAGE);
    }
    get_hot();
    EQUAL(IN_CHILD(get_hot()), 0);
}
#endif

static long descend(long depth) {
    volatile char frame[1024];
    frame[0] = 1;
    return depth ? descend(depth - 1) + frame[0] : 0;
}

static void limit(int resource, long soft) {
    struct rlimit old;
    getrlimit(resource, &old);
    EQUAL(setrlimit(resource, &(struct rlimit){soft, old.rlim_max}), 0);
}

TEST(the_stack_grows_to_its_limit_of_the_moment) {
    EQUAL(KILLED_BY(IN_CHILD(limit(RLIMIT_STACK, 1 << 20), descend(2000))), SIGSEGV);
    EQUAL(IN_CHILD(limit(RLIMIT_STACK, 48 << 20), descend(30000)), 0);
    EQUAL(IN_CHILD(limit(RLIMIT_STACK, 256 << 10), get_hot(), descend(100)), 0);
}

ROLE(within_64_mib) {
    struct rlimit now;
    getrlimit(RLIMIT_AS, &now);
    EQUAL(now.rlim_cur, 64 << 20);
    CHECK(strstr(contents(AT_FDCWD, "/proc/self/limits"), "Max address space         67108864 "));
    REFUSED(mmap(0, 64 << 20, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
    char *half = pages((32 << 20) / PAGE, RW);
    REFUSED(mremap(half, 32 << 20, 64 << 20, MREMAP_MAYMOVE), ENOMEM);
    REFUSED(sbrk(32 << 20), ENOMEM);
    get_hot();
}

TEST(the_address_space_limit_counts_the_programs_memory_alone) {
    limit(RLIMIT_AS, 64 << 20);
    EQUAL(IN_CHILD(within_64_mib()), 0);
    execl(own_path, own_path, "role", "within_64_mib", NULL);
    CHECK(!"exec");
}

TEST(the_data_limit_counts_private_writable_memory) {
    limit(RLIMIT_DATA, 16 << 20);
    REFUSED(mmap(0, 32 << 20, RW, ANONYMOUS, -1, 0), ENOMEM);
    CHECK(mmap(0, 32 << 20, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    REFUSED(mprotect(pages((32 << 20) / PAGE, PROT_READ), 32 << 20, RW), ENOMEM);
    REFUSED(setrlimit(RLIMIT_DATA, &(struct rlimit){2, 1}), EINVAL);
}

TEST(mlockall_locks_what_is_mapped_later) {
    unsigned char resident = 0;
    EQUAL(mlockall(MCL_FUTURE), 0);
    EQUAL(mincore(pages(1, RW), PAGE, &resident), 0);
    EQUAL(resident, 1);
    EQUAL(munlockall(), 0);
    EQUAL(mincore(pages(1, RW), PAGE, &resident), 0);
    EQUAL(resident, 0);
}
