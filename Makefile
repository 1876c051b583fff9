# `make lint` installs its tools under target/.
LINT := target/lint

.PHONY: test prepare build-tests test-tools build test-rust test-manual
.PHONY: lint lint-style lint-rust fuzz bench bench-peers soak kills

# The tests in Python spend much of their time waiting, so two suites run side by side.
test: prepare test-rust test-c
	$(MAKE) --no-print-directory --jobs --output-sync test-python test-manual

# Compiles what the tests run, and meanwhile installs what they need.
prepare:
	$(MAKE) --no-print-directory --jobs build-tests test-tools

build-tests:
	cargo build --locked --workspace --lib --bins --examples --tests

# With the examples, every crate has the features that it has in the tests, and so is compiled once.
build:
	cargo build --locked --workspace --lib --bins --examples

test-rust:
	cargo test --locked --workspace

test-manual: c-dev python-dev
	$(PYTEST_RUN) tests/manual $(PYTEST)

# `.ci/run` runs this beside the tests. What uses one core comes first, and what locks the tests' build folder comes last.
lint: lint-style lint-python lint-c lint-oldest-rust lint-core lint-api lint-rust

lint-style: $(LINT)/bin/ruff
	cargo fmt --all --check
	rustfmt --edition 2024 --check tests/api/list.rs tests/manual/*.rs
	$(LINT)/bin/ruff check
	$(LINT)/bin/ruff format --check
	$(LINT)/bin/mypy --strict --ignore-missing-imports benches/peers benches/kills

# Clippy gives `--cfg fuzzing` to the workspace alone, so the fuzz targets are checked with no dependency built again.
lint-rust:
	cargo clippy --locked --workspace --all-targets --features hivemem-fuzz/targets -- -D warnings --cfg fuzzing
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps

fuzz:
	cargo fuzz run --fuzz-dir tests/fuzz --features libfuzzer --sanitizer none $(TARGET)

bench:
	cargo bench --locked --bench aggregate --bench engine --bench group

MINUTES ?= 60
KILLS ?= 20000
# The tests' profile keeps the assertions and the checks for overflow.
CHECKED_BENCH := cargo bench --locked --workspace --profile dev --bench

soak:
	$(CHECKED_BENCH) soak -- $(MINUTES)

# A kill of a machine takes much longer than that of a rank, so there are fewer.
kills: python-dev
	$(CHECKED_BENCH) kills -- $(KILLS)
	PYTHONPATH=python $(PYTHON_ENV)/bin/python benches/kills/machines.py $$(($(KILLS) / 20))

# It rewrites the tables and the charts of docs/performance.md.
PEERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hivemem-peers
bench-peers:
	benches/peers/setup "$(PEERS)"
	"$(PEERS)/env-pyg/bin/python" benches/peers/compare.py "$(PEERS)" $(ARGS)

$(LINT)/bin/ruff:
	python3 -m venv $(LINT)
	$(LINT)/bin/pip install --quiet mypy==2.5.0 ruff==0.17.8 numpy==2.4.6

include packaging/rules.mk ffi/rules.mk python/rules.mk docs/site/rules.mk tests/api/rules.mk tests/portability/rules.mk
