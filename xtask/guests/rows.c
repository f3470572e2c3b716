// Multiplies matrices whose rows are allocated apart, and sums the planes of a cube. Built with
// -fno-strict-aliasing, so that the compiler must load each row pointer again after each store.
#include <stdio.h>
#include <stdlib.h>

static long **new_matrix(int size, int salt) {
    long **table = calloc(size, sizeof(long *));
    for (int y = 0; y < size; y++) {
        table[y] = calloc(size, sizeof(long));
        for (int x = 0; x < size; x++) table[y][x] = (x ^ y ^ salt) & 15;
    }
    return table;
}

__attribute__((noinline)) void add_product(long **sum, long **left, long **right, int size) {
    for (int y = 0; y < size; y++)
        for (int x = 0; x < size; x++)
            for (int n = 0; n < size; n++) sum[y][x] += left[y][n] * right[n][x];
}

__attribute__((noinline)) void add_planes(long **sum, long ***cube, int size) {
    for (int z = 0; z < size; z++)
        for (int y = 0; y < size; y++)
            for (int x = 0; x < size; x++) sum[y][x] += cube[z][y][x];
}

int main(int count, char **arguments) {
    int size = count > 1 ? atoi(arguments[1]) : 64;
    long **sum = new_matrix(size, 0), ***cube = calloc(size, sizeof(long **)), trace = 0;
    for (int z = 0; z < size; z++) cube[z] = new_matrix(size, z);
    for (int round = 0; round < 800; round++) {
        add_product(sum, cube[round % size], cube[0], size);
        add_planes(sum, cube, size);
    }
    for (int y = 0; y < size; y++) trace += sum[y][y];
    printf("%ld\n", trace);
}
