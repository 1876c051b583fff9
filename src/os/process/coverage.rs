//! Writing out a forked rank's coverage counts, which the exit handlers that it skips would have done.

use std::fs::File;
use std::sync::Mutex;

use crate::os::cache_lock::lock_cache;

/// A function of a coverage runtime.
pub type CoverageFunction = unsafe extern "C" fn();

/// One copy of a runtime. Each program or library that is instrumented has its own, and hides its functions.
#[repr(C)]
#[derive(Clone, Copy)]
struct Runtime {
    reset: Option<CoverageFunction>,
    write: Option<CoverageFunction>,
}

// Stable Rust has no weak references. These are null unless the program was built with `-C instrument-coverage`.
std::arch::global_asm!(
    ".weak __llvm_profile_reset_counters, __llvm_profile_write_file, hivemem_llvm_runtime",
    ".hidden __llvm_profile_reset_counters, __llvm_profile_write_file, hivemem_llvm_runtime",
    ".pushsection .data.rel.ro.hivemem_llvm_runtime, \"aw\"",
    ".balign 8",
    "hivemem_llvm_runtime:",
    ".quad __llvm_profile_reset_counters, __llvm_profile_write_file",
    ".popsection",
);

// SAFETY: the assembly above defines it, as two pointers that never change.
unsafe extern "C" {
    safe static hivemem_llvm_runtime: Runtime;
}

static NOTED: Mutex<Vec<Runtime>> = Mutex::new(Vec::new());

/// Has forked ranks call `reset` as they start, and `write` as they end.
///
/// # Safety
/// Both may be called then, with no arguments.
pub unsafe fn note_coverage(reset: Option<CoverageFunction>, write: CoverageFunction) {
    let is_it = |runtime: &Runtime| runtime.write.is_some_and(|known| std::ptr::fn_addr_eq(known, write));
    if let Some(mut noted) = lock_cache(&NOTED)
        && !noted.iter().chain([&hivemem_llvm_runtime]).any(is_it)
    {
        noted.push(Runtime { reset, write: Some(write) });
    }
}

fn functions(choose: impl Fn(&Runtime) -> Option<CoverageFunction>) -> Vec<CoverageFunction> {
    let noted = lock_cache(&NOTED).map(|noted| noted.clone()).unwrap_or_default();
    noted.iter().chain([&hivemem_llvm_runtime]).filter_map(choose).collect()
}

fn call(function: CoverageFunction) {
    // SAFETY: whoever noted it has vouched for it, and LLVM's take no arguments.
    unsafe { function() };
}

/// Forgets the counts that the parent will write itself.
pub(super) fn reset() {
    functions(|runtime| runtime.reset).into_iter().for_each(call);
}

pub(super) fn write() {
    for function in functions(|runtime| runtime.write) {
        // LLVM appends to its default file with no lock, so ranks take turns by one on their program.
        let _turn = File::open("/proc/self/exe").and_then(|program| program.lock().map(|()| program));
        call(function);
    }
}
