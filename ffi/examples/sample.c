// Two forked ranks go through an epoch of mini-batches, from one copy of a dataset.
//
// Usage: sample [DATASET]

#include <hivemem.h>
#include <inttypes.h>
#include <stdio.h>

static hivemem_status sample(const hivemem_rank *rank, void *data) {
    hivemem_loader_options options = {
        .size = sizeof options,
        .fanout = (int64_t[]){15, 10},
        .hops = 2,
        .seeds = {.name = "train_idx"},
        .batch_size = 64,
        .shuffle = true,
        .rank = rank,
    };
    hivemem_loader *loader = NULL;
    hivemem_epoch *epoch = NULL;
    hivemem_batch *batch;
    int64_t totals[2] = {0, 0};

    hivemem_status status = hivemem_node_loader(data, &options, &loader);
    if (!status) status = hivemem_loader_epoch(loader, 0, 0, &epoch);
    while (!status && !(status = hivemem_epoch_next(epoch, &batch)) && batch) {
        hivemem_view seeds, x;
        status = hivemem_batch_view(batch, HIVEMEM_INPUT_ID, NULL, &seeds);
        if (!status) status = hivemem_batch_rows_view(batch, NULL, "x", &x);
        if (!status) totals[0] += (int64_t)seeds.len, totals[1] += (int64_t)x.shape[0];
        hivemem_batch_free(batch);
    }
    hivemem_epoch_free(epoch);
    hivemem_loader_free(loader);

    hivemem_rank_info me;
    if (!status) status = hivemem_rank_all_reduce(rank, HIVEMEM_I64, totals, 2, HIVEMEM_REDUCE_SUM);
    if (!status) status = hivemem_rank_describe(rank, &me);
    if (!status && me.index == 0)
        printf("%" PRId64 " seeds in batches of %" PRId64 " nodes in all\n", totals[0], totals[1]);
    return status;
}

int main(int argc, char **argv) {
    hivemem_dataset *data = NULL;
    hivemem_status status =
        argc > 1 ? hivemem_dataset_open(argv[1], NULL, &data) : hivemem_dataset_generate(NULL, &data);
    if (!status) status = hivemem_fork(2, NULL, sample, data, NULL);
    if (status) fprintf(stderr, "%s\n", hivemem_last_error());
    hivemem_dataset_free(data);
    return status != HIVEMEM_OK;
}
