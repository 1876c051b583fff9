// hivemem's header cannot see GoogleTest here.

#include <hivemem.hpp>

#include <gtest/gtest.h>

TEST(Fails, InAPlainFork) {
    hivemem::fork(2, [](const hivemem::Rank &rank) { EXPECT_EQ(rank.index(), 0u); });
}
