// A test with no framework, whose rank 1 does what the first argument says. With a second, it is a plain fork.

#include <hivemem/testing.h>
#include <stdlib.h>
#include <threads.h>

static int *volatile nowhere;

__attribute__((noinline)) static void misbehave(const char *how) {
    if (strcmp(how, "crash") == 0) *nowhere = 1;
    while (strcmp(how, "hang") == 0) thrd_sleep(&(struct timespec){.tv_sec = 100}, NULL);
    if (strcmp(how, "overrun") == 0) {
        nowhere = malloc(sizeof(int));
        nowhere[1] = 1;
    }
}

static hivemem_status helper(const char *name) {
    HIVEMEM_ASSERT_STREQ(name, "bee");
    return HIVEMEM_OK;
}

static hivemem_status body(const hivemem_rank *rank, void *how) {
    hivemem_rank_info info;
    HIVEMEM_TRY(hivemem_rank_describe(rank, &info));
    printf("before\n");
    HIVEMEM_TRY(hivemem_rank_barrier(rank));
    printf("after, with no end of line");
    if (info.index == 1) {
        misbehave(how); // only rank 1
        HIVEMEM_ASSERT_EQ(strcmp(how, "assert") == 0 ? INT64_MAX : 0, 0);
        if (strcmp(how, "ignore") == 0) helper(NULL);
        if (strstr(how, "skip")) return hivemem_test_skip("no GPU");
    }
    if (strcmp(how, "overflow") == 0) printf("%d", INT32_MAX + (int)info.index);
    hivemem_status status = hivemem_rank_barrier(rank);
    if (status && strstr(how, "and crash")) misbehave("crash");
    return status;
}

int main(int count, char **words) {
    double limit = strcmp(words[1], "hang") == 0 ? 2 : 0;
    hivemem_group_options group = {.size = sizeof group, .deadline = limit, .grace = 0.1};
    if (count > 2) return hivemem_test_exit_status(hivemem_fork(2, &group, body, words[1], NULL));
    hivemem_test_options test = {.size = sizeof test, .timeout = limit, .kill_rank = 1};
    test.kill_at = strcmp(words[1], "late kill") == 0 ? 3 : strstr(words[1], "kill") ? 2 : 0;
    hivemem_status status = hivemem_test_run(2, &test, body, words[1], NULL);
    // The library's threads leave one of ThreadSanitizer's behind.
    hivemem_dataset *data = NULL;
    if (strcmp(words[1], "twice") == 0 && !(status = hivemem_dataset_generate(NULL, &data)))
        status = hivemem_test_run(2, &test, body, words[1], NULL);
    hivemem_dataset_free(data);
    return hivemem_test_exit_status(status);
}
