#include "job/holder.h"

#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"
#include "job/slurm.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* When a process started, which tells it from a later one with its id; -1 if it has ended, and 0 if
 * that is not known. */
static long long birth_of(int process)
{
    enum { START_FIELD = 20 }; /* after its name */
    char line[1024] = "";
    dpt_file_peek(dpt_phrase_of("/proc/%d/stat", process).text, line, sizeof line - 1);
    const char *field = strrchr(line, ')');
    if (!field) {
        return kill(process, 0) != 0 && errno == ESRCH ? -1 : 0;
    }
    if (dpt_starts_with(field, ") Z")) {
        return -1;
    }
    for (int i = 0; field && i < START_FIELD; i++) {
        field = strchr(field + 1, ' ');
    }
    return field ? strtoll(field, NULL, 10) : 0;
}

/* Process ids mean the same only within one boot of one host, and one container. */
static dpt_phrase own_process_space(void)
{
    char boot[64] = "";
    struct stat space;
    dpt_file_peek("/proc/sys/kernel/random/boot_id", boot, sizeof boot - 1);
    return boot[0] && stat("/proc/self/ns/pid", &space) == 0
               ? dpt_phrase_of("%s/%llu", dpt_trim(boot), (unsigned long long)space.st_ino)
               : (dpt_phrase){""};
}

dpt_holder dpt_holder_self(void)
{
    dpt_holder self;
    char host[256] = "";
    const char *cluster = getenv("SLURM_CLUSTER_NAME");
    /* A shell of salloc has the id too, but may outlive its job. */
    int job = getenv("SLURMD_NODENAME") ? dpt_slurm_job_id() : 0;
    gethostname(host, sizeof host - 1);
    snprintf(self.text, sizeof self.text,
             "dpt host=%s process=%d born=%lld space=%s cluster=%.64s job=%d step=%d restart=%d\n",
             host, (int)getpid(), birth_of(getpid()), own_process_space().text,
             cluster ? cluster : "", job, dpt_environment_number("SLURM_STEP_ID", -1),
             dpt_slurm_restarts());
    return self;
}

/* Opening it makes NFS fetch its time anew. */
bool dpt_holder_read(const char *path, dpt_holder *holder, struct timespec *touched)
{
    *holder = (dpt_holder){0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    bool found = file >= 0 ? fstat(file, &status) == 0 : errno != ENOENT && !stat(path, &status);
    if (file >= 0) {
        found &= read(file, holder->text, sizeof holder->text - 1) >= 0;
        close(file);
    }
    *touched = status.st_mtim;
    return found;
}

static bool agree_on(const dpt_holder *a, const dpt_holder *b, const char *key)
{
    dpt_phrase word = dpt_keyed_word(a->text, key);
    return word.text[0] && strcmp(word.text, dpt_keyed_word(b->text, key).text) == 0;
}

/* A job that runs may have lost the step. One that is suspended cannot show that it lives. */
static dpt_life life_of_job(const dpt_holder *holder)
{
    dpt_slurm_job job = {0};
    dpt_error *error = dpt_slurm_ask((int)dpt_keyed_number(holder->text, "job"), NULL, &job);
    if (error) {
        dpt_error_free(error);
        return DPT_UNKNOWN;
    }
    if (job.restarts > dpt_keyed_number(holder->text, "restart")) {
        return DPT_GONE;
    }
    if (strcmp(job.state, "SUSPENDED") == 0 || strcmp(job.state, "STOPPED") == 0) {
        return DPT_ALIVE;
    }
    return dpt_slurm_is_running(&job) || strcmp(job.state, "COMPLETING") == 0 ? DPT_UNKNOWN
                                                                              : DPT_GONE;
}

dpt_life dpt_holder_life(const dpt_holder *holder, const dpt_holder *self)
{
    bool on_this_cluster =
        dpt_keyed_number(holder->text, "job") > 0 && agree_on(holder, self, "cluster");
    if (on_this_cluster && agree_on(holder, self, "job") &&
        dpt_keyed_number(holder->text, "restart") < dpt_keyed_number(self->text, "restart")) {
        return DPT_GONE;
    }
    int process = (int)dpt_keyed_number(holder->text, "process");
    long long born = agree_on(holder, self, "space") && process > 0 ? birth_of(process) : 0;
    if (born) {
        return born == dpt_keyed_number(holder->text, "born") ? DPT_ALIVE : DPT_GONE;
    }
    return on_this_cluster ? life_of_job(holder) : DPT_UNKNOWN;
}

dpt_phrase dpt_holder_phrase(const dpt_holder *holder)
{
    if (dpt_keyed_number(holder->text, "process") <= 0) {
        return (dpt_phrase){"another process"};
    }
    long long job = dpt_keyed_number(holder->text, "job");
    return dpt_phrase_of("process %lld on %s%s", dpt_keyed_number(holder->text, "process"),
                         dpt_keyed_word(holder->text, "host").text,
                         job > 0 ? dpt_phrase_of(" (job %lld)", job).text : "");
}
