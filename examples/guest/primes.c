/* Counts the primes below ten million. It needs no C library. The binary beside it was built by:
 *
 *   riscv64-linux-gnu-gcc -O2 -static -nostdlib -ffreestanding -Wl,--no-relax,--build-id=none primes.c -o primes
 */

#define LIMIT 10000000

static char composite[LIMIT];

static long system_call(long number, long first, long second, long third) {
    register long a0 __asm__("a0") = first, a1 __asm__("a1") = second, a2 __asm__("a2") = third;
    register long a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
    return a0;
}

__attribute__((noinline)) long count_primes(long limit) {
    long count = 0;
    for (long n = 2; n < limit; n++) {
        if (composite[n]) continue;
        count++;
        for (long multiple = n * n; multiple < limit; multiple += n) composite[multiple] = 1;
    }
    return count;
}

void _start(void) {
    enum { WRITE = 64, EXIT = 93 };
    static char line[] = "         primes below ten million\n";
    char *digits = line + 8;
    for (long count = count_primes(LIMIT); count; count /= 10) *--digits = '0' + count % 10;
    system_call(WRITE, 1, (long)digits, line + sizeof line - 1 - digits);
    system_call(EXIT, 0, 0, 0);
}
