/* Shares out the cores that several ranks of a node may all run on. */
#ifndef DPT_JOB_CORES_H
#define DPT_JOB_CORES_H

#include "job/job.h"

/* Ranks with equal keys are on one host and may run on the same cores. */
uint64_t dpt_cores_key(const dpt_job *job);

/* Binds this process to its part of those cores, and returns how many threads it should run. */
int dpt_cores_claim(int part, int parts);

#endif
