#include "config.h"

#include "job/launch.h"

#include "base/atomic.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"
#include "job/inherited.h"
#include "job/launcher.h"
#include "job/leftovers.h"
#include "job/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* Set for the ranks, to the width of the launcher's terminal. */
static const char columns_variable[] = "DPT_LAUNCHER_COLUMNS";

/* ONE_NODE is where no allocation can spread the ranks over nodes. On THIS_NODE, the launcher must
 * not use Slurm: it would wait for processors that a step holds, and scancel would kill its ranks.
 */
enum where { ANYWHERE, ONE_NODE, THIS_NODE };

/* Defaults for Open MPI 4 and 5 and for MPICH, as variables because other MPIs ignore those. */
static const struct {
    const char *name, *value;
    enum where where;
} settings[] = {
    {"OMPI_ALLOW_RUN_AS_ROOT", "1", ANYWHERE},
    {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", ANYWHERE},
    {"OMPI_MCA_rmaps_base_oversubscribe", "1", ANYWHERE},
    {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", ANYWHERE},
    {"OMPI_MCA_hwloc_base_binding_policy", "none", ANYWHERE}, /* the ranks share the cores out */
    {"PRTE_MCA_hwloc_default_binding_policy", "none", ANYWHERE},
    {"OMPI_MCA_orte_execute_quiet", "1", ANYWHERE},
    {"OMPI_MCA_odls_base_sigkill_timeout", "0", ANYWHERE},
    {"OMPI_MCA_pml", "ob1", ONE_NODE},
    {"OMPI_MCA_btl", "self,vader", ONE_NODE},
    {"OMPI_MCA_oob_tcp_if_include", "lo", ONE_NODE},
    {"OMPI_MCA_ras", "^slurm", THIS_NODE},
    {"PRTE_MCA_ras", "^slurm", THIS_NODE},
    {"HYDRA_RMK", "user", THIS_NODE},
    {"HYDRA_BOOTSTRAP", "fork", THIS_NODE},
};

/* GPU ranks need only the launcher. */
#ifdef HAVE_MPI
static const char advice_without_mpi[] = "";
#else
static const char advice_without_mpi[] = "; ranks on CPUs also need dpt configured --with-mpi";
#endif

bool dpt_may_launch(void)
{
    dpt_launcher launcher = dpt_job_launcher();
    return !getenv(columns_variable) &&
           (launcher == DPT_BY_NONE || (launcher == DPT_BY_SRUN && dpt_is_alone_in_step()));
}

int dpt_terminal_columns(void)
{
    if (!isatty(STDERR_FILENO)) {
        return dpt_environment_number(columns_variable, 0);
    }
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

static void remove_files(void *directory)
{
    dpt_error_free(dpt_remove_tree(directory));
}

/* Launchers that share the top of their files fail when one removes it as another starts. */
static dpt_error *name_files(dpt_pool *pool, char **top)
{
    char *stem;
    DPT_TRY(dpt_path_join(pool, dpt_temporary_directory(), "dpt-mpirun", &stem));
    dpt_remove_leftovers(stem);
    DPT_TRY(dpt_temporary_name(pool, stem, top));
    return dpt_pool_defer(pool, remove_files, *top);
}

/* From salloc's shell on a login node, the ranks all run elsewhere. */
static bool has_local_ranks(void)
{
    return !getenv("SLURM_JOB_ID") || getenv("SLURMD_NODENAME");
}

static enum where where_ranks_run(void)
{
    if (dpt_environment_number("SLURM_JOB_NUM_NODES", 1) > 1 && !dpt_is_alone_in_step()) {
        return ANYWHERE;
    }
    return has_local_ranks() ? THIS_NODE : ONE_NODE;
}

/* Open MPI lets a rank copy a message straight from another's memory, and complains of every
 * message where a container or a hardened kernel forbids that. Only this node can be asked. */
static bool may_read_other_processes(void)
{
    pid_t child = fork();
    if (child == 0) {
        sleep(1); /* it is killed long before */
        _exit(0);
    }
    if (child < 0) {
        return false;
    }
    char byte = 0;
    struct iovec place = {&byte, 1};
    bool may = process_vm_readv(child, &place, 1, &place, 1, 0) == 1;
    kill(child, SIGKILL);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return may;
}

static dpt_error *set_environment(dpt_pool *pool)
{
    bool set = setenv(columns_variable, dpt_phrase_of("%d", dpt_terminal_columns()).text, 1) == 0;
    enum where here = where_ranks_run();
    dpt_forget_step();
    if (here >= ONE_NODE && !getenv("OMPI_MCA_orte_tmpdir_base")) {
        char *top;
        DPT_TRY(name_files(pool, &top));
        set = set && setenv("OMPI_MCA_orte_top_session_dir", top, 0) == 0;
    }
    if (here == ONE_NODE || (here == THIS_NODE && !may_read_other_processes())) {
        set = set && setenv("OMPI_MCA_btl_vader_single_copy_mechanism", "none", 0) == 0;
    }
    for (int i = 0; set && i < DPT_COUNT(settings); i++) {
        if (settings[i].where <= here) {
            set = setenv(settings[i].name, settings[i].value, 0) == 0;
        }
    }
    return set ? NULL : dpt_fail_system("cannot prepare the environment of mpirun");
}

enum { OUTPUT, ERRORS, FAILURE, PIPES };

/* In the child. If mpirun cannot start, errno goes down the last pipe. */
static _Noreturn void become_mpirun(char **command, int pipes[PIPES][2])
{
    /* Its own group keeps the terminal's Ctrl-C from it, and the mask Slurm's TERM: on either it
     * would kill the ranks before they have saved. It must still not outlive this process. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    signal(SIGHUP, SIG_DFL);
    signal(SIGTTOU, SIG_IGN);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
        dup2(pipes[OUTPUT][1], STDOUT_FILENO) >= 0 && dup2(pipes[ERRORS][1], STDERR_FILENO) >= 0) {
        execvp(command[0], command);
    }
    int cause = errno;
    _exit(write(pipes[FAILURE][1], &cause, sizeof cause) < 0 ? 126 : 127);
}

static dpt_error *start(char **command, dpt_mpirun *mpirun)
{
    int pipes[PIPES][2];
    for (int i = 0; i < PIPES; i++) {
        if (pipe2(pipes[i], O_CLOEXEC) != 0) {
            return dpt_fail_system("cannot start %s", command[0]);
        }
    }
    pid_t child = fork();
    if (child == 0) {
        become_mpirun(command, pipes);
    }
    int cause = child < 0 ? errno : 0;
    for (int i = 0; i < PIPES; i++) {
        close(pipes[i][1]);
    }
    bool started = child > 0 && read(pipes[FAILURE][0], &cause, sizeof cause) == 0;
    close(pipes[FAILURE][0]);
    *mpirun = (dpt_mpirun){command[0], child, pipes[OUTPUT][0], pipes[ERRORS][0]};
    return started ? NULL
                   : dpt_fail("-n needs %s, which does not start: %s; load the MPI module, or name "
                              "the launcher in DPT_MPIRUN%s",
                              command[0], strerror(cause), advice_without_mpi);
}

dpt_error *dpt_launch(int ranks, int argc, char **argv, int *status)
{
    DPT_SCOPED_POOL(scratch);
    char *self;
    DPT_TRY(dpt_own_path(scratch, &self));
    char **command;
    DPT_TRY(DPT_NEW(scratch, command, argc + 4));
    char *named = getenv("DPT_MPIRUN");
    dpt_phrase count = dpt_phrase_of("%d", ranks);
    command[0] = named ? named : DPT_MPIRUN;
    command[1] = "-n";
    command[2] = count.text;
    command[3] = self;
    memcpy(command + 4, argv + 1, (size_t)(argc - 1) * sizeof *argv);
    dpt_supervisor *supervisor;
    dpt_mpirun mpirun = {0};
    DPT_TRY(set_environment(scratch));
    DPT_TRY(dpt_supervisor_open(scratch, &supervisor));
    DPT_TRY(start(command, &mpirun));
    return dpt_supervise(supervisor, mpirun, status);
}
