// hivemem's header cannot see Catch2 here.

#include <hivemem.hpp>

#include <catch2/catch_test_macros.hpp>

TEST_CASE("fails") {
    hivemem::test_run(1, [](const hivemem::Rank &) { CHECK(false); });
}
