/* What a program sees of itself and its machine. */
#include "check.h"

#include <dirent.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

static char *link_text(int directory, const char *path) {
    static char text[4096];
    long length = readlinkat(directory, path, text, sizeof text - 1);
    CHECK(length > 0);
    text[length] = 0;
    return text;
}

static char *path_of(const char *format, int id) {
    static char path[64];
    snprintf(path, sizeof path, format, id);
    return path;
}

TEST(exe_is_the_program_by_every_route) {
    struct stat own, found;
    EQUAL(stat((char *)getauxval(AT_EXECFN), &own), 0);
    int directory = open("/proc/self/task", O_PATH);
    const char *routes[] = {"/proc/self/exe", "/proc/thread-self/exe", "/proc/%d/exe", "//proc/./self/fd/../exe", "%d/exe"};
    for (int index = 0; index < 5; index++) {
        char *path = path_of(routes[index], getpid());
        SAME_TEXT(link_text(directory, path), own_path);
        CHECK(!fstatat(directory, path, &found, 0) && found.st_ino == own.st_ino);
        CHECK(!fstat(openat(directory, path, O_RDONLY), &found) && found.st_ino == own.st_ino);
        CHECK(!fstatat(directory, path, &found, AT_SYMLINK_NOFOLLOW) && S_ISLNK(found.st_mode));
    }
    SAME_TEXT(link_text(AT_FDCWD, path_of("/proc/%d/exe", getppid())), own_path);
    EQUAL(chdir("/proc/self"), 0);
    SAME_TEXT(link_text(AT_FDCWD, "exe"), own_path);
}

ROLE(succeed) {}

TEST(links_of_other_names_lead_to_the_same) {
    struct stat own, found;
    struct statx extended;
    unlink("first"), unlink("second"), unlink("mappings");
    CHECK(!symlink("second", "first") && !symlink("/proc/self/exe", "second") && !symlink("/proc/self/maps", "mappings"));
    CHECK(!stat(own_path, &own) && !stat("first", &found) && found.st_ino == own.st_ino);
    CHECK(!statx(AT_FDCWD, "first", 0, STATX_INO, &extended) && extended.stx_ino == own.st_ino);
    CHECK(!fstat(open("first", O_RDONLY), &found) && found.st_ino == own.st_ino);
    EQUAL(IN_CHILD(execl("first", "first", "role", "succeed", NULL), _exit(1)), 0);
    CHECK(!strstr(contents(AT_FDCWD, "mappings"), "/rvrun\n"));
}

TEST(cmdline_is_the_programs_memory) {
    SAME_TEXT(contents(AT_FDCWD, path_of("/proc/%d/cmdline", getppid())), arguments[0]);
    arguments[0][0] = '!';
    SAME_TEXT(contents(AT_FDCWD, "/proc/self/cmdline"), arguments[0]);
    SAME_TEXT(contents(AT_FDCWD, "/proc/self/environ"), environ[0]);
}

TEST(auxv_is_the_one_on_the_stack) {
    char **after_environment = environ;
    while (*after_environment++) {}
    char *vector = contents(AT_FDCWD, "/proc/self/auxv");
    CHECK(contents_length > 200 && !memcmp(vector, after_environment, contents_length));
    EQUAL(getauxval(AT_PAGESZ), PAGE);
    EQUAL(getauxval(AT_UID), getuid());
}

/* The permissions and the name of the mapping that holds an address. */
static char *mapping_at(char *maps, void *address) {
    static char found[4200];
    for (char *line = maps; *line; line = strchr(line, '\n') + 1) {
        char *start, *end, permissions[5], name[4096] = "";
        sscanf(line, "%p-%p %4s %*s %*s %*d%*[ ]%4095[^\n]", (void **)&start, (void **)&end, permissions, name);
        if (start <= (char *)address && (char *)address < end) return sprintf(found, "%s %s", permissions, name), found;
    }
    return "none";
}

TEST(maps_shows_the_programs_mappings) {
    char local, *heap = sbrk(PAGE), *code = pages(1, PROT_READ | PROT_EXEC), *maps = contents(AT_FDCWD, "/proc/self/maps");
    SAME_TEXT(mapping_at(maps, &local), "rw-p [stack]");
    SAME_TEXT(mapping_at(maps, heap), "rw-p [heap]");
    SAME_TEXT(mapping_at(maps, code), "r-xp ");
    SAME_TEXT(mapping_at(maps, mapping_at) + 5, own_path);
    CHECK(!strstr(maps, "/rvrun\n"));
    CHECK(!strstr(contents(AT_FDCWD, "/proc/thread-self/smaps"), "/rvrun\n"));
}

TEST(a_file_that_is_read_again_is_up_to_date) {
    char text[4096] = "";
    int file = open("/proc/self/status", O_RDONLY);
    prctl(PR_SET_NAME, "renamed");
    CHECK(pread(file, text, sizeof text - 1, 0) > 0 && strstr(text, "Name:\trenamed\n"));
    REFUSED(write(file, "x", 1), EBADF);
}

static void threads_shown(int wanted) {
    int listed = 0, in_stat = 0;
    struct stat folder;
    DIR *tasks = opendir("/proc/self/task/");
    while (readdir(tasks)) listed++;
    EQUAL(listed - 2, wanted);
    CHECK(!stat("/proc/self/task", &folder) && folder.st_nlink == wanted + 2);
    CHECK(strstr(contents(AT_FDCWD, "/proc/self/status"), path_of("\nThreads:\t%d\n", wanted)));
    char *field = strrchr(contents(AT_FDCWD, "/proc/self/stat"), ')');
    for (int number = 3; number <= 20; number++) field = strchr(field, ' ') + 1, in_stat = atoi(field);
    EQUAL(in_stat, wanted);
}

static void *sleep_forever(void *unused) { return (void *)(long)pause(); }

TEST(only_the_programs_threads_show) {
    get_hot();
    threads_shown(1);
    start(sleep_forever, 0);
    threads_shown(2);
}

#ifdef __riscv
struct pair { long key, value; };
static long hwprobe(struct pair *pairs, long count, cpu_set_t *cpus, long flags) {
    return syscall(258, pairs, count, cpus ? sizeof *cpus : 0, cpus, flags);
}

TEST(the_machine_is_riscv64_by_every_route) {
    struct utsname system;
    CHECK(!uname(&system) && !strcmp(system.machine, "riscv64"));
    if (!access("/proc/sys/kernel/arch", R_OK)) SAME_TEXT(contents(AT_FDCWD, "/proc/sys/kernel/arch"), "riscv64\n");

    struct pair pairs[] = {{3}, {4}, {7}, {1000, 1}};
    EQUAL(hwprobe(pairs, 4, 0, 0), 0);
    CHECK(pairs[0].value == 1 && pairs[2].value > (long)pairs && pairs[3].key == -1 && pairs[3].value == 0);
    char *isa = strstr(contents(open("/proc", O_PATH), "cpuinfo"), "isa\t\t: rv64imafdc");
    CHECK(isa && !strstr(isa, "model name"));
    int has_vectors = getauxval(AT_HWCAP) >> ('v' - 'a') & 1;
    EQUAL(pairs[1].value & 7, 3 | has_vectors << 2);
    EQUAL(!!memchr(isa + 11, 'v', strcspn(isa + 11, "_\n")), has_vectors);
    EQUAL(prctl(70, 0, 0, 0, 0), has_vectors ? 2 : -1);
    EQUAL(!!strstr(isa, "_zbb"), pairs[1].value >> 4 & 1);
}

TEST(hwprobe_knows_the_later_keys) {
    struct pair pairs[] = {{4}, {13, 1}, {14, 1}, {15}, {16}};
    EQUAL(hwprobe(pairs, 5, 0, 0), 0);
    CHECK(pairs[0].value >> 60 == 1 && pairs[1].key == 13 && pairs[2].key == 14 && !pairs[1].value && !pairs[2].value);
    CHECK(pairs[3].value == 64 && pairs[4].value == 0x3e);
    CHECK(strstr(contents(AT_FDCWD, "/proc/cpuinfo"), "_zicbom_zicbop_zicboz_ziccamoa_ziccif_zicclsm_ziccrse_"));
}

TEST(hwprobe_picks_processors) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    REFUSED(hwprobe(&(struct pair){3}, 1, &cpus, 0), EINVAL);
    REFUSED(hwprobe(&(struct pair){3}, 1, 0, 1), EINVAL);
    REFUSED(hwprobe((struct pair *)8, 1, 0, 0), EFAULT);
    CHECK(!hwprobe(&(struct pair){4, 2}, 1, &cpus, 1) && CPU_COUNT(&cpus) == sysconf(_SC_NPROCESSORS_ONLN));
    CHECK(!hwprobe(&(struct pair){4, 1L << 63}, 1, &cpus, 1) && CPU_COUNT(&cpus) == 0);
}
#endif

static void do_nothing(int signal) {}

TEST(only_the_guests_signal_actions_show) {
    for (int number = 1; number <= 64; number++) syscall(SYS_rt_sigaction, number, (long[4]){0}, 0, 8);
    signal(SIGBUS, SIG_IGN);
    signal(SIGUSR1, do_nothing);
    CHECK(strstr(contents(AT_FDCWD, "/proc/self/status"), "SigIgn:\t0000000000000040\nSigCgt:\t0000000000000200\n"));
    CHECK(strstr(contents(AT_FDCWD, "/proc/self/stat"), " 64 512 "));
}
