# Checks what the README says of the oldest Rust, of aarch64, and of the core: the crate without default features.
OLDEST_RUST := $(shell sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
OLDEST_HOME := $(abspath target/rust-$(OLDEST_RUST))
OLDEST_CARGO := RUSTC='$(OLDEST_HOME)/bin/rustc' CARGO_TARGET_DIR=target/portability '$(OLDEST_HOME)/bin/cargo'
AARCH64 := aarch64-unknown-linux-gnu

.PHONY: lint-oldest-rust lint-core

# Nothing runs the C that this compiles, so it need not be optimised.
lint-oldest-rust: target/rust-$(OLDEST_RUST)/bin/cargo
	CFLAGS=-O0 $(OLDEST_CARGO) check --locked --workspace --all-targets

# The first line checks the core for aarch64, with no C compiler. The second makes sure that x86-64 needs none either.
lint-core: target/rust-$(OLDEST_RUST)/bin/cargo
	CC=false CXX=false $(OLDEST_CARGO) rustc --locked --profile check --lib --no-default-features --target $(AARCH64) -- -D warnings
	! cargo tree --locked --no-default-features --edges no-dev --prefix none | grep '^cc '

target/rust-$(OLDEST_RUST)/bin/cargo:
	tests/portability/install $(OLDEST_RUST) $(AARCH64) target/rust-$(OLDEST_RUST)
