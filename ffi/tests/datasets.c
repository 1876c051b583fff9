// Graphs, names, hosts, partitions and loaders.

#define _POSIX_C_SOURCE 200809L
#include "check.h"

#include <signal.h>

static hivemem_dataset *library(void) {
    const hivemem_node_type nodes[] = {{"author", 2}, {"paper", 3}};
    const hivemem_edge_list edges[] = {
        {"author:writes:paper", (int64_t[]){0, 1, 1}, IDS(2, 0, 2)},
        {"paper:cites:paper", (int64_t[]){0}, IDS(2)},
        {"paper:by:author", (int64_t[]){2, 0, 2}, IDS(0, 1, 1)},
    };
    hivemem_dataset *data;
    hivemem_tensor *age;
    OK(hivemem_dataset_from_types(nodes, 2, edges, 3, &data));
    OK(hivemem_tensor_frozen(HIVEMEM_F32, SHAPE(2), FLOATS(30, 40), &age));
    FAILS(HIVEMEM_ERROR_WRONG_SHAPE, "3 rows", hivemem_dataset_insert(data, "paper", "age", HIVEMEM_DOMAIN_NODE, age));
    OK(hivemem_dataset_insert(data, "author", "age", HIVEMEM_DOMAIN_NODE, age));
    hivemem_tensor_free(age);
    return data;
}

static hivemem_dataset *generated(void) {
    hivemem_dataset *data;
    hivemem_generate_options options = {.size = sizeof options, .nodes = 600, .degree = 6, .features = 3};
    OK(hivemem_dataset_generate(&options, &data));
    return data;
}

static hivemem_view field(const hivemem_batch *batch, hivemem_field name, const char *type) {
    hivemem_view view;
    OK(hivemem_batch_view(batch, name, type, &view));
    return view;
}

static void a_heterogeneous_graph_is_built_saved_and_read(void) {
    hivemem_dataset *data = library();
    hivemem_dataset_info info;
    hivemem_tensor *age;
    float means[3];
    OK(hivemem_dataset_save(data, "library"));
    hivemem_dataset_free(data);
    OK(hivemem_dataset_open("library", NULL, &data));
    OK(hivemem_dataset_describe(data, &info));
    CHECK(info.nodes == 5 && info.edges == 7 && info.node_type_count == 2 && info.edge_type_count == 3);
    CHECK(!strcmp(info.node_types[1].name, "paper") && info.node_types[1].count == 3);
    hivemem_edge_type writes = info.edge_types[0];
    CHECK(!strcmp(writes.source, "author") && !strcmp(writes.relation, "writes") &&
          !strcmp(writes.destination, "paper"));
    OK(hivemem_dataset_tensor(data, "author", "age", &age));
    OK(hivemem_dataset_aggregate(data, writes.name, age, 0, 3, HIVEMEM_AGGREGATE_MEAN, HIVEMEM_F32, means, 3));
    CHECK(same_floats(means, FLOATS(40, 0, 35)));
    hivemem_csc csc;
    FAILS(HIVEMEM_ERROR_INVALID, "3 edge types", hivemem_dataset_csc(data, NULL, &csc));
    OK(hivemem_dataset_remove(data, "author", "age"));
    FAILS(HIVEMEM_ERROR_NOT_FOUND, "age", hivemem_dataset_remove(data, "author", "age"));
    hivemem_tensor_free(age), hivemem_dataset_free(data);
    FAILS(HIVEMEM_ERROR_INVALID, "SOURCE:RELATION",
          hivemem_dataset_from_types(NULL, 0, &(hivemem_edge_list){.edge_type = "cites"}, 1, &data));
}

static void a_dataset_is_opened_in_part(void) {
    hivemem_dataset *data = generated();
    hivemem_tensor *x;
    hivemem_tensor_info info;
    hivemem_segment segment;
    OK(hivemem_dataset_save(data, "data"));
    hivemem_dataset_free(data);
    hivemem_key key = {NULL, "z"};
    hivemem_open_options options = {
        .size = sizeof options, .tensors = &key, .tensor_count = 1, .on_disk = &key.name, .on_disk_count = 0};
    FAILS(HIVEMEM_ERROR_BAD_FILE, "`hivemem_import` makes one",
          hivemem_dataset_open("data/manifest.json", NULL, &data));
    FAILS(HIVEMEM_ERROR_NOT_FOUND, "\"z\"", hivemem_dataset_open("data", &options, &data));
    key.name = "x", options.on_disk_count = 1;
    OK(hivemem_dataset_open("data", &options, &data));
    FAILS(HIVEMEM_ERROR_NOT_FOUND, "only \"x\"", hivemem_dataset_tensor(data, NULL, "y", &x));
    OK(hivemem_dataset_tensor(data, NULL, "x", &x));
    OK(hivemem_tensor_describe(x, &info));
    CHECK(info.on_disk && info.rows == 600 && info.row_len == 3);
    FAILS(HIVEMEM_ERROR_INVALID, "on disk", hivemem_tensor_segment(x, &segment));
    hivemem_tensor_free(x), hivemem_dataset_free(data);

    options.memory_budget = 4000;
    OK(hivemem_dataset_open("data", &options, &data));
    hivemem_loader *loader;
    hivemem_batch *batch;
    hivemem_loader_statistics statistics;
    int64_t fanout = 2, seeds[] = {1, 50, 100, 200, 300, 400, 500, 599};
    hivemem_loader_options loading = {.size = sizeof loading, .fanout = &fanout, .hops = 1};
    OK(hivemem_node_loader(data, &loading, &loader));
    OK(hivemem_loader_sample(loader, seeds, 8, NULL, &batch));
    OK(hivemem_loader_get_statistics(loader, &statistics));
    CHECK(statistics.memory_budget == 4000 && statistics.resident_bytes <= 2000 && statistics.bytes_read > 0);
    CHECK(statistics.rows >= 8 && statistics.hits < statistics.rows && statistics.hit_rate < 1);
    hivemem_batch_free(batch), hivemem_loader_free(loader), hivemem_dataset_free(data);
    OK(hivemem_dataset_open("data", &(hivemem_open_options){.size = sizeof options, .no_tensors = true}, &data));
    FAILS(HIVEMEM_ERROR_NOT_FOUND, "\"x\"", hivemem_dataset_tensor(data, NULL, "x", &x));
    hivemem_dataset_free(data);
}

// The harness has imported the nodes 10, 200 and 3000, with the labels "cat" and "dog".
static void original_ids_and_classes_are_looked_up_both_ways(void) {
    hivemem_dataset *data;
    hivemem_names *ids, *classes, *none;
    hivemem_name name;
    int64_t number;
    size_t len;
    OK(hivemem_dataset_open(getenv("HIVEMEM_IMPORTED"), NULL, &data));
    OK(hivemem_dataset_original_ids(data, NULL, &ids));
    OK(hivemem_dataset_class_names(data, NULL, "y", &classes));
    OK(hivemem_dataset_class_names(data, NULL, "x", &none));
    hivemem_dataset_free(data);
    OK(hivemem_names_len(ids, &len));
    OK(hivemem_names_find_integer(ids, 3000, &number));
    OK(hivemem_names_get(ids, number, &name));
    CHECK(none == NULL && len == 3 && number == 2 && name.text == NULL && name.integer == 3000);
    FAILS(HIVEMEM_ERROR_NOT_FOUND, "\"11\"", hivemem_names_find_integer(ids, 11, &number));
    FAILS(HIVEMEM_ERROR_OUT_OF_RANGE, "3 names", hivemem_names_get(ids, 3, &name));
    OK(hivemem_names_find_text(classes, "dog", &number));
    OK(hivemem_names_get(classes, number, &name));
    CHECK(number == 1 && name.len == 3 && memcmp(name.text, "dog", 3) == 0);
    hivemem_names_free(ids), hivemem_names_free(classes);
}

static size_t nodes_at(const hivemem_client *client, uint64_t expected_generation) {
    hivemem_dataset *data;
    hivemem_dataset_info info;
    uint64_t generation;
    OK(hivemem_client_generation(client, &generation));
    CHECK(generation == expected_generation);
    OK(hivemem_client_dataset(client, &data));
    OK(hivemem_dataset_describe(data, &info));
    hivemem_dataset_free(data);
    return info.nodes;
}

static void a_client_follows_its_host(void) {
    hivemem_dataset *small = library(), *large = generated();
    hivemem_host *host;
    hivemem_client *client;
    uint64_t generation;
    bool is_new;
    OK(hivemem_dataset_save(large, "data"));
    FAILS(HIVEMEM_ERROR_ALREADY_EXISTS, "a dataset in data", hivemem_dataset_save(small, "data"));
    OK(hivemem_dataset_force_save(small, "data"));
    hivemem_host_options options = {.size = sizeof options,
                                    .name = "./host",
                                    .allow_users = (const char *[]){"no such user"},
                                    .allow_user_count = 1};
    FAILS(HIVEMEM_ERROR_NOT_FOUND, "no such user", hivemem_host_open("data", &options, &host));
    options.allow_user_count = 0;
    OK(hivemem_host_open("data", &options, &host));
    OK(hivemem_client_attach("./host", &client));
    OK(hivemem_host_publish(host, large, &generation));
    CHECK(generation == 2 && nodes_at(client, 1) == 5);
    OK(hivemem_client_refresh(client, &is_new));
    CHECK(is_new && nodes_at(client, 2) == 600);
    OK(hivemem_host_reload("./host", &generation));
    hivemem_host_free(host);
    FAILS(HIVEMEM_ERROR_NOT_FOUND, "host", hivemem_client_refresh(client, &is_new));
    CHECK(generation == 3 && nodes_at(client, 2) == 600);
    hivemem_client_free(client), hivemem_dataset_free(small), hivemem_dataset_free(large);
}

static void on_signal(int number, siginfo_t *info, void *context) { (void)number, (void)info, (void)context; }

static void metis_leaves_the_programs_signals_and_random_numbers_alone(void) {
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, after;
    CHECK(sigaction(SIGTERM, &action, NULL) == 0);
    srand(5);
    int expected = rand();
    srand(5);

    hivemem_dataset *data = generated();
    hivemem_partition_report report, again;
    hivemem_partition_options options = {
        .size = sizeof options, .balance = &(hivemem_key){NULL, "train_idx"}, .balance_count = 1};
    OK(hivemem_dataset_save(data, "data"));
    OK(hivemem_dataset_partition(data, 4, &options, &report));
    OK(hivemem_partition_folder("data", 4, &options, &again));
    CHECK(report.method == HIVEMEM_METHOD_METIS && report.cut > 0 && report.cut < 1800 && again.cut == report.cut);
    CHECK(report.node_imbalance <= 1.03 && report.tensor_imbalance < 1.1);
    CHECK(sigaction(SIGTERM, NULL, &after) == 0 && after.sa_sigaction == on_signal && after.sa_flags & SA_SIGINFO);
    CHECK(rand() == expected);
    hivemem_dataset_free(data);
}

static void a_book_says_who_owns_what(void) {
    hivemem_dataset *data = library();
    hivemem_book *book;
    hivemem_policy *policy;
    hivemem_policy_info info;
    hivemem_partition_report report;
    hivemem_array *array;
    OK(hivemem_dataset_partition_book(data, &book));
    CHECK(book == NULL);
    OK(hivemem_dataset_partition(
        data, 2,
        &(hivemem_partition_options){.size = sizeof(hivemem_partition_options), .method = HIVEMEM_METHOD_RANGE},
        &report));
    OK(hivemem_dataset_partition_book(data, &book));
    hivemem_dataset_free(data);
    OK(hivemem_book_policy(book, "node~author", &policy));
    OK(hivemem_policy_ids(policy, 1, &array));
    CHECK(report.method == HIVEMEM_METHOD_RANGE && held(array, HIVEMEM_I64, IDS(1)));
    hivemem_policy_free(policy);

    int64_t ids[2];
    hivemem_typed_id typed[2];
    OK(hivemem_book_to_homogeneous(book, HIVEMEM_DOMAIN_NODE, "paper", IDS(0, 2), ids, 2));
    OK(hivemem_book_to_typed(book, HIVEMEM_DOMAIN_NODE, ids, 2, typed, 2));
    CHECK(ids[0] == 1 && ids[1] == 4 && typed[1].type_index == 1 && typed[1].id == 2);
    hivemem_book_free(book);

    OK(hivemem_policy_from_sizes(SHAPE(1, 3), &policy));
    OK(hivemem_policy_split(policy, IDS(3, 0), 0, 2, &array));
    CHECK(held(array, HIVEMEM_I64, IDS(0)));
    hivemem_policy_free(policy);
    OK(hivemem_policy_even(10, 3, &policy));
    OK(hivemem_policy_describe(policy, &info));
    CHECK(info.len == 10 && info.parts == 3);
    hivemem_policy_free(policy);
}

// Frees the loader before its epoch has begun, and the epoch before the batch is used.
static hivemem_batch *only_batch(hivemem_loader *loader) {
    hivemem_epoch *epoch;
    hivemem_batch *batch, *end;
    bool is_ready;
    OK(hivemem_loader_epoch(loader, 0, 0, &epoch));
    hivemem_loader_free(loader);
    OK(hivemem_epoch_wait(epoch, 1000, &is_ready));
    OK(hivemem_epoch_next(epoch, &batch));
    OK(hivemem_epoch_next(epoch, &end));
    CHECK(is_ready && batch && !end);
    hivemem_epoch_free(epoch);
    return batch;
}

static void a_heterogeneous_batch_outlasts_all_that_made_it(void) {
    hivemem_dataset *data = library();
    hivemem_loader *loader;
    hivemem_loader_options options = {
        .size = sizeof options,
        .fanout = IDS(-1),
        .fanouts = &(hivemem_fanout){"paper:cites:paper", IDS(0)},
        .fanout_count = 1,
        .seeds = {.list = IDS(2), .dtype = HIVEMEM_I64, .name = "train_idx"},
        .seed_type = "paper",
    };
    FAILS(HIVEMEM_ERROR_INVALID, "more than one way", hivemem_node_loader(data, &options, &loader));
    options.seeds.name = NULL;
    OK(hivemem_node_loader(data, &options, &loader));
    hivemem_dataset_free(data);
    hivemem_batch *batch = only_batch(loader);
    CHECK(holds(field(batch, HIVEMEM_N_ID, NULL), HIVEMEM_I64, IDS(2)));
    CHECK(holds(field(batch, HIVEMEM_N_ID, "author"), HIVEMEM_I64, IDS(0, 1)));
    CHECK(holds(field(batch, HIVEMEM_EDGE_INDEX, "author:writes:paper"), HIVEMEM_I64, IDS(0, 1, 0, 0)));
    CHECK(field(batch, HIVEMEM_E_ID, "paper:cites:paper").len == 0);
    hivemem_view view;
    FAILS(HIVEMEM_ERROR_INVALID, "3 edge types", hivemem_batch_view(batch, HIVEMEM_E_ID, NULL, &view));
    FAILS(HIVEMEM_ERROR_NOT_FOUND, "HIVEMEM_EDGE_LABEL", hivemem_batch_view(batch, HIVEMEM_EDGE_LABEL, NULL, &view));

    hivemem_array *ages, *edges;
    struct DLManagedTensorVersioned *managed;
    OK(hivemem_batch_rows_view(batch, "author", "age", &view));
    OK(hivemem_batch_rows_array(batch, "author", "age", &ages));
    OK(hivemem_batch_array(batch, HIVEMEM_E_ID, "author:writes:paper", &edges));
    OK(hivemem_array_to_dlpack(ages, &managed));
    hivemem_batch_free(batch), hivemem_array_free(ages);
    CHECK(held(edges, HIVEMEM_I64, IDS(0, 2)));
    CHECK(managed->dl_tensor.data == view.data && managed->flags == 0 && same_floats(view.data, FLOATS(30, 40)));
    managed->deleter(managed);
}

static void a_loader_makes_a_batch_of_the_seeds_that_it_is_given(void) {
    hivemem_dataset *data = library();
    hivemem_tensor *year;
    OK(hivemem_tensor_frozen(HIVEMEM_I64, SHAPE(2), IDS(1990, 2000), &year));
    OK(hivemem_dataset_insert(data, "author", "year", HIVEMEM_DOMAIN_NODE, year));
    hivemem_loader *nodes, *links;
    hivemem_loader_options options = {.size = sizeof options, .fanout = IDS(-1), .seed_type = "paper", .time = "year"};
    OK(hivemem_node_loader(data, &options, &nodes));
    options.seed_type = "author:writes:paper", options.time = NULL;
    OK(hivemem_link_loader(data, &options, NULL, &links));

    hivemem_batch *batch;
    hivemem_sample_options sample = {.size = sizeof sample, .times = (int64_t[]){1995}};
    FAILS(HIVEMEM_ERROR_INVALID, "need seed times", hivemem_loader_sample(nodes, IDS(2), NULL, &batch));
    FAILS(HIVEMEM_ERROR_OUT_OF_RANGE, "ID 3", hivemem_loader_sample(nodes, IDS(3), &sample, &batch));
    OK(hivemem_loader_sample(nodes, IDS(2), &sample, &batch));
    CHECK(holds(field(batch, HIVEMEM_N_ID, "author"), HIVEMEM_I64, IDS(0)));
    hivemem_batch_free(batch);
    sample.times = (float[]){2000}, sample.time_dtype = HIVEMEM_F32;
    OK(hivemem_loader_sample(nodes, IDS(2), &sample, &batch));
    hivemem_view view;
    hivemem_block block;
    OK(hivemem_batch_block(batch, 0, "author:writes:paper", &block));
    CHECK(block.indptr[block.num_destinations] == (int64_t)block.num_edges && block.num_edges > 0);
    FAILS(HIVEMEM_ERROR_INVALID, "layer 9", hivemem_batch_block(batch, 9, "author:writes:paper", &block));
    OK(hivemem_batch_named_view(batch, "author", "n_id", &view));
    CHECK(holds(view, HIVEMEM_I64, IDS(0, 1)));
    FAILS(HIVEMEM_ERROR_NOT_FOUND, "array \"n_id\"", hivemem_batch_named_view(batch, NULL, "n_id", &view));
    hivemem_batch_free(batch);

    sample = (hivemem_sample_options){.size = sizeof sample, .destinations = (int64_t[]){2}};
    OK(hivemem_loader_sample(links, IDS(1), &sample, &batch));
    CHECK(holds(field(batch, HIVEMEM_E_ID, "author:writes:paper"), HIVEMEM_I64, IDS(0)));
    hivemem_batch_free(batch), hivemem_loader_free(nodes), hivemem_loader_free(links);
    hivemem_tensor_free(year), hivemem_dataset_free(data);
}

static void options_in_json_take_the_place_of_fields(void) {
    hivemem_dataset *data = generated();
    hivemem_loader *loader;
    hivemem_loader_options options = {.size = sizeof options, .fanout = IDS(1), .batch_size = 7, .drop_last = true};
    options.json = "{\"batch_size\": 250, \"method\": \"neighbor\"}";
    size_t steps;
    OK(hivemem_node_loader(data, &options, &loader));
    OK(hivemem_loader_len(loader, &steps));
    CHECK(steps == 2);
    hivemem_loader_free(loader);
    options.json = "{\"batch_size\": -1}";
    FAILS(HIVEMEM_ERROR_INVALID, "batch_size cannot be -1", hivemem_node_loader(data, &options, &loader));
    options.json = "{\"exclude\": \"seeds\"}";
    FAILS(HIVEMEM_ERROR_NOT_FOUND, "no option \"exclude\"", hivemem_node_loader(data, &options, &loader));
    options.json = "[1]";
    FAILS(HIVEMEM_ERROR_INVALID, "no JSON object", hivemem_node_loader(data, &options, &loader));
    hivemem_dataset_free(data);
}

static void another_method_is_chosen_in_json(void) {
    hivemem_dataset *data = generated();
    hivemem_loader *loader;
    hivemem_loader_options options = {.size = sizeof options};
    options.json = "{\"method\": \"node2vec\", \"walk_length\": 4, \"walks_per_node\": 3, \"q\": 0.5}";
    hivemem_batch *batch;
    hivemem_view walks;
    OK(hivemem_node_loader(data, &options, &loader));
    OK(hivemem_loader_sample(loader, IDS(7, 9), NULL, &batch));
    OK(hivemem_batch_named_view(batch, NULL, "walks", &walks));
    CHECK(walks.shape[0] == 6 && walks.shape[1] == 5 && ((const int64_t *)walks.data)[5] == 9);
    hivemem_batch_free(batch), hivemem_loader_free(loader);
    options.labor = true;
    FAILS(HIVEMEM_ERROR_INVALID, "has no effect on Node2Vec", hivemem_node_loader(data, &options, &loader));
    hivemem_dataset_free(data);
}

static void a_heterogeneous_link_batch_leaves_out_its_seeds(void) {
    hivemem_dataset *data = library();
    hivemem_loader *loader;
    hivemem_loader_options options = {
        .size = sizeof options,
        .fanout = IDS(-1),
        .seeds = {.list = IDS(2), .dtype = HIVEMEM_I64},
        .seed_type = "author:writes:paper",
        .reverse_types = &(hivemem_reverse_types){"author:writes:paper", "paper:by:author"},
        .reverse_type_count = 1,
    };
    hivemem_link_options links = {
        .size = sizeof links, .exclude = HIVEMEM_EXCLUDE_SEEDS_AND_REVERSES, .reject_true_edges = true};
    FAILS(HIVEMEM_ERROR_INVALID, "options for negatives", hivemem_link_loader(data, &options, &links, &loader));
    links.reject_true_edges = false;
    OK(hivemem_link_loader(data, &options, &links, &loader));
    hivemem_batch *batch = only_batch(loader);
    CHECK(holds(field(batch, HIVEMEM_EDGE_LABEL_INDEX, NULL), HIVEMEM_I64, IDS(0, 0)));
    CHECK(holds(field(batch, HIVEMEM_E_ID, "author:writes:paper"), HIVEMEM_I64, IDS(0)));
    CHECK(holds(field(batch, HIVEMEM_E_ID, "paper:by:author"), HIVEMEM_I64, IDS(1)));
    hivemem_batch_free(batch), hivemem_dataset_free(data);
}

static hivemem_status count_seeds(const hivemem_rank *rank, void *data) {
    hivemem_loader_options options = {
        .size = sizeof options,
        .fanout = IDS(2),
        .batch_size = 64,
        .rank = rank,
        .local_seeds = true,
        .out_of_order = true,
        .workers = 2,
        .prefetch = 4,
        .timeout = 1000,
    };
    hivemem_loader *loader;
    hivemem_epoch *epoch;
    hivemem_batch *batch;
    hivemem_batch_info info;
    size_t steps;
    int32_t seen[600] = {0};
    OK(hivemem_node_loader(data, &options, &loader));
    OK(hivemem_loader_len(loader, &steps));
    OK(hivemem_loader_epoch(loader, 0, 0, &epoch));
    CHECK(steps == 5);
    for (; OK(hivemem_epoch_next(epoch, &batch)), batch; --steps) {
        OK(hivemem_batch_describe(batch, &info));
        for (size_t at = 0; at < info.batch_size; ++at) ++seen[((int64_t *)field(batch, HIVEMEM_N_ID, NULL).data)[at]];
        hivemem_batch_free(batch);
    }
    OK(hivemem_rank_all_reduce(rank, HIVEMEM_I32, seen, COUNT(seen), HIVEMEM_REDUCE_SUM));
    for (size_t node = 0; node < COUNT(seen); ++node) CHECK(seen[node] == 1 && steps == 0);
    hivemem_epoch_free(epoch), hivemem_loader_free(loader);
    options.shard = 3, options.shards = 5;
    OK(hivemem_node_loader(data, &options, &loader));
    OK(hivemem_loader_len(loader, &steps));
    CHECK(steps == 2);
    hivemem_loader_free(loader);
    NO_LEAKS();
    return HIVEMEM_OK;
}

static void forked_ranks_share_the_seeds_out(void) {
    hivemem_dataset *data = generated();
    hivemem_partition_report report;
    OK(hivemem_dataset_partition(data, 2, NULL, &report));
    OK(hivemem_fork(2, NULL, count_seeds, data, NULL));
    hivemem_dataset_free(data);
}

const test_case dataset_cases[] = {
    CASE(a_heterogeneous_graph_is_built_saved_and_read),
    CASE(a_dataset_is_opened_in_part),
    CASE(original_ids_and_classes_are_looked_up_both_ways),
    CASE(a_client_follows_its_host),
    CASE(metis_leaves_the_programs_signals_and_random_numbers_alone),
    CASE(a_book_says_who_owns_what),
    CASE(a_heterogeneous_batch_outlasts_all_that_made_it),
    CASE(a_loader_makes_a_batch_of_the_seeds_that_it_is_given),
    CASE(options_in_json_take_the_place_of_fields),
    CASE(another_method_is_chosen_in_json),
    CASE(a_heterogeneous_link_batch_leaves_out_its_seeds),
    CASE(forked_ranks_share_the_seeds_out),
    {0},
};
