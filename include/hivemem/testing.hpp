// Tests of several processes. The manual is docs/testing.md.
#pragma once

#include "group.hpp"

namespace hivemem {

// The C options of a test, with setters that chain.
struct TestOptions : Options<hivemem_test_options> {
    TestOptions &set_timeout(double seconds) { return timeout = seconds, *this; }
    TestOptions &set_random_delays(uint64_t from_seed) { return random_delays = true, seed = from_seed, *this; }
    TestOptions &set_kill_at(size_t rank, uint64_t collective) {
        if (collective == 0)
            throw Error(HIVEMEM_ERROR_INVALID, "the collective at which to kill a rank is counted from 1");
        return kill_rank = rank, kill_at = collective, *this;
    }
};

// Like fork, for a test. Under GoogleTest or Catch2, a failed assertion or a skip in a rank ends the test in that way.
// Any other failure is an Error, which a test may expect.
template <class Body> auto test_run(size_t ranks, Body body, const TestOptions &options = {}) {
    auto call = [](const hivemem_rank *rank, void *user) { return detail::run_rank<Body>(user, rank); };
    return detail::results<std::invoke_result_t<Body &, const Rank &>>(ranks, [&](hivemem_array **out) {
        const auto status = hivemem_test_run(ranks, &options, call, &body, out);
        if (status == HIVEMEM_ERROR_ASSERTION && detail::framework.fail) detail::framework.fail(hivemem_last_error());
        if (status == HIVEMEM_ERROR_SKIPPED && detail::framework.skip) detail::framework.skip(hivemem_last_error());
        return status;
    });
}

// In a test's rank, skips the test. A framework's own way of skipping does so too.
[[noreturn]] inline void test_skip(const std::string &reason) {
    throw Error(hivemem_test_skip(reason.c_str()), reason);
}

} // namespace hivemem
