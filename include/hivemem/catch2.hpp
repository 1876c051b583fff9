// Has the assertions and skips of Catch2, from 3.3 on, reach the test from ranks. One file of a test program includes
// it.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>

#include "../hivemem.hpp"

namespace hivemem::detail {

class Catch2Listener : public Catch::EventListenerBase {
  public:
    using EventListenerBase::EventListenerBase;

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

inline void fail_catch2(const std::string &message) { FAIL(message); }
inline void skip_catch2(const std::string &reason) { SKIP(reason); }

inline const Catch::ListenerRegistrar<Catch2Listener> catch2_listener("hivemem");
inline const Framework catch2_framework = framework = {nullptr, fail_catch2, skip_catch2};

} // namespace hivemem::detail
