// Has GoogleTest's assertions and skips in ranks reach the test. One file of a test program includes it.
#pragma once

#include <gtest/gtest.h>

#include "../hivemem.hpp"

namespace hivemem::detail {

class GoogleTestListener : public ::testing::EmptyTestEventListener {
    void OnTestPartResult(const ::testing::TestPartResult &result) override {
        if (result.skipped()) note_skip(result.message());
        if (!result.failed()) return;
        note_failure(result.file_name() ? result.file_name() : "", std::max(result.line_number(), 0), result.message());
    }
};

inline void listen_to_gtest() {
    static std::once_flag once;
    std::call_once(once, [] { ::testing::UnitTest::GetInstance()->listeners().Append(new GoogleTestListener); });
}

// GoogleTest ends a test that throws this, and takes its result to have been reported. It is also an Error, so that
// an EXPECT_THROW around it adds no failure of its own.
struct Reported : ::testing::AssertionException, Error {
    Reported(::testing::TestPartResult::Type type, hivemem_status status, const std::string &message)
        : AssertionException(::testing::TestPartResult(type, "", -1, message.c_str())), Error(status, message) {}
};

inline void fail_gtest(const std::string &message) {
    ADD_FAILURE() << message;
    throw Reported(::testing::TestPartResult::kFatalFailure, HIVEMEM_ERROR_ASSERTION, message);
}

inline void skip_gtest(const std::string &reason) {
    [&] { GTEST_SKIP() << reason; }();
    throw Reported(::testing::TestPartResult::kSkip, HIVEMEM_ERROR_SKIPPED, reason);
}

inline const Framework gtest_framework = framework = {listen_to_gtest, fail_gtest, skip_gtest};

} // namespace hivemem::detail
