// What the manual's C snippets take for granted. It prints what they give.

#include <assert.h>
#include <hivemem.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static bool is_valid(hivemem_view x) { return *(const float *)x.data >= 0; }

static const float *predict(float *model, hivemem_view x) { return *model = 2 * *(const float *)x.data, model; }

// c.md: run_batch

static hivemem_status run_stage(const hivemem_stage *stage, void *model) {
    return hivemem_stage_serve(stage, run_batch, model);
}

static hivemem_status ask(const hivemem_caller *caller, float x) {
    hivemem_arrays *request, *answer;
    hivemem_view y;
    assert(!hivemem_arrays_new(&request) && !hivemem_arrays_add(request, "x", HIVEMEM_F32, (size_t[]){1}, 1, &x, 1));
    hivemem_status status = hivemem_caller_call(caller, request, 0, &answer);
    if (!status && !hivemem_arrays_view(answer, "y", &y)) printf("%g, ", *(const float *)y.data);
    return status;
}

static void serve(void) {
    const hivemem_declared_array x = {.name = "x", .dtype = HIVEMEM_F32}, y = {.name = "y", .dtype = HIVEMEM_F32};
    hivemem_servable servable = {.size = sizeof servable, .name = "m", .address = "./m", .inputs = &x, .outputs = &y};
    servable.input_count = servable.output_count = 1;
    hivemem_server *server;
    hivemem_caller *caller;
    float model;
    assert(!hivemem_server_fork(&servable, run_stage, &model, &server) && !hivemem_server_caller(server, &caller));
    assert(!ask(caller, 2) && ask(caller, -1) == HIVEMEM_ERROR_INVALID);
    puts(strstr(hivemem_last_error(), "x is"));
    hivemem_server_free(server);
}

int main(void) {
    hivemem_dataset *data;
    hivemem_segment segment;
    assert(!hivemem_dataset_open("papers", NULL, &data));
    // c.md: hivemem_tensor_pull(x
    printf("%g %g, ", rows[0], rows[4]);
    assert(!hivemem_tensor_segment(x, &segment));
    {
        // c.md: mmap
        printf("%g %g, ", rows[0], rows[4]);
    }
    fflush(stdout);
    serve();
}
