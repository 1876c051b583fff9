// Tests that are meant to pass, fail or be skipped, as their suites say.

#include <gtest/gtest.h>
#include <hivemem.hpp>

using hivemem::Rank;

TEST(Passes, WithResults) {
    auto sums = hivemem::test_run(2, [](const Rank &rank) { return rank.reduced(rank.index()); });
    EXPECT_EQ(sums, (std::vector<size_t>{1, 1}));
}
TEST(Passes, WithAnExpectedKill) {
    auto body = [](const Rank &rank) { EXPECT_THROW(rank.barrier(), hivemem::Error); };
    EXPECT_THROW(hivemem::test_run(2, body, hivemem::TestOptions().set_kill_at(1, 1)), hivemem::Error);
}
TEST(Fails, ByExpect) {
    hivemem::test_run(2, [](const Rank &rank) { EXPECT_EQ(rank.index() + 41, 41u); });
}
TEST(Fails, ByAssertWhileAnotherWaits) {
    hivemem::test_run(2, [](const Rank &rank) {
        ASSERT_EQ(rank.index() + 41, 41u);
        rank.barrier();
    });
}
TEST(Fails, InASurvivorOfAnExpectedKill) {
    auto body = [](const Rank &rank) { EXPECT_NO_THROW(rank.barrier()); };
    EXPECT_THROW(hivemem::test_run(2, body, hivemem::TestOptions().set_kill_at(0, 1)), hivemem::Error);
}
TEST(Fails, InARankThatIsThenKilled) {
    auto body = [](const Rank &rank) {
        EXPECT_EQ(rank.index() + 41, 41u);
        rank.barrier();
    };
    EXPECT_THROW(hivemem::test_run(2, body, hivemem::TestOptions().set_kill_at(1, 1)), hivemem::Error);
}
TEST(FailsAsAWhole, IfAKillNeverHappens) {
    EXPECT_THROW(hivemem::test_run(2, [](const Rank &) {}, hivemem::TestOptions().set_kill_at(1, 1)), hivemem::Error);
}
TEST(FailsAsAWhole, IfASurvivorThrows) {
    auto body = [](const Rank &rank) {
        EXPECT_THROW(rank.barrier(), hivemem::Error);
        throw std::out_of_range("no way back");
    };
    EXPECT_THROW(hivemem::test_run(2, body, hivemem::TestOptions().set_kill_at(0, 1)), hivemem::Error);
}
TEST(Fails, InAPlainFork) {
    hivemem::fork(2, [](const Rank &rank) { EXPECT_EQ(rank.index() + 41, 41u); });
}
TEST(Skips, InOneRank) {
    hivemem::test_run(2, [](const Rank &rank) {
        if (rank.index() == 1) GTEST_SKIP() << "no GPU";
        rank.barrier();
    });
    FAIL() << "the test went on";
}
