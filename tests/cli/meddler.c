/* Preloaded into a tool, it meddles at exact points. Variables say how:
 *
 *   FAIL_AT=N     the Nth call with which checkpoints are written fails, and leaves ./meddled
 *   KILL_AT=N     the process is killed there
 *   SIGNAL_AT=N   it gets USR1 after its Nth line in metrics.jsonl; with -1, as it starts
 *   PAUSE_MS=N    it pauses after each such line
 *   SLOW_MS=N     each step takes that much longer to compute, where the optimizer is Adam
 *
 *   KILL_AT_SHARD=N  the process is killed as its Nth shard is to get its name
 *   STOP_AT_SHARD=N  it gets TERM there
 *   SLOW_SHARD_MS=N  it pauses at each shard, and adds a line to ./shards.PID
 *   NOTE_READS=1     it adds the size of each read from a shard to ./reads.PID
 *   CRASH_IN=NAME    it crashes as it reads a file with that in its path
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

/* Only the thread that writes checkpoints makes these calls, apart from the main one. */
static bool fails(int cause)
{
    static long calls;
    if (gettid() == getpid()) {
        return false;
    }
    if (++calls == setting("KILL_AT")) {
        raise(SIGKILL);
    }
    if (calls != setting("FAIL_AT")) {
        return false;
    }
    close(creat("meddled", 0666));
    errno = cause;
    return true;
}

static bool is_named(int descriptor, const char *words)
{
    char link_path[64];
    char path[4096] = "";
    snprintf(link_path, sizeof link_path, "/proc/self/fd/%d", descriptor);
    return readlink(link_path, path, sizeof path - 1) > 0 && strstr(path, words);
}

static void note(const char *stem, long number)
{
    char path[64];
    snprintf(path, sizeof path, "%s.%d", stem, (int)getpid());
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    dprintf(file, "%ld\n", number);
    close(file);
}

static void pass_shard(void)
{
    static long shards;
    shards++;
    if (shards == setting("KILL_AT_SHARD") || shards == setting("STOP_AT_SHARD")) {
        raise(setting("KILL_AT_SHARD") ? SIGKILL : SIGTERM);
    }
    if (setting("SLOW_SHARD_MS")) {
        usleep((useconds_t)(1000 * setting("SLOW_SHARD_MS")));
        note("shards", shards);
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
size_t fwrite(const void *data, size_t size, size_t count, FILE *stream)
{
    if (!fails(ENOSPC)) {
        return REAL(fwrite)(data, size, count, stream);
    }
    size_t written = REAL(fwrite)(data, size, count / 2, stream);
    errno = ENOSPC;
    return written;
}

int fflush(FILE *stream)
{
    static long lines;
    int status = fails(EDQUOT) ? EOF : REAL(fflush)(stream);
    if (status == 0 && stream && is_named(fileno(stream), "metrics.jsonl")) {
        usleep((useconds_t)(1000 * setting("PAUSE_MS")));
        if (++lines == setting("SIGNAL_AT")) {
            raise(SIGUSR1);
        }
    }
    return status;
}

int fclose(FILE *stream)
{
    int status = REAL(fclose)(stream);
    return fails(EDQUOT) ? EOF : status;
}

int fsync(int file)
{
    if (setting("SIGNAL_AT") < 0) {
        raise(SIGUSR1);
    }
    return fails(EIO) ? -1 : REAL(fsync)(file);
}

/* Adam's corrections take two powers in each step. */
double pow(double base, double exponent)
{
    usleep((useconds_t)(500 * setting("SLOW_MS")));
    return REAL(pow)(base, exponent);
}

int rename(const char *from, const char *to)
{
    if (strstr(to, "/shard-")) {
        pass_shard();
    }
    return fails(EIO) ? -1 : REAL(rename)(from, to);
}

ssize_t pread(int file, void *to, size_t size, off_t offset)
{
    const char *fatal = getenv("CRASH_IN");
    if (fatal && is_named(file, fatal)) {
        raise(SIGSEGV);
    }
    if (setting("NOTE_READS") && is_named(file, "/shard-")) {
        note("reads", (long)size);
    }
    return REAL(pread)(file, to, size, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
