// A GoogleTest with an ordering bug that random delays find: rank 0 takes messages to come in the order of their ranks.
//
// It passes plainly. With HIVEMEM_TEST_SEED=1, 2 and so on, some seeds fail every time.

#include <chrono>
#include <hivemem/gtest.hpp>
#include <thread>

TEST(Parts, AreJoinedInOrder) {
    hivemem::test_run(3, [](const hivemem::Rank &rank) {
        if (rank.index() == 0) {
            std::string whole = rank.receive_any().bytes;
            whole += rank.receive_any().bytes;
            EXPECT_EQ(whole, "hivemem");
        } else if (rank.index() == 1) {
            rank.send(0, "hive");
        } else {
            // Rank 2 has other work first, which usually hides the bug.
            std::this_thread::sleep_for(std::chrono::milliseconds(15));
            rank.send(0, "mem");
        }
    });
}
