// hivemem's side of live.py in C. With an argument, it times two processes that answer each other's pushes to a live
// tensor. With none, it is a test of four ranks that meet once.

#include <hivemem/testing.h>
#include <time.h>
#include <unistd.h>

enum { ROUND_TRIPS = 1000000 };

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static hivemem_status meet(const hivemem_rank *rank, void *unused) { return hivemem_rank_barrier(rank); }

static hivemem_status bounce(const hivemem_rank *rank, void *name) {
    hivemem_rank_info info;
    hivemem_tensor *cells;
    hivemem_host *host;
    hivemem_host_options options = {.size = sizeof options, .name = name};
    HIVEMEM_TRY(hivemem_rank_describe(rank, &info));
    if (info.index == 0) {
        HIVEMEM_TRY(hivemem_tensor_zeros(HIVEMEM_I64, (size_t[]){32}, 1, &cells));
        HIVEMEM_TRY(hivemem_host_share(cells, HIVEMEM_LIVE_WRITABLE, &options, &host));
    }
    HIVEMEM_TRY(hivemem_rank_barrier(rank));
    if (info.index == 1) HIVEMEM_TRY(hivemem_tensor_attach(name, &cells));
    HIVEMEM_TRY(hivemem_rank_barrier(rank));

    const int64_t own = 16 * info.index, other = 16 - own;
    const double start = microseconds();
    for (int64_t count = 1, seen = 0; count <= ROUND_TRIPS; ++count) {
        if (own == 0) HIVEMEM_TRY(hivemem_tensor_push(cells, &own, 1, HIVEMEM_I64, &count, 1, HIVEMEM_UPDATE_ASSIGN));
        while (seen != count) HIVEMEM_TRY(hivemem_tensor_pull(cells, &other, 1, HIVEMEM_I64, &seen, 1));
        if (own != 0) HIVEMEM_TRY(hivemem_tensor_push(cells, &own, 1, HIVEMEM_I64, &count, 1, HIVEMEM_UPDATE_ASSIGN));
    }
    if (own == 0) printf("{\"value\": %g}\n", (microseconds() - start) / ROUND_TRIPS / 2);
    return HIVEMEM_OK;
}

int main(int count, char **words) {
    char name[32];
    snprintf(name, sizeof name, "cells-%d", getpid());
    return hivemem_test_exit_status(count > 1 ? hivemem_fork(2, NULL, bounce, name, NULL)
                                              : hivemem_test_run(4, NULL, meet, NULL, NULL));
}
