//! Telling whether another runtime's array has changed.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::quality::RandomState;

use crate::error::Result;
use crate::os::sync::parallel::{self, ALL_CORES};

/// A hash of all the bytes. Its key is random, so it can be compared only within this process and its forks.
pub fn digest(bytes: &[u8]) -> Result<u64> {
    const PIECE: usize = 4 << 20;
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    let key = &*KEY;
    parallel::map(ALL_CORES, bytes.chunks(PIECE), |piece| Ok(key.hash_one(piece))).map(|hashes| key.hash_one(hashes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_tells_any_one_byte_and_the_order_of_pieces() {
        let mut bytes = vec![0; (8 << 20) + 3];
        let mut seen = vec![digest(&bytes).unwrap(), digest(&bytes[1..]).unwrap()];
        for at in [0, 77, 4 << 20, (4 << 20) + 77, bytes.len() - 1] {
            bytes[at] = 1;
            seen.push(digest(&bytes).unwrap());
            bytes[at] = 0;
        }
        assert_eq!(digest(&bytes).unwrap(), seen[0]);
        assert_eq!(std::collections::HashSet::<_>::from_iter(&seen).len(), seen.len());
    }
}
