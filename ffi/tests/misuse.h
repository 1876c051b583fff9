// What the calls that misuse.py writes are made of.
#pragma once

#include "check.h"

// A valid handle of each type, named after it. The tensor, the store's "x" and the dataset's "x" are float [4, 2].
typedef struct {
    hivemem_array *array;
    hivemem_arrays *arrays;
    hivemem_batch *batch;
    hivemem_book *book;
    hivemem_caller *caller;
    hivemem_client *client;
    hivemem_dataset *dataset;
    hivemem_embedding *embedding;
    hivemem_epoch *epoch;
    hivemem_host *host;
    hivemem_keys *keys;
    hivemem_loader *loader;
    hivemem_names *names;
    hivemem_outputs *outputs;
    hivemem_policy *policy;
    hivemem_rank *rank;
    hivemem_server *server;
    const hivemem_stage *stage;
    hivemem_store *store;
    hivemem_tensor *tensor;
} handles;

extern handles valid;
// Every output and every list of values points here.
extern void *const buffer;
extern const hivemem_servable servable;
extern const hivemem_loader_options loader_options;

#define REFUSED(status, text, call)                                                                                    \
    (FAILS(status, text, call), check_that(__FILE__, __LINE__, "unchanged", is_unchanged()))
bool is_unchanged(void);

void misuse_all(void);
void misuse_a_stage(void);
