/* The CPU backend. DPT_KERNELS=plain in the environment makes it do without oneDNN. */
#ifndef DPT_BACKEND_CPU_CPU_H
#define DPT_BACKEND_CPU_CPU_H

#include "backend/backend.h"

DPT_CHECKED dpt_error *dpt_cpu_open(dpt_pool *pool, const dpt_team *team, dpt_backend **backend);

#endif
