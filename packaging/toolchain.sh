# Has Cargo build for $machine with the compilers of `make dist`. It is read with `.` at the top of the checkout.
tools=$PWD/target/dist-tools
target=$machine-unknown-linux-gnu
cross=$tools/bin/$machine-conda-linux-gnu
export PATH="$tools/python/bin:$tools/bin:$PATH" CARGO_TARGET_DIR="$PWD/target/dist-build"
export "CC_${machine}_unknown_linux_gnu=$cross-gcc" "AR_${machine}_unknown_linux_gnu=$cross-ar"
export "CARGO_TARGET_$(echo "$target" | tr a-z- A-Z_)_LINKER=$cross-gcc"
