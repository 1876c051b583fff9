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

namespace detail {

// The constructor of Catch2's Session, or null in a program without it.
__attribute__((weak)) void catch2_session() __asm__("_ZN5Catch7SessionC1Ev");

// It is the ranks' failure_log for as long as it lives.
class FailureLog {
  public:
    FailureLog() : outer_(std::exchange(failure_log, std::tmpfile())) {}
    FailureLog(const FailureLog &) = delete;
    ~FailureLog() {
        if (std::FILE *own = std::exchange(failure_log, outer_)) std::fclose(own);
    }

    std::string text() const {
        std::string all;
        if (failure_log) std::rewind(failure_log);
        for (int byte; failure_log && (byte = std::fgetc(failure_log)) != EOF;) all += static_cast<char>(byte);
        return all;
    }

  private:
    std::FILE *outer_;
};

inline hivemem_status run_test(size_t ranks, const TestOptions &options, hivemem_rank_function body, void *user,
                               hivemem_array **out) {
    if (catch2_session && !framework.fail)
        throw Error(HIVEMEM_ERROR_INVALID, "include <hivemem/catch2.hpp>, or a CHECK that fails in a rank is lost");
    const FailureLog log;
    const auto status = hivemem_test_run(ranks, &options, body, user, out);
    if (!framework.fail) return status;
    // Bad options, and a kill that never happened, are the test's own mistakes.
    if (status == HIVEMEM_ERROR_ASSERTION || status == HIVEMEM_ERROR_INVALID) framework.fail(hivemem_last_error());
    if (const auto failures = log.text(); !failures.empty()) framework.fail(failures);
    if (status == HIVEMEM_ERROR_SKIPPED) framework.skip(hivemem_last_error());
    return status;
}

} // namespace detail

// Like fork, for a test. Under GoogleTest or Catch2, a failed assertion or a skip in a rank ends the test in that way.
// A failure of the group is an Error, which a test may expect.
template <class Body> auto test_run(size_t ranks, Body body, const TestOptions &options = {}) {
    auto call = [](const hivemem_rank *rank, void *user) { return detail::run_rank<Body>(user, rank); };
    return detail::results<std::invoke_result_t<Body &, const Rank &>>(
        ranks, [&](hivemem_array **out) { return detail::run_test(ranks, options, call, &body, out); });
}

// In a test's rank, skips the test. A framework's own way of skipping does so too.
[[noreturn]] inline void test_skip(const std::string &reason) {
    throw Error(hivemem_test_skip(reason.c_str()), reason);
}

} // namespace hivemem
