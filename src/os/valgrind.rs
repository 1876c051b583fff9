//! Keeping valgrind from blaming a program for what is no fault.

/// Runs a send of `ipc-channel`'s. That leaves the padding after an odd number of descriptors unset, which the kernel
/// never reads and valgrind reports.
pub(crate) fn without_reports<T>(send: impl FnOnce() -> T) -> T {
    change_silence(1);
    let result = send();
    change_silence(-1);
    result
}

/// The client request `VG_USERREQ__CHANGE_ERR_DISABLEMENT`, which does nothing outside valgrind.
#[cfg(target_arch = "x86_64")]
fn change_silence(by: i64) {
    let request = [0x1801, by, 0, 0, 0, 0];
    // SAFETY: the rotations add up to none, and the exchange changes nothing. valgrind reads the request, and answers
    // in `rdx`.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") request.as_ptr(), inout("rdx") 0 => _, options(nostack),
        );
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn change_silence(_: i64) {}
