// Runs the case that the first argument names, or with none, lists them.

#include "check.h"

char **arguments;

int main(int count, char **words) {
    arguments = words;
    OK(hivemem_sampler_enter());
    enter_spawned_ranks();
    if (count > 1 && strcmp(words[1], "batches") == 0) return write_batches(), 0;
    if (count > 1 && strcmp(words[1], "rank") == 0) return take_part(), 0;

    const test_case *lists[] = {tensor_cases,  group_cases,  store_cases,  dataset_cases,
                                serving_cases, misuse_cases, thread_cases, job_cases};
    for (size_t list = 0; list < COUNT(lists); ++list) {
        for (const test_case *test = lists[list]; test->name; ++test) {
            if (count == 1) puts(test->name);
            else if (strcmp(words[1], test->name) == 0) return test->run(), 0;
        }
    }
    return count > 1;
}
