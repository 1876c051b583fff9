// Has the assertions and skips of Catch2, from 3.3 on, reach the test from ranks. One file of a test program includes
// it.
#pragma once

#include <catch2/catch_config.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/internal/catch_context.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#include <fcntl.h>
#include <filesystem>
#include <unistd.h>

#include "../hivemem.hpp"

namespace hivemem::detail {

class Catch2Listener : public Catch::EventListenerBase {
  public:
    using EventListenerBase::EventListenerBase;

    void sectionStarting(const Catch::SectionInfo &section) override {
        note_failure(section.lineInfo.file, section.lineInfo.line,
                     "a rank runs once, so put its SECTION around the ranks");
    }

    void assertionEnded(const Catch::AssertionStats &stats) override {
        const auto &result = stats.assertionResult;
        if (result.getResultType() == Catch::ResultWas::ExplicitSkip)
            return note_skip(std::string(result.getMessage()));
        if (result.isOk()) return;
        std::string text = result.getExpressionInMacro();
        if (result.hasExpandedExpression()) text += " with expansion " + result.getExpandedExpression();
        for (const auto &info : stats.infoMessages) text += ' ' + info.message;
        if (result.hasMessage() && text.find(std::string(result.getMessage())) == std::string::npos)
            text += ' ' + std::string(result.getMessage());
        note_failure(result.getSourceInfo().file, result.getSourceInfo().line, text);
    }
};

// A rank's copies of the reporters would write into the files of the test's own.
inline void leave_catch2_reports() {
    const auto *config = dynamic_cast<const Catch::Config *>(Catch::getCurrentContext().getConfig());
    if (!config) return;
    std::error_code ignored;
    const int nowhere = ::open("/dev/null", O_WRONLY | O_CLOEXEC);
    for (const auto &descriptor : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
        for (const auto &reporter : config->getProcessedReporterSpecs()) {
            if (std::filesystem::equivalent(descriptor, reporter.outputFilename, ignored))
                ::dup2(nowhere, std::stoi(descriptor.path().filename()));
        }
    }
    ::close(nowhere);
}

inline void fail_catch2(const std::string &message) { FAIL(message); }
inline void skip_catch2(const std::string &reason) { SKIP(reason); }

inline const Catch::ListenerRegistrar<Catch2Listener> catch2_listener("hivemem");
inline const Framework catch2_framework = framework = {leave_catch2_reports, fail_catch2, skip_catch2};

} // namespace hivemem::detail
