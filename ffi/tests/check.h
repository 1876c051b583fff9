// Assertions for the C and C++ tests. A failure ends the process, whichever rank it is.
#pragma once

#include <hivemem.h>
#include <sanitizer/lsan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define CHECK(...) check_that(__FILE__, __LINE__, #__VA_ARGS__, (__VA_ARGS__))
#define OK(call) FAILS(HIVEMEM_OK, "", call)
#define FAILS(status, text, call) check_status(__FILE__, __LINE__, #call, status, text, call)
// A forked rank ends with _exit, which skips the sanitizer's own search.
#define NO_LEAKS() CHECK(__lsan_do_recoverable_leak_check() == 0)

static inline void check_that(const char *file, int line, const char *what, bool holds) {
    if (holds) return;
    fprintf(stderr, "%s:%d: false: %s\n", file, line, what);
    _Exit(1);
}

static inline void check_status(const char *file, int line, const char *call, hivemem_status expected, const char *text,
                                hivemem_status status) {
    if (status == expected && strstr(hivemem_last_error(), text)) return;
    fprintf(stderr, "%s:%d: %s gave %d and not %d \"%s\": %s\n", file, line, call, (int)status, (int)expected, text,
            hivemem_last_error());
    _Exit(1);
}

// As in dlpack.h 1.0.
typedef struct {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} DLTensor;

struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *);
    uint64_t flags;
    DLTensor dl_tensor;
};

struct DLManagedTensor {
    DLTensor dl_tensor;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensor *);
};

#ifndef __cplusplus

#define LIST(type, ...) (const type[]){__VA_ARGS__}, COUNT(((const type[]){__VA_ARGS__}))
// Each stands for a pointer and a length.
#define IDS(...) LIST(int64_t, __VA_ARGS__)
#define SHAPE(...) LIST(size_t, __VA_ARGS__)
#define FLOATS(...) LIST(float, __VA_ARGS__)

static inline bool holds(hivemem_view view, hivemem_dtype dtype, const void *values, size_t len) {
    return view.dtype == dtype && view.len == len && memcmp(view.data, values, len * hivemem_dtype_size(dtype)) == 0;
}

// Frees the array.
static inline bool held(hivemem_array *array, hivemem_dtype dtype, const void *values, size_t len) {
    hivemem_view view;
    OK(hivemem_array_view(array, &view));
    bool same = holds(view, dtype, values, len);
    hivemem_array_free(array);
    return same;
}

static inline bool same_floats(const float *found, const float *expected, size_t len) {
    return memcmp(found, expected, len * sizeof *found) == 0;
}

typedef struct {
    const char *name;
    void (*run)(void);
} test_case;

#define CASE(name) {#name, name}
// Each list ends with an empty case.
extern const test_case tensor_cases[], group_cases[], store_cases[], dataset_cases[], serving_cases[], misuse_cases[],
    thread_cases[], job_cases[];
// The command line.
extern char **arguments;
void enter_spawned_ranks(void);
void write_batches(void);
void take_part(void);

#endif
