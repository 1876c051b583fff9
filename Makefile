# `make lint` installs its tools under target/.
LINT := target/lint

.PHONY: test build test-rust test-manual test-install lint bench bench-peers soak

test: test-rust test-c test-python test-manual

# With the examples, every crate has the features that it has in the tests, and so is compiled once.
build:
	cargo build --locked --workspace --lib --bins --examples

test-rust:
	cargo test --locked --workspace

test-manual: c-dev python-dev
	$(PYTEST_RUN) tests/manual $(PYTEST)

test-install:
	tests/manual/install.sh

lint: $(LINT)/bin/ruff
	cargo fmt --all --check
	rustfmt --edition 2024 --check tests/api/list.rs tests/manual/*.rs tests/fuzz/harness.rs tests/fuzz/targets/*.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps
	$(LINT)/bin/ruff check
	$(LINT)/bin/ruff format --check
	$(LINT)/bin/mypy --strict --ignore-missing-imports benches/peers

bench:
	cargo bench --locked --bench aggregate --bench engine --bench group

MINUTES ?= 60
soak:
	cargo bench --locked --bench soak -- $(MINUTES)

# It rewrites the table and the chart of docs/performance.md.
PEERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hivemem-peers
bench-peers:
	benches/peers/setup "$(PEERS)"
	"$(PEERS)/env-pyg/bin/python" benches/peers/compare.py "$(PEERS)" $(ARGS)

$(LINT)/bin/ruff:
	python3 -m venv $(LINT)
	$(LINT)/bin/pip install --quiet mypy==2.5.0 ruff==0.17.8 numpy==2.4.6

include tests/api/rules.mk ffi/rules.mk python/rules.mk
