// Shares a live tensor of three counters under a name. It adds 1 to the first, and waits until other programs have
// written the rest. In other terminals:
//
//     ./live counters
//     python python/examples/live.py counters
//     python python/examples/plain_client.py counters 2 100

#include <hivemem.h>
#include <stdio.h>
#include <threads.h>

static hivemem_status run(const char *name, hivemem_tensor **counters, hivemem_host **host) {
    hivemem_host_options options = {.size = sizeof options, .name = name};
    int64_t ids[] = {0, 1, 2}, values[] = {1, 0, 0};
    hivemem_status status;
    if ((status = hivemem_tensor_zeros(HIVEMEM_I64, (size_t[]){3}, 1, counters)) ||
        (status = hivemem_host_share(*counters, HIVEMEM_LIVE_WRITABLE, &options, host)) ||
        (status = hivemem_tensor_push(*counters, ids, 1, HIVEMEM_I64, values, 1, HIVEMEM_UPDATE_ADD)))
        return status;
    printf("sharing %s\n", name);
    fflush(stdout);
    while (!(values[1] && values[2])) {
        thrd_sleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
        if ((status = hivemem_tensor_pull(*counters, ids, 3, HIVEMEM_I64, values, 3))) return status;
    }
    printf("C sees [%ld, %ld, %ld]\n", (long)values[0], (long)values[1], (long)values[2]);
    return HIVEMEM_OK;
}

int main(int count, char **words) {
    hivemem_tensor *counters = NULL;
    hivemem_host *host = NULL;
    hivemem_status status = run(count > 1 ? words[1] : "counters", &counters, &host);
    if (status) fprintf(stderr, "%s\n", hivemem_last_error());
    hivemem_host_free(host);
    hivemem_tensor_free(counters);
    return status != HIVEMEM_OK;
}
