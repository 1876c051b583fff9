// A servable of two stages, each of which doubles its input. It answers one call of its own or, with a port, serves
// HTTP on 127.0.0.1 until SIGTERM.
//
// Usage: serve [PORT]

#include <hivemem.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_ROWS = 256 };

static hivemem_status double_batch(const hivemem_arrays *inputs, hivemem_outputs *outputs, void *user) {
    (void)user;
    hivemem_view x;
    float doubled[MOST_ROWS];
    hivemem_status status = hivemem_arrays_view(inputs, "x", &x);
    if (status) return status;
    for (size_t row = 0; row < x.len; ++row) doubled[row] = 2 * ((const float *)x.data)[row];
    return hivemem_outputs_put(outputs, "x", HIVEMEM_F32, x.shape, x.ndim, doubled, x.len);
}

static hivemem_status run_stage(const hivemem_stage *stage, void *user) {
    // A real model would load its stage's weights here.
    return hivemem_stage_serve(stage, double_batch, user);
}

static hivemem_status ask(const hivemem_server *server, float x) {
    hivemem_caller *caller = NULL;
    hivemem_arrays *request = NULL, *answer = NULL;
    hivemem_view view;
    hivemem_status status = hivemem_server_caller(server, &caller);
    if (!status) status = hivemem_arrays_new(&request);
    if (!status) status = hivemem_arrays_add(request, "x", HIVEMEM_F32, (size_t[]){1}, 1, &x, 1);
    if (!status) status = hivemem_caller_call(caller, request, 0, &answer);
    if (!status) status = hivemem_arrays_view(answer, "x", &view);
    if (!status) printf("%g -> %g\n", x, *(const float *)view.data);
    hivemem_arrays_free(answer);
    hivemem_arrays_free(request);
    hivemem_caller_free(caller);
    return status;
}

int main(int argc, char **argv) {
    char address[32];
    snprintf(address, sizeof address, "double-%d", (int)getpid());
    const hivemem_declared_array x = {.name = "x", .dtype = HIVEMEM_F32};
    const hivemem_servable servable = {
        .size = sizeof servable,
        .name = "double",
        .address = address,
        .inputs = &x,
        .input_count = 1,
        .outputs = &x,
        .output_count = 1,
        .rank_size = 2,
        .stage_size = 2,
        .max_batch_size = MOST_ROWS,
        .http_port = argc > 1 ? (uint16_t)atoi(argv[1]) : 0,
    };
    hivemem_server *server = NULL;
    hivemem_status status = hivemem_server_fork(&servable, run_stage, NULL, &server);
    if (!status) status = argc > 1 ? hivemem_server_run(server) : ask(server, 1.5f);
    if (status) fprintf(stderr, "%s\n", hivemem_last_error());
    hivemem_server_free(server);
    return status != HIVEMEM_OK;
}
