// The C side of c_abi.py, which does what ffi/tests/peer/timing.rs does. Its argument is a host's name.

#define _POSIX_C_SOURCE 200809L
#include <hivemem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void check(hivemem_status status) {
    if (status) fprintf(stderr, "%s\n", hivemem_last_error()), exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double load(const hivemem_loader *loader, uint64_t number, size_t batches) {
    hivemem_epoch *epoch;
    hivemem_batch *batch;
    hivemem_view nodes, edges, x;
    double checksum = 0;
    check(hivemem_loader_epoch(loader, number, 0, &epoch));
    for (; batches-- && (check(hivemem_epoch_next(epoch, &batch)), batch); hivemem_batch_free(batch)) {
        check(hivemem_batch_view(batch, HIVEMEM_N_ID, NULL, &nodes));
        check(hivemem_batch_view(batch, HIVEMEM_EDGE_INDEX, NULL, &edges));
        check(hivemem_batch_rows_view(batch, NULL, "x", &x));
        checksum += (double)(nodes.len + edges.shape[1]);
        checksum += *(float *)x.data;
    }
    hivemem_epoch_free(epoch);
    return checksum;
}

int main(int count, char **words) {
    hivemem_dataset *data;
    hivemem_tensor *x;
    hivemem_tensor_info info;
    hivemem_loader *loader;
    const hivemem_loader_options options = {
        .size = sizeof options,
        .fanout = (int64_t[]){15, 10, 5},
        .hops = 3,
        .seeds = {.name = "seeds"},
        .shuffle = true,
        .workers = HIVEMEM_NO_WORKERS,
    };
    check(hivemem_dataset_attach(words[count - 1], &data));
    check(hivemem_dataset_tensor(data, NULL, "x", &x));
    check(hivemem_tensor_describe(x, &info));
    check(hivemem_node_loader(data, &options, &loader));

    char work[16];
    float *out = NULL;
    for (size_t size, repeats, seed, room = 0; scanf("%15s %zu %zu %zu", work, &size, &repeats, &seed) == 4;) {
        int64_t *ids = malloc(size * repeats * sizeof *ids);
        for (uint64_t at = 0, state = seed; at < size * repeats; ++at) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            ids[at] = (int64_t)((state >> 33) % info.rows);
        }
        if (room < size * info.row_len) out = realloc(out, size * info.row_len * sizeof *out);
        while (room < size * info.row_len) out[room++] = 1;

        double start = now(), checksum = 0;
        if (strcmp(work, "pull") != 0) checksum = load(loader, seed, repeats);
        else {
            for (size_t at = 0; at < repeats; ++at) {
                check(hivemem_tensor_pull(x, ids + at * size, size, HIVEMEM_F32, out, room));
                checksum += out[0];
            }
        }
        printf("%.9f %.3f\n", now() - start, checksum);
        fflush(stdout);
        free(ids);
    }
}
