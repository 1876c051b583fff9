//! A test as users write it.

use std::time::Duration;

use hivemem::testing::Ranks;

// testing.md: #[test]
