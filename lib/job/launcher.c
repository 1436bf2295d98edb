#include "job/launcher.h"

#include "base/environment.h"

static const dpt_variables variables[DPT_BY_NONE] = {
    [DPT_BY_PMIX] = {"PMIX_NAMESPACE", "PMIX_RANK", "OMPI_COMM_WORLD_SIZE",
                     "OMPI_COMM_WORLD_LOCAL_RANK"},
    [DPT_BY_VARIABLES] = {"WORLD_SIZE", "RANK", "WORLD_SIZE", "LOCAL_RANK"},
    [DPT_BY_PMI] = {"PMI_SIZE", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    [DPT_BY_SRUN] = {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS",
                     "SLURM_LOCALID"},
};

dpt_launcher dpt_job_launcher(void)
{
    dpt_launcher launcher = DPT_BY_PMIX;
    while (launcher < DPT_BY_NONE && !getenv(variables[launcher].mark)) {
        launcher++;
    }
    return launcher;
}

dpt_variables dpt_variables_of(dpt_launcher launcher)
{
    dpt_variables names = variables[launcher];
    if (launcher == DPT_BY_PMIX && !getenv(names.ranks)) {
        names.ranks = variables[DPT_BY_SRUN].ranks;
    }
    return names;
}

dpt_place dpt_launched_as(void)
{
    dpt_launcher launcher = dpt_job_launcher();
    dpt_place place = {0};
    if (launcher != DPT_BY_NONE) {
        dpt_variables names = dpt_variables_of(launcher);
        place = (dpt_place){dpt_environment_number(names.rank, 0),
                            dpt_environment_number(names.ranks, 0)};
    }
    return place.rank < place.ranks ? place : (dpt_place){0, 1};
}
