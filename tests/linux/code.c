/* Programs that write, move and protect their own code. */
#include "check.h"

#define RX (PROT_READ | PROT_EXEC)

/* Writes a function that returns `value`, which is below 2048. */
static void write_function(void *at, unsigned value) {
#ifdef __riscv
    memcpy(at, (uint32_t[]){0x00000513 | value << 20, 0x00008067}, 8);
#else
    memcpy(at, (uint8_t[]){0xb8, value, value >> 8, 0, 0, 0xc3}, 6);
#endif
}

static int call(char *code) { return ((int (*volatile)(void))code)(); }
static void flush(char *code) { __builtin___clear_cache(code, code + 8); }

static void stays_when_hot(char *code, int value) {
    for (int trip = 0; trip < HOT / 10; trip++) EQUAL(call(code), value);
}

TEST(hot_code_is_replaced_after_a_flush) {
    char *code = pages(1, RW | PROT_EXEC);
    for (int value = 1; value < 5; value++) write_function(code, value), flush(code), stays_when_hot(code, value);
}

TEST(every_one_of_many_flushes_counts) {
    char *code = pages(16, RW | PROT_EXEC);
    for (int round = 0; round < 20000; round++) {
        char *slot = code + round % 251 * 256;
        write_function(slot, round % 2000), flush(slot);
        EQUAL(call(slot), round % 2000);
    }
}

TEST(code_may_be_writable_and_executable_in_turn) {
    char *code = pages(1, RW);
    for (int value = 1; value < 4; value++) {
        write_function(code, value), flush(code);
        EQUAL(KILLED_BY(IN_CHILD(call(code))), SIGSEGV);
        mprotect(code, PAGE, RX);
        stays_when_hot(code, value);
        mprotect(code, PAGE, RW);
    }
}

static int file_with_function(unsigned value) {
    char bytes[8] = {0};
    int file = memfd_create("code", 0);
    write_function(bytes, value);
    EQUAL(write(file, bytes, 8), 8);
    return file;
}

TEST(a_new_mapping_needs_no_flush) {
    char *code = pages(1, PROT_NONE);
    for (int value = 1; value < 4; value++) {
        EQUAL(mmap(code, PAGE, RX, MAP_PRIVATE | MAP_FIXED, file_with_function(value), 0), code);
        stays_when_hot(code, value);
    }
    munmap(code, PAGE);
    EQUAL(KILLED_BY(IN_CHILD(call(code))), SIGSEGV);
}

TEST(a_files_code_can_be_patched_and_the_patch_discarded) {
    char *code = mmap(0, PAGE, RX, MAP_PRIVATE, file_with_function(1), 0);
    stays_when_hot(code, 1);
    mprotect(code, PAGE, RW | PROT_EXEC);
    write_function(code, 2), flush(code);
    EQUAL(call(code), 2);
    madvise(code, PAGE, MADV_DONTNEED);
    EQUAL(call(code), 1);
}

TEST(code_changes_through_a_second_mapping_and_another_process) {
    int file = file_with_function(1);
    char *code = mmap(0, PAGE, RX, MAP_SHARED, file, 0);
    stays_when_hot(code, 1);
    EQUAL(IN_CHILD(write_function(mmap(0, PAGE, RW, MAP_SHARED, file, 0), 2)), 0);
    flush(code);
    EQUAL(call(code), 2);
}

TEST(code_moves_with_mremap) {
    char *from = pages(1, RW | PROT_EXEC), *to = pages(1, RW | PROT_EXEC);
    write_function(from, 1), write_function(to, 2), flush(from), flush(to);
    CHECK(call(from) == 1 && call(to) == 2);
    EQUAL(mremap(from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to), to);
    EQUAL(call(to), 1);
    EQUAL(KILLED_BY(IN_CHILD(call(from))), SIGSEGV);
}

static void *call_until_two(void *code) {
    while (call(code) != 2) {}
    return 0;
}

TEST(a_flush_reaches_a_thread_that_is_running_the_code) {
    char *code = pages(1, RW | PROT_EXEC);
    uint64_t two = 0;
    write_function(code, 1), write_function(&two, 2), flush(code);
    pthread_t caller = start(call_until_two, code);
    usleep(100000);
    *(volatile uint64_t *)code = two;
    flush(code);
    pthread_join(caller, 0);
}

TEST(code_keeps_running_while_another_thread_remaps_it) {
    int file = file_with_function(1);
    char *code = mmap(0, PAGE, RX, MAP_PRIVATE, file, 0);
    pthread_t caller = start(call_until_two, code);
    for (int round = 0; round < 300; round++) {
        EQUAL(mprotect(code, PAGE, RW | PROT_EXEC), 0);
        EQUAL(mmap(code, PAGE, RX, MAP_PRIVATE | MAP_FIXED, file, 0), code);
    }
    mmap(code, PAGE, RX, MAP_PRIVATE | MAP_FIXED, file_with_function(2), 0);
    pthread_join(caller, 0);
}

TEST(private_code_follows_its_file) {
    char bytes[8] = {0};
    int file = file_with_function(1);
    char *code = mmap(0, PAGE, RX, MAP_PRIVATE, file, 0);
    stays_when_hot(code, 1);
    write_function(bytes, 2);
    EQUAL(pwrite(file, bytes, 8, 0), 8);
    flush(code);
    EQUAL(call(code), 2);
}

TEST(a_write_through_proc_changes_read_only_code_without_a_flush) {
    char bytes[8] = {0}, path[32];
    sprintf(path, "/proc/self/fd/%d", file_with_function(1));
    char *code = mmap(0, PAGE, RX, MAP_PRIVATE, open(path, O_RDONLY), 0);
    stays_when_hot(code, 1);
    write_function(bytes, 2);
    EQUAL(pwrite(open("/proc/self/mem", O_RDWR), bytes, 8, (long)code), 8);
    EQUAL(call(code), 2);
}
