# tests/api/rust.txt lists the public Rust API. Once a line of it is released, that line stays.
API_LIST := RUSTDOC=$(CURDIR)/tests/api/rustdoc cargo rustdoc --quiet --locked --lib -- -Z unstable-options --output-format json && \
	cargo run --quiet --locked --manifest-path tests/api/Cargo.toml --target-dir target/api -- \
		$(or $(CARGO_TARGET_DIR),target)/doc/hivemem.json > target/api/rust.txt

.PHONY: api lint-api

api:
	mkdir -p target/api && $(API_LIST)
	cp target/api/rust.txt tests/api

lint-api:
	mkdir -p target/api && $(API_LIST)
	diff -u tests/api/rust.txt target/api/rust.txt || { echo 'the public API has changed; if it has only grown, run `make api`'; exit 1; }
