// Servables whose ranks are C.

#define _POSIX_C_SOURCE 200809L
#include "check.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

static const hivemem_declared_array input = {.name = "x", .dtype = HIVEMEM_F32};
static const hivemem_declared_array output = {.name = "y", .dtype = HIVEMEM_F32};

static hivemem_servable declaration(void) {
    return (hivemem_servable){
        .size = sizeof(hivemem_servable),
        .name = "sums",
        .address = "./server",
        .inputs = &input,
        .input_count = 1,
        .outputs = &output,
        .output_count = 1,
    };
}

// Rank r of a stage multiplies by r + 1, and the stage adds those up.
static hivemem_status multiply(const hivemem_arrays *inputs, hivemem_outputs *outputs, void *stage) {
    hivemem_stage_info info;
    hivemem_rank_info rank;
    hivemem_view x;
    float y[8];
    OK(hivemem_stage_describe(stage, &info));
    OK(hivemem_rank_describe(info.rank, &rank));
    OK(hivemem_arrays_view(inputs, info.index ? "hidden" : "x", &x));
    CHECK(!x.writable && x.dtype == HIVEMEM_F32 && x.len <= COUNT(y));
    for (size_t at = 0; at < x.len; ++at) {
        if (((float *)x.data)[at] < 0) return hivemem_refuse("x is negative");
        if (((float *)x.data)[at] == 7) return hivemem_stage_generation(stage, &(uint64_t){0});
        y[at] = ((float *)x.data)[at] * (float)(rank.index + 1);
    }
    OK(hivemem_rank_all_reduce(info.rank, HIVEMEM_F32, y, x.len, HIVEMEM_REDUCE_SUM));
    return hivemem_outputs_put(outputs, info.index ? "y" : "hidden", HIVEMEM_F32, x.shape, x.ndim, y, x.len);
}

static hivemem_status run_stage(const hivemem_stage *stage, void *user) {
    hivemem_stage_info info;
    hivemem_rank_info group;
    OK(hivemem_stage_describe(stage, &info));
    OK(hivemem_rank_describe(info.group, &group));
    CHECK(user == arguments && group.size == 4 && info.index == group.index / 2);
    OK(hivemem_stage_serve(stage, multiply, (void *)stage));
    NO_LEAKS();
    return HIVEMEM_OK;
}

static hivemem_status ask(const hivemem_caller *caller, const float *x, size_t len, hivemem_array **y) {
    hivemem_arrays *request, *answer;
    OK(hivemem_arrays_new(&request));
    OK(hivemem_arrays_add(request, "x", HIVEMEM_F32, &len, 1, x, len));
    hivemem_status status = hivemem_caller_call(caller, request, 1000, &answer);
    hivemem_arrays_free(request);
    if (status != HIVEMEM_OK) return status;
    OK(hivemem_arrays_array(answer, "y", y));
    hivemem_arrays_free(answer);
    return status;
}

static int connect_to(uint16_t port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(connection, (struct sockaddr *)&address, sizeof address) == 0);
    return connection;
}

// The server's second answer meets a closed socket, which must raise no SIGPIPE.
static void ask_thrice_and_hang_up(uint16_t port) {
    int connection = connect_to(port);
    const char *request = "GET /v2 HTTP/1.1\r\nHost: localhost\r\n\r\n";
    CHECK(dprintf(connection, "%s%s%s", request, request, request) > 0 && close(connection) == 0);
}

static bool http_answers(uint16_t port, const char *body, const char *expected) {
    int connection = connect_to(port);
    char answer[1024] = "";
    dprintf(connection, "POST /v2/models/sums/versions/3/infer HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s", strlen(body),
            body);
    CHECK(recv(connection, answer, sizeof answer - 1, MSG_WAITALL) > 0 && close(connection) == 0);
    return strstr(answer, expected);
}

static void two_stages_of_two_ranks_answer_and_refuse(void) {
    hivemem_servable servable = declaration();
    servable.rank_size = 4, servable.stage_size = 2, servable.max_batch_size = 2, servable.version = 3;
    servable.http = true, servable.http_ip = "127.0.0.1", servable.http_timeout = 1000;
    hivemem_server *server;
    hivemem_caller *caller;
    hivemem_array *y;
    uint16_t port;
    bool is_ready;
    OK(hivemem_server_fork(&servable, run_stage, arguments, &server));
    OK(hivemem_caller_connect("./server", &caller));
    OK(hivemem_caller_is_ready(caller, &is_ready));
    OK(ask(caller, FLOATS(1, 2), &y));
    struct DLManagedTensor *managed;
    FAILS(HIVEMEM_ERROR_INVALID, "read-only", hivemem_array_to_unversioned_dlpack(y, &managed));
    CHECK(is_ready && held(y, HIVEMEM_F32, FLOATS(9, 18)));
    FAILS(HIVEMEM_ERROR_INVALID, "x is negative", ask(caller, FLOATS(-1), &y));
    FAILS(HIVEMEM_ERROR_OTHER, "follows no host", ask(caller, FLOATS(7), &y));
    CHECK(ask(caller, FLOATS(1, 2, 3), &y) != HIVEMEM_OK);

    OK(hivemem_server_http_port(server, &port));
    for (int client = 0; client < 20; ++client) ask_thrice_and_hang_up(port);
    CHECK(http_answers(port, "{\"inputs\":[{\"name\":\"x\",\"datatype\":\"FP32\",\"shape\":[1],\"data\":[0.5]}]}",
                       "[4.5]"));
    CHECK(http_answers(port, "{\"inputs\":[{\"name\":\"x\",\"datatype\":\"FP32\",\"shape\":[1],\"data\":[-1]}]}",
                       " 400 "));
    OK(hivemem_server_wait(server, 0));
    OK(hivemem_server_stop(server));
    FAILS(HIVEMEM_ERROR_INVALID, "has stopped", hivemem_server_run(server));
    hivemem_server_free(server), hivemem_caller_free(caller);
}

// Answers with the followed dataset's number of nodes and generation, and dies of a negative input.
static hivemem_status describe_dataset(const hivemem_arrays *inputs, hivemem_outputs *outputs, void *stage) {
    hivemem_dataset *data;
    hivemem_dataset_info info;
    hivemem_view x;
    uint64_t generation;
    OK(hivemem_arrays_view(inputs, "x", &x));
    if (*(float *)x.data < 0) _exit(3);
    OK(hivemem_stage_dataset(stage, &data));
    OK(hivemem_stage_generation(stage, &generation));
    OK(hivemem_dataset_describe(data, &info));
    hivemem_dataset_free(data);
    return hivemem_outputs_put(outputs, "y", HIVEMEM_F32, SHAPE(2), (float[]){(float)info.nodes, (float)generation}, 2);
}

static hivemem_status serve_dataset(const hivemem_stage *stage, void *user) {
    return (void)user, hivemem_stage_serve(stage, describe_dataset, (void *)stage);
}

static void a_launched_rank_follows_a_host_until_it_dies(void) {
    hivemem_servable servable = declaration();
    servable.follow = "./host", servable.max_restarts = HIVEMEM_NO_RESTARTS;
    if (hivemem_servable_is_rank()) {
        OK(hivemem_servable_join(&servable, serve_dataset, NULL));
        return;
    }
    hivemem_dataset *data;
    hivemem_host *host;
    hivemem_server *server;
    hivemem_caller *caller;
    hivemem_array *y;
    OK(hivemem_dataset_from_edges(7, NULL, NULL, 0, &data));
    OK(hivemem_host_start(data, &(hivemem_host_options){.size = sizeof(hivemem_host_options), .name = "./host"},
                          &host));
    OK(hivemem_server_launch(&servable, (const char *const *)arguments, 2, &server));
    OK(hivemem_server_caller(server, &caller));
    OK(ask(caller, FLOATS(0, 0), &y));
    CHECK(held(y, HIVEMEM_F32, FLOATS(7, 1)));
    FAILS(HIVEMEM_ERROR_RANK_FAILED, "rank 0", ask(caller, FLOATS(-1), &y));
    CHECK(hivemem_server_run(server) != HIVEMEM_OK && strstr(hivemem_last_error(), "rank 0"));
    hivemem_server_free(server), hivemem_caller_free(caller), hivemem_host_free(host), hivemem_dataset_free(data);
}

const test_case serving_cases[] = {
    CASE(two_stages_of_two_ranks_answer_and_refuse),
    CASE(a_launched_rank_follows_a_host_until_it_dies),
    {0},
};
