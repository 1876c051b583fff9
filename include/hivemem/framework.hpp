// What ranks need of a test framework, whose own record of failures stays in the process that had them.
#pragma once

#include <cstdio>
#include <mutex>

#include "base.hpp"

namespace hivemem::detail {

// gtest.hpp or catch2.hpp fills this in as the program starts.
struct Framework {
    // Runs as a rank starts. From then on the framework calls note_failure and note_skip.
    void (*listen)() = nullptr;
    // In the test's own process, these end the test.
    void (*fail)(const std::string &message) = nullptr;
    void (*skip)(const std::string &reason) = nullptr;
};
inline Framework framework;

struct RankNotes {
    size_t index = 0;
    std::mutex lock;
    std::string failures;
    std::optional<std::string> skip;
};
// Only a rank has any. They are never freed, since its threads may still be asserting as it ends.
inline RankNotes *rank_notes = nullptr;

// In test_run, ranks also write their failures here at once, since a rank may be killed before it returns.
inline std::FILE *failure_log = nullptr;

inline void note_failure(const std::string &file, size_t line, const std::string &message) {
    if (!rank_notes) return;
    std::lock_guard held(rank_notes->lock);
    if (!rank_notes->failures.empty()) rank_notes->failures += '\n';
    const std::string text = file + ':' + std::to_string(line) + ": " + message;
    rank_notes->failures += text;
    if (!failure_log) return;
    std::fprintf(failure_log, "rank %zu: %s\n", rank_notes->index, text.c_str());
    std::fflush(failure_log);
}

inline void note_skip(const std::string &reason) {
    if (!rank_notes) return;
    std::lock_guard held(rank_notes->lock);
    rank_notes->skip = reason;
}

// GoogleTest's HasFatalFailure and HasNonfatalFailure, or null in a program without it. They keep a test from passing
// that has included GoogleTest after hivemem, and so lacks gtest.hpp.
__attribute__((weak)) bool gtest_has_fatal_failure() __asm__("_ZN7testing4Test15HasFatalFailureEv");
__attribute__((weak)) bool gtest_has_nonfatal_failure() __asm__("_ZN7testing4Test18HasNonfatalFailureEv");

inline bool gtest_has_failure() {
    return gtest_has_fatal_failure && gtest_has_nonfatal_failure &&
           (gtest_has_fatal_failure() || gtest_has_nonfatal_failure());
}

// The status of a rank's function, unless the framework has seen a failure or a skip in it.
template <class Run> hivemem_status with_framework(const hivemem_rank *rank, Run run) {
    rank_notes = new RankNotes;
    hivemem_rank_info info;
    if (hivemem_rank_describe(rank, &info) == HIVEMEM_OK) rank_notes->index = info.index;
    if (framework.listen) framework.listen();
    const bool had_failure = gtest_has_failure();
    const hivemem_status status = run();
    std::lock_guard held(rank_notes->lock);
    if (!rank_notes->failures.empty()) return hivemem_test_fail(rank_notes->failures.c_str());
    if (gtest_has_failure() && !had_failure) return hivemem_test_fail("an assertion has failed; its output says where");
    return rank_notes->skip ? hivemem_test_skip(rank_notes->skip->c_str()) : status;
}

} // namespace hivemem::detail
