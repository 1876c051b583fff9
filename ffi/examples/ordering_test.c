// A test with an ordering bug that random delays find: a barrier is missing between a push and a pull.
//
// It passes plainly. With HIVEMEM_TEST_SEED=1, 2 and so on, some seeds fail every time.

#include <hivemem/testing.h>
#include <threads.h>

static hivemem_status body(const hivemem_rank *rank, void *weights) {
    hivemem_rank_info info;
    HIVEMEM_TRY(hivemem_rank_describe(rank, &info));
    int64_t id = 0;
    float weight = 0.5f;
    if (info.index == 0) return hivemem_tensor_push(weights, &id, 1, HIVEMEM_F32, &weight, 1, HIVEMEM_UPDATE_ASSIGN);

    // Rank 1 has other work first, which usually hides the bug.
    thrd_sleep(&(struct timespec){.tv_nsec = 15000000}, NULL);
    HIVEMEM_TRY(hivemem_tensor_pull(weights, &id, 1, HIVEMEM_F32, &weight, 1));
    HIVEMEM_ASSERT_EQ(weight, 0.5);
    return HIVEMEM_OK;
}

int main(void) {
    hivemem_tensor *weights = NULL;
    hivemem_status status = hivemem_tensor_zeros(HIVEMEM_F32, (size_t[]){1}, 1, &weights);
    if (status == HIVEMEM_OK) status = hivemem_test_run(2, NULL, body, weights, NULL);
    hivemem_tensor_free(weights);
    return hivemem_test_exit_status(status);
}
