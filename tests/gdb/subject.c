// The guest that `cargo xtask suite gdb` debugs. Its argument chooses what it does.
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

volatile long counter, keep_going = 1;
int numbers[8] = {1, 2, 3, 4, 5, 6, 7, 8}, copies[8];
pthread_barrier_t all_started;

void checkpoint(void) {}

long square(long x) {
    long product = x * x;
    return product;
}

double halve(double x) { return x / 2; }

void *worker(void *argument) {
    pthread_barrier_wait(&all_started);
    for (int trip = 0; trip < 25; trip++) __atomic_fetch_add(&counter, square((long)argument), __ATOMIC_RELAXED);
    return NULL;
}

void on_signal(int signal) { printf("handled %d\n", signal); }

void vectors(void) {
    asm volatile(".option push; .option arch, +v\n"
                 "vsetivli zero, 8, e32, m1, ta, ma; vle32.v v8, (%0); vadd.vv v9, v8, v8\n"
                 "before_store: vse32.v v9, (%1); .option pop" ::"r"(numbers), "r"(copies)
                 : "memory");
    printf("copies %d %d\n", copies[0], copies[7]);
}

int main(int count, char **arguments) {
    const char *task = arguments[count - 1];
    if (!strcmp(task, "plain")) {
        counter = square(3);
        counter += halve(cos(count - 2) * 10);
        printf("counter %ld\n", counter);
    } else if (!strcmp(task, "hot")) {
        for (int round = 0; round < 2; round++) {
            for (long trip = 0; trip < 20000000; trip++) counter += square(trip + round);
            checkpoint();
        }
    } else if (!strcmp(task, "threads")) {
        pthread_t threads[3];
        pthread_barrier_init(&all_started, NULL, 3);
        for (long index = 0; index < 3; index++) pthread_create(&threads[index], NULL, worker, (void *)index + 1);
        for (int index = 0; index < 3; index++) pthread_join(threads[index], NULL);
        printf("counter %ld\n", counter);
    } else if (!strcmp(task, "signals")) {
        signal(SIGUSR1, on_signal);
        signal(SIGUSR2, on_signal);
        raise(SIGUSR1);
        raise(SIGTERM);
        fflush(stdout);
        abort();
    } else if (!strcmp(task, "fault")) {
        return *(volatile int *)8;
    } else if (!strcmp(task, "spin")) {
        while (keep_going) counter++;
    } else if (!strcmp(task, "children")) {
        int status;
        if (fork() == 0) _exit(square(2));
        wait(&status);
        printf("child %d, first descriptor %d\n", WEXITSTATUS(status), dup(0));
    } else {
        vectors();
    }
    return 7;
}
