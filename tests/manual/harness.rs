//! Tests as users write them.

use hivemem::Reduce;
use hivemem::testing::Ranks;

// testing.md: fn ranks_add_up

// testing.md: fn survivors
