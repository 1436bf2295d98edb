#include "config.h"

#include "job/launch.h"

#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"
#include "job/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Set for the ranks, to the width of the launcher's terminal. */
static const char columns_variable[] = "DPT_LAUNCHER_COLUMNS";

/* Defaults for Open MPI 4 and 5, as variables because other MPIs ignore those. */
static const struct {
    const char *name, *value;
    bool one_node; /* only where no allocation can spread the ranks over nodes */
} settings[] = {
    {"OMPI_ALLOW_RUN_AS_ROOT", "1", false},
    {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", false},
    {"OMPI_MCA_rmaps_base_oversubscribe", "1", false},
    {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", false},
    {"OMPI_MCA_hwloc_base_binding_policy", "none", false}, /* the ranks share the cores out */
    {"PRTE_MCA_hwloc_default_binding_policy", "none", false},
    {"OMPI_MCA_orte_execute_quiet", "1", false},
    {"OMPI_MCA_odls_base_sigkill_timeout", "0", false},
    {"OMPI_MCA_pml", "ob1", true},
    {"OMPI_MCA_btl", "self,vader", true},
    {"OMPI_MCA_btl_vader_single_copy_mechanism", "none", true}, /* containers often forbid it */
    {"OMPI_MCA_oob_tcp_if_include", "lo", true},
};

/* GPU ranks need only the launcher. */
#ifdef HAVE_MPI
static const char advice_without_mpi[] = "";
#else
static const char advice_without_mpi[] = "; ranks on CPUs also need dpt configured --with-mpi";
#endif

static volatile sig_atomic_t child;
static volatile sig_atomic_t interrupts;
static volatile sig_atomic_t has_forwarded;

/* mpirun kills its ranks on TERM and INT, but hands USR1 on, which lets them save. */
static void forward(int number)
{
    interrupts += number == SIGINT;
    has_forwarded = true;
    kill(child, interrupts > 2 ? SIGTERM : SIGUSR1);
}

bool dpt_is_launched(void)
{
    return getenv(columns_variable) != NULL;
}

int dpt_terminal_columns(void)
{
    if (!isatty(STDERR_FILENO)) {
        return dpt_environment_number(columns_variable, 0);
    }
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

static dpt_error *set_environment(void)
{
    bool set = setenv(columns_variable, dpt_phrase_of("%d", dpt_terminal_columns()).text, 1) == 0;
    /* Launchers that share the top of their files fail when one removes it as another starts. */
    dpt_phrase top =
        dpt_phrase_of("%s/ompi.dpt.%d.%d", dpt_temporary_directory(), (int)getuid(), (int)getpid());
    bool on_one_node = dpt_environment_number("SLURM_JOB_NUM_NODES", 1) == 1;
    if (on_one_node && !getenv("OMPI_MCA_orte_tmpdir_base")) {
        set = set && setenv("OMPI_MCA_orte_top_session_dir", top.text, 0) == 0;
    }
    for (int i = 0; set && i < DPT_COUNT(settings); i++) {
        if (!settings[i].one_node || on_one_node) {
            set = setenv(settings[i].name, settings[i].value, 0) == 0;
        }
    }
    return set ? NULL : dpt_fail_system("cannot prepare the environment of mpirun");
}

/* In the child. If mpirun cannot start, errno goes down the pipe. */
static _Noreturn void become_mpirun(char **command, int failure_pipe)
{
    /* Its own group keeps the terminal's Ctrl-C from it; it must still not outlive this process. */
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGTTOU, SIG_IGN);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0) {
        execvp(command[0], command);
    }
    int cause = errno;
    _exit(write(failure_pipe, &cause, sizeof cause) < 0 ? 126 : 127);
}

static dpt_error *run(char **command, int *status)
{
    int failure_pipe[2];
    if (pipe2(failure_pipe, O_CLOEXEC) != 0) {
        return dpt_fail_system("cannot start %s", command[0]);
    }
    child = fork();
    if (child == 0) {
        become_mpirun(command, failure_pipe[1]);
    }
    int cause = child < 0 ? errno : 0;
    close(failure_pipe[1]);
    bool started = child > 0 && read(failure_pipe[0], &cause, sizeof cause) == 0;
    close(failure_pipe[0]);
    if (!started) {
        return dpt_fail("-n needs %s, which does not start: %s; load the MPI module, or name the "
                        "launcher in DPT_MPIRUN%s",
                        command[0], strerror(cause), advice_without_mpi);
    }
    static const int stops[] = {SIGTERM, SIGINT, SIGUSR1, SIGUSR2};
    for (int i = 0; i < DPT_COUNT(stops); i++) {
        sigaction(stops[i], &(struct sigaction){.sa_handler = forward, .sa_flags = SA_RESTART},
                  NULL);
    }
    dpt_catch_hang_up(forward, SA_RESTART);
    int outcome;
    if (waitpid(child, &outcome, 0) < 0) {
        return dpt_fail_system("cannot wait for %s", command[0]);
    }
    *status = WIFEXITED(outcome) ? WEXITSTATUS(outcome) : 128 + WTERMSIG(outcome);
#ifdef HAVE_MPI_OVER_PMI
    /* Once MPICH's launcher has handed a signal on, it exits 0 whatever its ranks do. */
    *status = *status == 0 && has_forwarded ? DPT_EXIT_STOPPED : *status;
#endif
    if (*status > 128) {
        return dpt_fail("a rank was ended by signal %d (%s)", *status - 128,
                        strsignal(*status - 128));
    }
    return NULL;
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
    DPT_TRY(set_environment());
    return run(command, status);
}
