// Handles that two threads use at once, and handles in a forked child.

#define _POSIX_C_SOURCE 200809L
#include "check.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#define IN_USE(what, call) FAILS(HIVEMEM_ERROR_INVALID, what " is in use by another call", call)
// Tries a call until no other thread's is in its way.
#define IN_TURN(call)                                                                                                  \
    while (is_refused(call)) sched_yield()

static bool is_refused(hivemem_status status) {
    if (status != HIVEMEM_OK) FAILS(HIVEMEM_ERROR_INVALID, "use it from one thread at a time", status);
    return status != HIVEMEM_OK;
}

static pthread_t start(void *(*work)(void *), const void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, (void *)argument) == 0);
    return thread;
}

static void finish(pthread_t thread) { CHECK(pthread_join(thread, NULL) == 0); }

static hivemem_dataset *communities(size_t nodes) {
    hivemem_dataset *data;
    hivemem_generate_options options = {.size = sizeof options, .nodes = nodes, .degree = 6, .features = 8};
    OK(hivemem_dataset_generate(&options, &data));
    return data;
}

static hivemem_epoch *epoch_of(const hivemem_dataset *data, bool processes) {
    hivemem_loader *loader;
    hivemem_epoch *epoch;
    hivemem_loader_options options = {.size = sizeof options,
                                      .fanout = (int64_t[]){2},
                                      .hops = 1,
                                      .batch_size = 2,
                                      .workers = 1,
                                      .processes = processes};
    OK(hivemem_node_loader(data, &options, &loader));
    OK(hivemem_loader_epoch(loader, 0, 0, &epoch));
    hivemem_loader_free(loader);
    return epoch;
}

static void *await_a_message(void *rank) {
    hivemem_array *message;
    IN_TURN(hivemem_rank_receive(rank, 1, &message));
    CHECK(held(message, HIVEMEM_U8, "go", 2));
    return NULL;
}

static hivemem_status share_a_rank(const hivemem_rank *rank, void *user) {
    hivemem_rank *role;
    hivemem_rank_info info;
    hivemem_array *message;
    hivemem_store *store;
    size_t from;
    int64_t sum = 1;
    OK(hivemem_rank_role(rank, "all", &role));
    OK(hivemem_rank_describe(rank, &info));
    OK(hivemem_store_new(&store));
    if (info.index == 0) {
        pthread_t other = start(await_a_message, role);
        while (!is_refused(hivemem_rank_try_receive(role, 0, &from, &message))) sched_yield();
        IN_USE("the rank", hivemem_rank_barrier(role));
        IN_USE("the rank", hivemem_rank_all_reduce(role, HIVEMEM_I64, &sum, 1, HIVEMEM_REDUCE_SUM));
        IN_USE("the rank", hivemem_store_map_shared_data(store, role));
        IN_USE("the rank", hivemem_rank_leave(role));
        hivemem_rank_free(role);
        OK(hivemem_rank_describe(role, &info));
        OK(hivemem_rank_check(role));
        OK(hivemem_rank_barrier(rank));
        finish(other);
    } else {
        OK(hivemem_rank_barrier(rank));
        OK(hivemem_rank_send(role, 0, "go", 2));
    }
    OK(hivemem_rank_all_reduce(role, HIVEMEM_I64, &sum, 1, HIVEMEM_REDUCE_SUM));
    CHECK(sum == 2);
    hivemem_rank_free(role), hivemem_store_free(store);
    return (void)user, HIVEMEM_OK;
}

static void *add_up_often(void *rank) {
    for (int64_t step = 0; step < 500; ++step) {
        int64_t sum = step;
        OK(hivemem_rank_all_reduce(rank, HIVEMEM_I64, &sum, 1, HIVEMEM_REDUCE_SUM));
        CHECK(sum == 2 * step);
    }
    return NULL;
}

static hivemem_status give_a_role_a_thread(const hivemem_rank *rank, void *user) {
    hivemem_rank *role;
    OK(hivemem_rank_role(rank, "all", &role));
    pthread_t other = start(add_up_often, role);
    add_up_often((void *)rank), finish(other);
    hivemem_rank_free(role);
    return (void)user, HIVEMEM_OK;
}

static void a_rank_refuses_a_second_thread_and_its_role_does_not(void) {
    for (hivemem_transport transport = HIVEMEM_TRANSPORT_SHARED; transport <= HIVEMEM_TRANSPORT_CHANNEL; ++transport) {
        hivemem_group_options options = {.size = sizeof options, .transport = transport, .timeout = 300};
        OK(hivemem_fork(2, &options, share_a_rank, NULL, NULL));
        OK(hivemem_fork(2, &options, give_a_role_a_thread, NULL, NULL));
    }
}

enum { STEPS = 300 };
static struct {
    hivemem_dataset *data;
    hivemem_store *store;
    hivemem_epoch *epoch;
    hivemem_embedding *embedding;
    hivemem_client *client;
    hivemem_arrays *arrays;
    hivemem_host *host;
    hivemem_tensor *tensor;
    hivemem_rank *rank;
    atomic_int seen[STEPS];
} both;

static void make_handles(void) {
    char name[64];
    snprintf(name, sizeof name, "c-threads-%d", (int)getpid());
    both.data = communities(2 * STEPS);
    both.epoch = epoch_of(both.data, false);
    hivemem_group_options channel = {.size = sizeof channel, .transport = HIVEMEM_TRANSPORT_CHANNEL};
    hivemem_embedding_options sgd = {
        .size = sizeof sgd,
        .optimizer = HIVEMEM_OPTIMIZER_SGD,
        .sum_duplicates = true,
        .learning_rate = 1,
        .weights = &(hivemem_data_options){.size = sizeof(hivemem_data_options), .init = HIVEMEM_INIT_CONSTANT},
    };
    OK(hivemem_join_as(name, 0, 1, &channel, &both.rank));
    OK(hivemem_store_new(&both.store));
    OK(hivemem_embedding_new(both.store, both.rank, NULL, "table", 1, 1, &sgd, &both.embedding));
    OK(hivemem_host_start(both.data, &(hivemem_host_options){.size = sizeof(hivemem_host_options), .name = "./host"},
                          &both.host));
    OK(hivemem_client_attach("./host", &both.client));
    OK(hivemem_arrays_new(&both.arrays));
    OK(hivemem_tensor_frozen(HIVEMEM_F32, SHAPE(1), FLOATS(7), &both.tensor));
}

static void free_handles(void) {
    hivemem_epoch_free(both.epoch), hivemem_embedding_free(both.embedding), hivemem_store_free(both.store);
    hivemem_client_free(both.client), hivemem_host_free(both.host), hivemem_arrays_free(both.arrays);
    hivemem_tensor_free(both.tensor), hivemem_dataset_free(both.data), hivemem_rank_free(both.rank);
}

static void *change_everything(void *prefix) {
    for (int step = 0; step < STEPS / 2; ++step) {
        char name[16];
        snprintf(name, sizeof name, "%s%d", (const char *)prefix, step);
        hivemem_batch *batch;
        hivemem_view seeds;
        hivemem_dataset *followed;
        uint64_t generation;
        bool is_new;
        float value;
        IN_TURN(hivemem_epoch_next(both.epoch, &batch));
        OK(hivemem_batch_view(batch, HIVEMEM_INPUT_ID, NULL, &seeds));
        ++both.seen[*(int64_t *)seeds.data / 2];
        hivemem_batch_free(batch);
        IN_TURN(hivemem_dataset_insert(both.data, NULL, name, HIVEMEM_DOMAIN_OTHER, both.tensor));
        IN_TURN(hivemem_store_insert(both.store, NULL, name, both.tensor));
        IN_TURN(hivemem_store_pull(both.store, NULL, name, IDS(0), HIVEMEM_F32, &value, 1));
        CHECK(value == 7);
        IN_TURN(hivemem_embedding_add_gradients(both.embedding, IDS(0), FLOATS(-1)));
        if (step >= 30) continue;
        IN_TURN(hivemem_arrays_add(both.arrays, name, HIVEMEM_F32, SHAPE(1), FLOATS(7)));
        IN_TURN(hivemem_host_publish(both.host, both.data, &generation));
        IN_TURN(hivemem_client_refresh(both.client, &is_new));
        IN_TURN(hivemem_client_dataset(both.client, &followed));
        hivemem_dataset_free(followed);
    }
    return NULL;
}

static size_t count_of(hivemem_keys *keys) {
    const hivemem_key *list;
    size_t count;
    OK(hivemem_keys_view(keys, &list, &count));
    hivemem_keys_free(keys);
    return count;
}

static void two_threads_that_retry_what_is_refused_lose_nothing(void) {
    make_handles();
    pthread_t other = start(change_everything, "a");
    change_everything("b"), finish(other);
    for (int step = 0; step < STEPS; ++step) CHECK(both.seen[step] == 1);
    float weight;
    hivemem_keys *keys;
    OK(hivemem_embedding_step(both.embedding, both.rank));
    OK(hivemem_embedding_pull(both.embedding, IDS(0), &weight, 1));
    OK(hivemem_store_keys(both.store, false, &keys));
    CHECK(weight == STEPS && count_of(keys) == STEPS + 1);
    OK(hivemem_arrays_keys(both.arrays, &keys));
    CHECK(count_of(keys) == 60);
    free_handles();
}

static hivemem_status use_the_store(const int64_t *ids, size_t count, void *rows, size_t len, void *user) {
    hivemem_keys *keys;
    IN_USE("the store", hivemem_store_keys(both.store, false, &keys));
    IN_USE("the store", hivemem_store_remove(both.store, NULL, "table"));
    IN_USE("the rank", hivemem_rank_barrier(both.rank));
    hivemem_store_free(both.store);
    return (void)ids, (void)count, (void)rows, (void)len, (void)user, HIVEMEM_OK;
}

static void a_callback_cannot_use_what_its_caller_is_changing(void) {
    make_handles();
    hivemem_data_options options = {.size = sizeof options, .init = HIVEMEM_INIT_FUNCTION, .function = use_the_store};
    OK(hivemem_store_init_data(both.store, both.rank, NULL, "new", HIVEMEM_F32, SHAPE(2), &options));
    OK(hivemem_store_remove(both.store, NULL, "table"));
    free_handles();
}

static void *use_the_stage(void *stage) {
    hivemem_stage_info info;
    FAILS(HIVEMEM_ERROR_INVALID, "from another thread", hivemem_stage_describe(stage, &info));
    return NULL;
}

static hivemem_status answer_seven(const hivemem_arrays *inputs, hivemem_outputs *outputs, void *stage) {
    finish(start(use_the_stage, stage));
    return (void)inputs, hivemem_outputs_put(outputs, "x", HIVEMEM_F32, SHAPE(1), FLOATS(7));
}

static hivemem_status serve_sevens(const hivemem_stage *stage, void *user) {
    return (void)user, hivemem_stage_serve(stage, answer_seven, (void *)stage);
}

static void call_once(const hivemem_caller *caller) {
    hivemem_arrays *answer;
    OK(hivemem_caller_call(caller, both.arrays, 300, &answer));
    hivemem_arrays_free(answer);
}

static void a_forked_child_uses_or_is_refused_each_handle_and_the_parent_goes_on(void) {
    hivemem_declared_array x = {.name = "x", .dtype = HIVEMEM_F32};
    hivemem_servable servable = {.size = sizeof servable, .name = "sevens", .address = "./server"};
    servable.inputs = servable.outputs = &x, servable.input_count = servable.output_count = 1;
    hivemem_server *server;
    hivemem_caller *caller;
    OK(hivemem_server_fork(&servable, serve_sevens, NULL, &server));
    OK(hivemem_server_caller(server, &caller));
    make_handles();
    OK(hivemem_arrays_add(both.arrays, "x", HIVEMEM_F32, SHAPE(1), FLOATS(1)));
    call_once(caller);
    hivemem_epoch *epochs[] = {both.epoch, epoch_of(both.data, true)};
    hivemem_batch *batches[2], *batch;
    hivemem_view seeds[2];
    for (size_t at = 0; at < 2; ++at) {
        OK(hivemem_epoch_next(epochs[at], &batches[at]));
        OK(hivemem_batch_view(batches[at], HIVEMEM_N_ID, NULL, &seeds[at]));
    }
    uint64_t generation;
    bool is_new;
    float weight;
    int status;

    pid_t child = fork();
    if (child == 0) {
        alarm(300);
        for (size_t at = 0; at < 2; ++at) {
            FAILS(HIVEMEM_ERROR_INVALID, "did not survive a fork", hivemem_epoch_next(epochs[at], &batch));
            *(int64_t *)seeds[at].data = -1;
            hivemem_batch_free(batches[at]);
        }
        FAILS(HIVEMEM_ERROR_INVALID, "not its children", hivemem_rank_barrier(both.rank));
        FAILS(HIVEMEM_ERROR_INVALID, "not its children", hivemem_embedding_step(both.embedding, both.rank));
        FAILS(HIVEMEM_ERROR_INVALID, "not its children", hivemem_embedding_pull(both.embedding, IDS(0), &weight, 1));
        FAILS(HIVEMEM_ERROR_INVALID, "not its children",
              hivemem_store_delete_data(both.store, both.rank, NULL, "table"));
        FAILS(HIVEMEM_ERROR_INVALID, "not its children", hivemem_store_freeze(both.store, both.rank, NULL, "table"));
        FAILS(HIVEMEM_ERROR_INVALID, "not its children", hivemem_store_map_shared_data(both.store, both.rank));
        FAILS(HIVEMEM_ERROR_INVALID, "not its children", hivemem_rank_leave(both.rank));
        FAILS(HIVEMEM_ERROR_INVALID, "not its children", hivemem_host_publish(both.host, both.data, &generation));
        FAILS(HIVEMEM_ERROR_INVALID, "only the process that started", hivemem_server_stop(server));
        OK(hivemem_client_refresh(both.client, &is_new));
        call_once(caller);
        free_handles(), hivemem_epoch_free(epochs[1]), hivemem_caller_free(caller), hivemem_server_free(server);
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);

    for (size_t at = 0; at < 2; ++at) {
        for (int step = 0; step < 10; ++step) {
            OK(hivemem_epoch_next(epochs[at], &batch));
            hivemem_batch_free(batch);
        }
        CHECK(*(int64_t *)seeds[at].data == 0);
        hivemem_batch_free(batches[at]);
    }
    OK(hivemem_embedding_step(both.embedding, both.rank));
    OK(hivemem_store_delete_data(both.store, both.rank, NULL, "table"));
    OK(hivemem_host_publish(both.host, both.data, &generation));
    OK(hivemem_client_refresh(both.client, &is_new));
    CHECK(generation == 2 && is_new);
    call_once(caller);
    OK(hivemem_server_stop(server));
    free_handles(), hivemem_epoch_free(epochs[1]), hivemem_caller_free(caller), hivemem_server_free(server);
}

static atomic_int signals_handled, cuts_made;

static void count_signal(int number) { (void)number, ++signals_handled; }

static void *cut_into_16(void *cut) {
    hivemem_dataset *data = communities(5000);
    hivemem_partition_report report;
    OK(hivemem_dataset_partition(data, 16, NULL, &report));
    hivemem_dataset_free(data);
    *(size_t *)cut = report.cut, ++cuts_made;
    return NULL;
}

static void other_threads_get_their_signals_and_random_numbers_while_metis_runs(void) {
    struct sigaction action = {.sa_handler = count_signal};
    CHECK(sigaction(SIGTERM, &action, NULL) == 0 && sigaction(SIGABRT, &action, NULL) == 0);
    size_t cuts[3];
    cut_into_16(&cuts[0]);
    pthread_t threads[] = {start(cut_into_16, &cuts[1]), start(cut_into_16, &cuts[2])};
    int rounds = 0;
    unsigned sum = 0;
    for (srand(5); cuts_made < 3; ++rounds) {
        CHECK(raise(SIGTERM) == 0 && raise(SIGABRT) == 0);
        sum += (unsigned)rand();
    }
    finish(threads[0]), finish(threads[1]);
    CHECK(signals_handled == 2 * rounds && cuts[1] == cuts[0] && cuts[2] == cuts[0]);
    for (srand(5); rounds > 0; --rounds) sum -= (unsigned)rand();
    CHECK(sum == 0);
}

const test_case thread_cases[] = {
    CASE(a_rank_refuses_a_second_thread_and_its_role_does_not),
    CASE(two_threads_that_retry_what_is_refused_lose_nothing),
    CASE(a_callback_cannot_use_what_its_caller_is_changing),
    CASE(a_forked_child_uses_or_is_refused_each_handle_and_the_parent_goes_on),
    CASE(other_threads_get_their_signals_and_random_numbers_while_metis_runs),
    {0},
};
