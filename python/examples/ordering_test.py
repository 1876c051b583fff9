"""A test with an ordering bug that random delays find: a barrier is missing between a push and a pull.

`pytest ordering_test.py` passes. With `HIVEMEM_TEST_SEED=1`, `2` and so on, some seeds fail every time.
"""

import time

import hivemem


def test_every_rank_sees_the_new_weight() -> None:
    weights = hivemem.Tensor.zeros(1)

    def body(rank: hivemem.Rank) -> None:
        if rank.index == 0:
            weights[0] = 0.5
        else:
            # Rank 1 has other work first, which usually hides the bug.
            time.sleep(0.015)
            assert weights[0].item() == 0.5

    hivemem.testing.run(body, 2)
