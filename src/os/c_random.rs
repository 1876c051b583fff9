//! Guarding a program's `rand` from a C library.

use std::ffi::{c_char, c_uint};

/// Runs `call` with a state of its own behind `rand`, so that its `srand` leaves the program's sequence alone.
pub(crate) fn keeping_random_state<T>(call: impl FnOnce() -> T) -> T {
    unsafe extern "C" {
        fn initstate(seed: c_uint, state: *mut c_char, bytes: usize) -> *mut c_char;
        fn setstate(state: *mut c_char) -> *mut c_char;
    }
    struct Restore(*mut c_char);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: this is the state that was in use before.
            unsafe { setstate(self.0) };
        }
    }
    // The size of the default state, so a seed gives the same numbers as there.
    let mut state = [0u32; 32];
    // SAFETY: the state is aligned, and is out of use again before it goes out of scope.
    let _restore = Restore(unsafe { initstate(1, state.as_mut_ptr().cast(), size_of_val(&state)) });
    call()
}
