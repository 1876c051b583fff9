// Errors, options, tensors, and the ways to their memory.

#define _POSIX_C_SOURCE 200809L
#include "check.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static void the_library_is_of_the_headers_release(void) {
    char text[32];
    snprintf(text, sizeof text, "%d.%d.%d", HIVEMEM_VERSION_MAJOR, HIVEMEM_VERSION_MINOR, HIVEMEM_VERSION_PATCH);
    CHECK(hivemem_version() == HIVEMEM_VERSION && strcmp(hivemem_version_text(), text) == 0);
}

static void *fail_elsewhere(void *unused) {
    CHECK(strcmp(hivemem_last_error(), "") == 0);
    FAILS(HIVEMEM_ERROR_INVALID, "theirs", hivemem_refuse("theirs"));
    return unused;
}

static void each_thread_has_its_own_last_error(void) {
    pthread_t thread;
    FAILS(HIVEMEM_ERROR_OTHER, "mine", hivemem_fail("mine"));
    CHECK(pthread_create(&thread, NULL, fail_elsewhere, NULL) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(strcmp(hivemem_last_error(), "mine") == 0);
}

static size_t generated_nodes(const void *options) {
    hivemem_dataset *data;
    hivemem_dataset_info info;
    OK(hivemem_dataset_generate(options, &data));
    OK(hivemem_dataset_describe(data, &info));
    hivemem_dataset_free(data);
    return info.nodes;
}

static void options_may_be_older_or_newer_than_the_library(void) {
    // What follows the older struct would be refused, if it were read.
    size_t older[] = {2 * sizeof(size_t), 100, SIZE_MAX, SIZE_MAX};
    CHECK(generated_nodes(older) == 100);

    struct {
        hivemem_generate_options known;
        size_t later;
    } newer = {{.size = sizeof newer, .nodes = 200}, 0};
    CHECK(generated_nodes(&newer) == 200);
    hivemem_dataset *data = NULL;
    newer.later = 1;
    FAILS(HIVEMEM_ERROR_INVALID, "a field that hivemem", hivemem_dataset_generate(&newer.known, &data));
    CHECK(data == NULL);
}

static void every_dtype_is_pulled_as_it_was_given(void) {
    const size_t sizes[] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
    const uint8_t bytes[24] = {1, 0, 1, 1, 0, 0, 0, 1, 1, 1, 1, 0, 1, 0, 1, 0, 0, 1, 0, 0, 1, 1, 0, 1};
    for (hivemem_dtype dtype = HIVEMEM_BOOL; dtype <= HIVEMEM_F64; ++dtype) {
        size_t size = hivemem_dtype_size(dtype);
        CHECK(size == sizes[dtype - HIVEMEM_BOOL]);
        hivemem_tensor *tensor;
        hivemem_tensor_info info;
        OK(hivemem_tensor_frozen(dtype, SHAPE(3), bytes, 3, &tensor));
        OK(hivemem_tensor_describe(tensor, &info));
        CHECK(info.dtype == dtype && info.frozen && info.rows == 3 && info.row_len == 1 && info.bytes == 3 * size);
        uint8_t out[25];
        memset(out, 9, sizeof out);
        OK(hivemem_tensor_pull(tensor, IDS(2, 0), dtype, out + 1, 3));
        CHECK(!memcmp(out + 1, bytes + 2 * size, size) && !memcmp(out + 1 + size, bytes, size) &&
              out[1 + 2 * size] == 9);
        hivemem_tensor_free(tensor);
    }
    CHECK(hivemem_dtype_size(0) == 0);
}

static hivemem_status scale(size_t position, void *row, size_t len, void *user) {
    if (position == *(size_t *)user) return hivemem_fail("far enough");
    for (size_t at = 0; at < len; ++at) ((float *)row)[at] *= 10;
    return HIVEMEM_OK;
}

static void pushes_change_the_rows_that_a_view_shows(void) {
    hivemem_tensor *tensor, *clone, *copy;
    hivemem_view view;
    OK(hivemem_tensor_mutable(HIVEMEM_F32, SHAPE(3, 2), FLOATS(1, 2, 3, 4, 5, 6), &tensor));
    OK(hivemem_tensor_clone(tensor, &clone));
    OK(hivemem_tensor_to_frozen(tensor, &copy));
    OK(hivemem_tensor_view(clone, &view));
    CHECK(view.writable && view.ndim == 2 && view.shape[0] == 3 && view.shape[1] == 2);
    OK(hivemem_tensor_push(tensor, IDS(0, 0), HIVEMEM_F32, FLOATS(1, 1, 2, 2), HIVEMEM_UPDATE_ADD));
    OK(hivemem_tensor_push(tensor, IDS(1), HIVEMEM_F32, FLOATS(0, 9), HIVEMEM_UPDATE_MIN));
    OK(hivemem_tensor_push(tensor, IDS(2), HIVEMEM_F32, FLOATS(0, 9), HIVEMEM_UPDATE_MAX));
    CHECK(holds(view, HIVEMEM_F32, FLOATS(4, 5, 0, 4, 5, 9)));
    FAILS(HIVEMEM_ERROR_OUT_OF_RANGE, "ID 3",
          hivemem_tensor_push(tensor, IDS(0, 3), HIVEMEM_F32, FLOATS(7, 7, 7, 7), HIVEMEM_UPDATE_ASSIGN));
    FAILS(HIVEMEM_ERROR_OTHER, "far enough",
          hivemem_tensor_modify(tensor, IDS(2, 1, 0), HIVEMEM_F32, scale, &(size_t){1}));
    CHECK(holds(view, HIVEMEM_F32, FLOATS(4, 5, 0, 4, 50, 90)));

    size_t nonzero;
    double wide[2];
    ((float *)view.data)[0] = 0;
    OK(hivemem_tensor_count_nonzero(tensor, &nonzero));
    OK(hivemem_tensor_pull_as(copy, IDS(2), HIVEMEM_F64, wide, 2));
    CHECK(nonzero == 4 && wide[0] == 5 && wide[1] == 6);
    FAILS(HIVEMEM_ERROR_FROZEN, "frozen",
          hivemem_tensor_push(copy, IDS(0), HIVEMEM_F32, FLOATS(7, 7), HIVEMEM_UPDATE_ADD));
    hivemem_tensor_free(tensor);
    OK(hivemem_tensor_to_mutable(copy, &tensor));
    OK(hivemem_tensor_view(tensor, &view));
    CHECK(view.writable && holds(view, HIVEMEM_F32, FLOATS(1, 2, 3, 4, 5, 6)));
    hivemem_tensor_free(tensor), hivemem_tensor_free(clone), hivemem_tensor_free(copy);
}

static void absurd_arguments_are_errors(void) {
    hivemem_tensor *tensor;
    hivemem_view view;
    int64_t ids[] = {1, 0, 0};
    OK(hivemem_tensor_frozen(HIVEMEM_I64, SHAPE(2), IDS(1000000, -5), &tensor));
    FAILS(HIVEMEM_ERROR_INVALID, "overlaps", hivemem_tensor_pull(tensor, ids, 2, HIVEMEM_I64, ids + 1, 2));
    FAILS(HIVEMEM_ERROR_INVALID, "longer than any memory",
          hivemem_tensor_pull(tensor, ids, SIZE_MAX, HIVEMEM_I64, ids, 1));
    FAILS(HIVEMEM_ERROR_INVALID, "not UTF-8", hivemem_tensor_to_posix_segment(tensor, "\xff"));
    OK(hivemem_tensor_pull(tensor, NULL, 0, HIVEMEM_I64, NULL, 0));
    hivemem_tensor_free(tensor);
    FAILS(HIVEMEM_ERROR_INVALID, "larger than any", hivemem_tensor_zeros(HIVEMEM_F32, SHAPE(SIZE_MAX, 2), &tensor));
    FAILS(HIVEMEM_ERROR_OUT_OF_MEMORY, "needs", hivemem_tensor_zeros(HIVEMEM_F32, SHAPE((size_t)1 << 50), &tensor));
    OK(hivemem_tensor_zeros(HIVEMEM_U8, SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1), &tensor));
    FAILS(HIVEMEM_ERROR_WRONG_SHAPE, "at most 8 axes", hivemem_tensor_view(tensor, &view));
    hivemem_tensor_free(tensor);
}

static hivemem_status count_up(void *values, size_t len, void *user) {
    for (size_t at = 0; at < len; ++at) ((int16_t *)values)[at] = (int16_t)at;
    return *(hivemem_status *)user;
}

static void a_dlpack_tensor_outlasts_its_handle_and_is_read_only_if_frozen(void) {
    hivemem_tensor *tensors[2];
    FAILS(HIVEMEM_ERROR_OTHER, "returned status 77",
          hivemem_tensor_frozen_with(HIVEMEM_I16, SHAPE(2, 3), count_up, &(hivemem_status){77}, &tensors[0]));
    OK(hivemem_tensor_frozen_with(HIVEMEM_I16, SHAPE(2, 3), count_up, &(hivemem_status){HIVEMEM_OK}, &tensors[0]));
    OK(hivemem_tensor_to_mutable(tensors[0], &tensors[1]));
    for (size_t is_mutable = 0; is_mutable < 2; ++is_mutable) {
        struct DLManagedTensorVersioned *managed;
        hivemem_view view;
        OK(hivemem_tensor_view(tensors[is_mutable], &view));
        OK(hivemem_tensor_to_dlpack(tensors[is_mutable], &managed));
        hivemem_tensor_free(tensors[is_mutable]);
        DLTensor *dl = &managed->dl_tensor;
        CHECK(managed->major == 1 && managed->flags == !is_mutable && view.writable == is_mutable);
        CHECK(dl->data == view.data && dl->device_type == 1 && dl->code == 0 && dl->bits == 16 && dl->lanes == 1);
        CHECK(dl->ndim == 2 && dl->shape[0] == 2 && dl->shape[1] == 3 && dl->strides[0] == 3 && dl->strides[1] == 1);
        CHECK(((int16_t *)dl->data)[5] == 5);
        managed->deleter(managed);
        CHECK(msync(view.data, 1, MS_ASYNC) != 0);
    }
}

static void a_write_to_a_frozen_tensors_writable_array_stays_there(void) {
    hivemem_tensor *tensor;
    hivemem_array *array;
    hivemem_view view;
    struct DLManagedTensor *managed;
    OK(hivemem_tensor_frozen(HIVEMEM_F32, SHAPE(2), FLOATS(1, 2), &tensor));
    OK(hivemem_tensor_writable_array(tensor, &array));
    OK(hivemem_array_to_unversioned_dlpack(array, &managed));
    ((float *)managed->dl_tensor.data)[0] = 7;
    managed->deleter(managed);
    OK(hivemem_tensor_view(tensor, &view));
    CHECK(held(array, HIVEMEM_F32, FLOATS(7, 2)) && holds(view, HIVEMEM_F32, FLOATS(1, 2)));
    hivemem_tensor_free(tensor);
}

static void a_runtime_maps_a_segment_by_itself(void) {
    hivemem_dataset *data;
    hivemem_csc csc;
    hivemem_segment segment;
    OK(hivemem_dataset_from_edges(3, (int64_t[]){2, 1}, IDS(0, 2), &data));
    OK(hivemem_dataset_csc(data, NULL, &csc));
    OK(hivemem_tensor_segment(csc.indices, &segment));
    CHECK(segment.frozen && segment.offset > 0 && segment.offset % 64 == 0 && segment.length == 8);
    size_t end = segment.offset + segment.length;
    CHECK(mmap(NULL, end, PROT_READ | PROT_WRITE, MAP_SHARED, segment.descriptor, 0) == MAP_FAILED);
    char *frozen = mmap(NULL, end, PROT_READ, MAP_PRIVATE, segment.descriptor, 0);
    hivemem_tensor_free(csc.indptr), hivemem_tensor_free(csc.indices), hivemem_tensor_free(csc.edge_ids);
    hivemem_dataset_free(data);
    CHECK(frozen != MAP_FAILED && memcmp(frozen + segment.offset, (int32_t[]){2, 1}, 8) == 0);

    hivemem_tensor *tensor;
    float row[2];
    OK(hivemem_tensor_zeros(HIVEMEM_F32, SHAPE(4, 2), &tensor));
    OK(hivemem_tensor_segment(tensor, &segment));
    float *rows = mmap(NULL, segment.length, PROT_READ | PROT_WRITE, MAP_SHARED, segment.descriptor, 0);
    CHECK(!segment.frozen && segment.offset == 0 && rows != MAP_FAILED);
    rows[7] = 5;
    OK(hivemem_tensor_pull(tensor, IDS(3), HIVEMEM_F32, row, 2));
    CHECK(same_floats(row, FLOATS(0, 5)));
    hivemem_tensor_free(tensor);
}

static void a_tensor_goes_through_a_posix_segment(void) {
    char name[64];
    snprintf(name, sizeof name, "/hivemem-c-test-%d", (int)getpid());
    hivemem_tensor *tensor, *copy;
    hivemem_view view;
    OK(hivemem_tensor_frozen(HIVEMEM_F32, SHAPE(2), FLOATS(1, 2), &tensor));
    OK(hivemem_tensor_to_posix_segment(tensor, name));
    hivemem_status status = hivemem_tensor_from_posix_segment(name, HIVEMEM_F32, SHAPE(2), &copy);
    CHECK(shm_unlink(name) == 0 && status == HIVEMEM_OK);
    OK(hivemem_tensor_view(copy, &view));
    CHECK(holds(view, HIVEMEM_F32, FLOATS(1, 2)));
    hivemem_tensor_free(tensor), hivemem_tensor_free(copy);
}

const test_case tensor_cases[] = {
    CASE(the_library_is_of_the_headers_release),
    CASE(each_thread_has_its_own_last_error),
    CASE(options_may_be_older_or_newer_than_the_library),
    CASE(every_dtype_is_pulled_as_it_was_given),
    CASE(pushes_change_the_rows_that_a_view_shows),
    CASE(absurd_arguments_are_errors),
    CASE(a_dlpack_tensor_outlasts_its_handle_and_is_read_only_if_frozen),
    CASE(a_write_to_a_frozen_tensors_writable_array_stays_there),
    CASE(a_runtime_maps_a_segment_by_itself),
    CASE(a_tensor_goes_through_a_posix_segment),
    {0},
};
