/* Starting a thread, with failure as an error. The caller joins it. */
#ifndef DPT_BASE_THREAD_H
#define DPT_BASE_THREAD_H

#include "base/error.h"

#include <errno.h>
#include <pthread.h>

DPT_CHECKED static inline dpt_error *dpt_thread_start(pthread_t *thread, void *(*work)(void *),
                                                      void *context)
{
    int cause = pthread_create(thread, NULL, work, context);
    errno = cause;
    return cause ? dpt_fail_system("cannot start a thread") : NULL;
}

#endif
