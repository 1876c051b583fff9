// Makes the handles for the calls that misuse.py writes, and checks that those change nothing.

#define _POSIX_C_SOURCE 200809L
#include "misuse.h"

#include <unistd.h>

static const uint64_t PATTERN = 0x5a5a5a5a5a5a5a5a;
static uint64_t words[64];
static const int64_t fanout[] = {1};
static const hivemem_declared_array x = {.name = "x", .dtype = HIVEMEM_F32};

handles valid;
void *const buffer = words;
const hivemem_servable servable = {
    .size = sizeof servable,
    .name = "misuse",
    .address = "./server",
    .inputs = &x,
    .input_count = 1,
    .outputs = &x,
    .output_count = 1,
};
const hivemem_loader_options loader_options = {.size = sizeof loader_options, .fanout = fanout, .hops = 1};

// It takes the list.
static size_t count_of(hivemem_status status, hivemem_keys **keys) {
    const hivemem_key *list;
    size_t count;
    OK(status);
    OK(hivemem_keys_view(*keys, &list, &count));
    hivemem_keys_free(*keys);
    return count;
}

bool is_unchanged(void) {
    for (size_t at = 0; at < COUNT(words); ++at) {
        if (words[at] != PATTERN) return false;
    }
    if (valid.stage) return true;
    hivemem_view view;
    hivemem_keys *keys;
    hivemem_store *tensors;
    OK(hivemem_tensor_view(valid.tensor, &view));
    OK(hivemem_rank_check(valid.rank));
    OK(hivemem_dataset_store(valid.dataset, &tensors));
    bool same = holds(view, HIVEMEM_F32, FLOATS(1, 2, 3, 4, 5, 6, 7, 8)) && access("folder", F_OK) != 0 &&
                count_of(hivemem_store_keys(valid.store, true, &keys), &keys) == 2 &&
                count_of(hivemem_store_keys(tensors, false, &keys), &keys) == 2 &&
                count_of(hivemem_arrays_keys(valid.arrays, &keys), &keys) == 1;
    hivemem_store_free(tensors);
    return same;
}

static hivemem_status misuse_a_batch(const hivemem_arrays *inputs, hivemem_outputs *outputs, void *user) {
    (void)inputs, (void)user;
    valid.outputs = outputs;
    misuse_a_stage();
    // It would be refused if an earlier call had put this name.
    return hivemem_outputs_put(outputs, "x", HIVEMEM_F32, SHAPE(1), FLOATS(7));
}

static hivemem_status serve(const hivemem_stage *stage, void *user) {
    valid.stage = stage;
    return hivemem_stage_serve(stage, misuse_a_batch, user);
}

static void make_handles(void) {
    hivemem_dataset *imported;
    hivemem_partition_report report;
    const char *name;
    OK(hivemem_server_fork(&servable, serve, NULL, &valid.server));
    OK(hivemem_server_caller(valid.server, &valid.caller));
    OK(hivemem_arrays_new(&valid.arrays));
    OK(hivemem_arrays_add(valid.arrays, "x", HIVEMEM_F32, SHAPE(1), FLOATS(1)));
    OK(hivemem_tensor_mutable(HIVEMEM_F32, SHAPE(4, 2), FLOATS(1, 2, 3, 4, 5, 6, 7, 8), &valid.tensor));
    OK(hivemem_tensor_writable_array(valid.tensor, &valid.array));
    OK(hivemem_policy_even(4, 1, &valid.policy));
    OK(hivemem_join_as("./group", 0, 1, NULL, &valid.rank));
    OK(hivemem_store_new(&valid.store));
    OK(hivemem_store_insert(valid.store, NULL, "x", valid.tensor));
    OK(hivemem_store_keys(valid.store, false, &valid.keys));
    OK(hivemem_embedding_new(valid.store, valid.rank, NULL, "e", 4, 2, NULL, &valid.embedding));
    OK(hivemem_dataset_from_edges(4, (int64_t[]){0, 1}, IDS(1, 0), &valid.dataset));
    OK(hivemem_dataset_insert(valid.dataset, NULL, "x", HIVEMEM_DOMAIN_NODE, valid.tensor));
    OK(hivemem_dataset_partition(valid.dataset, 2, NULL, &report));
    OK(hivemem_dataset_partition_book(valid.dataset, &valid.book));
    OK(hivemem_host_start(valid.dataset, NULL, &valid.host));
    OK(hivemem_host_name(valid.host, &name));
    OK(hivemem_client_attach(name, &valid.client));
    OK(hivemem_node_loader(valid.dataset, &loader_options, &valid.loader));
    OK(hivemem_loader_epoch(valid.loader, 0, 0, &valid.epoch));
    OK(hivemem_epoch_next(valid.epoch, &valid.batch));
    hivemem_epoch_free(valid.epoch);
    OK(hivemem_loader_epoch(valid.loader, 0, 0, &valid.epoch));
    OK(hivemem_dataset_open(getenv("HIVEMEM_IMPORTED"), NULL, &imported));
    OK(hivemem_dataset_original_ids(imported, NULL, &valid.names));
    hivemem_dataset_free(imported);
}

static void every_function_refuses_bad_arguments_and_changes_nothing(void) {
    for (size_t at = 0; at < COUNT(words); ++at) words[at] = PATTERN;
    CHECK(setenv("HIVEMEM_RANK", "0", 1) == 0 && setenv("HIVEMEM_SIZE", "1", 1) == 0);
    make_handles();
    misuse_all();

    hivemem_arrays *answer;
    hivemem_batch *batch;
    bool is_new;
    OK(hivemem_caller_call(valid.caller, valid.arrays, 1000, &answer));
    OK(hivemem_epoch_next(valid.epoch, &batch));
    OK(hivemem_client_refresh(valid.client, &is_new));
    CHECK(batch && !is_new);
    OK(hivemem_rank_leave(valid.rank));
    hivemem_arrays_free(answer), hivemem_batch_free(batch);
    hivemem_array_free(valid.array), hivemem_arrays_free(valid.arrays), hivemem_batch_free(valid.batch);
    hivemem_book_free(valid.book), hivemem_caller_free(valid.caller), hivemem_client_free(valid.client);
    hivemem_dataset_free(valid.dataset), hivemem_embedding_free(valid.embedding), hivemem_epoch_free(valid.epoch);
    hivemem_host_free(valid.host), hivemem_keys_free(valid.keys), hivemem_loader_free(valid.loader);
    hivemem_names_free(valid.names), hivemem_policy_free(valid.policy), hivemem_rank_free(valid.rank);
    hivemem_server_free(valid.server), hivemem_store_free(valid.store), hivemem_tensor_free(valid.tensor);
    // So that the sanitizer sees whatever is left.
    valid = (handles){0};
}

const test_case misuse_cases[] = {CASE(every_function_refuses_bad_arguments_and_changes_nothing), {0}};
