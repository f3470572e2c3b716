// Sums a cube along its first index, so that each trip takes a new plane and a new row. The rows are
// allocated one by one, which leaves them evenly spaced. Built as rows.c is.
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void add_columns(long **sum, long ***cube, int size) {
    for (int y = 0; y < size; y++)
        for (int x = 0; x < size; x++)
            for (int z = 0; z < size; z++) sum[y][x] += cube[z][y][x];
}

int main(int count, char **arguments) {
    int size = count > 1 ? atoi(arguments[1]) : 250;
    long ***cube = calloc(size + 1, sizeof(long **)), trace = 0;
    for (int z = 0; z <= size; z++) {
        cube[z] = calloc(size, sizeof(long *));
        for (int y = 0; y < size; y++) cube[z][y] = calloc(size, sizeof(long)), cube[z][y][y] = z;
    }
    // The last plane takes the sums.
    for (long trips = 0; trips < 400000000; trips += (long)size * size * size) add_columns(cube[size], cube, size);
    for (int y = 0; y < size; y++) trace += cube[size][y][y];
    printf("%ld\n", trace);
}
