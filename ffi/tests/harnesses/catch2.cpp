// Tests that are meant to pass, fail or be skipped, as their names say.

#include <hivemem/catch2.hpp>

using hivemem::Rank;

TEST_CASE("passes") {
    auto body = [](const Rank &rank) { CHECK_THROWS(rank.barrier()); };
    CHECK_THROWS_AS(hivemem::test_run(2, body, hivemem::TestOptions().set_kill_at(1, 1)), hivemem::Error);
}
TEST_CASE("fails by check") {
    hivemem::test_run(2, [](const Rank &rank) { CHECK(rank.index() + 41 == 41); });
}
TEST_CASE("fails by require") {
    hivemem::test_run(2, [](const Rank &rank) {
        REQUIRE(rank.index() + 41 == 41);
        rank.barrier();
    });
}
TEST_CASE("fails in a plain fork") {
    hivemem::fork(2, [](const Rank &rank) { CHECK(rank.index() + 41 == 41); });
}
TEST_CASE("skips") {
    hivemem::test_run(2, [](const Rank &rank) {
        if (rank.index() == 1) SKIP("no GPU");
        rank.barrier();
    });
    FAIL("the test went on");
}
TEST_CASE("has sections in a rank") {
    hivemem::test_run(1, [](const Rank &) {
        SECTION("only this would run") { CHECK(true); }
    });
}
