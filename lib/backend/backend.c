#include "backend/backend.h"

#include "backend/cpu/cpu.h"
#include "base/text.h"

#include <string.h>

dpt_error *dpt_backend_open(dpt_pool *pool, const dpt_team *team, const char *device,
                            dpt_backend **backend)
{
    if (strcmp(device, "cuda") == 0) {
        return dpt_fail("--device cuda: this dpt has no CUDA backend; use --device cpu");
    }
    if (strcmp(device, "auto") != 0 && strcmp(device, "cpu") != 0) {
        return dpt_fail_usage("--device takes auto, cpu or cuda, not '%s'", device);
    }
    return dpt_cpu_open(pool, team, backend);
}
