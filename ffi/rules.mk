# The C library: `make c` builds it, and `make install PREFIX=...` installs it with the headers and the command.
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

C_TARGET := $(or $(CARGO_TARGET_DIR),target)
C_BUILT := $(C_TARGET)/release
C_VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' ffi/Cargo.toml)
C_MAJOR := $(firstword $(subst ., ,$(C_VERSION)))
C_TEST := $(abspath $(C_TARGET)/c-test)
C_TOOLS := $(abspath target/c-tools)
C_SOURCES := include/hivemem.hpp $(wildcard include/hivemem/* ffi/*/*/*.c ffi/*/*/*.cpp ffi/*/*.c ffi/*/*.h ffi/*/*.cpp) src/os/metis.c benches/peers/c_abi.c benches/peers/live.c tests/manual/program.c
CBINDGEN := $(C_TOOLS)/bin/cbindgen --quiet --config ffi/cbindgen.toml ffi/src/lib.rs
C_FILL = sed -e 's|@VERSION@|$(C_VERSION)|' -e 's|@MAJOR@|$(C_MAJOR)|' \
	-e "s|@LIBDIR_TO_PREFIX@|$$(realpath -ms --relative-to='$(LIBDIR)' '$(PREFIX)')|"

.PHONY: c install install-built header c-dev test-c lint-c

c:
	cargo build --locked --release -p hivemem -p hivemem-ffi --lib --bins
	ffi/package/libraries.sh $(C_BUILT) $(C_VERSION)

install: c
	$(MAKE) --no-print-directory install-built

# It builds nothing, so root needs no Rust for it.
install-built:
	install -D -m 755 -t '$(DESTDIR)$(PREFIX)/bin' $(C_BUILT)/hivemem
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include' include/hivemem.h include/hivemem.hpp
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include/hivemem' include/hivemem/*
	install -D -m 755 -t '$(DESTDIR)$(LIBDIR)' $(C_BUILT)/libhivemem.so.$(C_VERSION)
	install -m 644 -t '$(DESTDIR)$(LIBDIR)' $(C_BUILT)/libhivemem.a
	cp -P $(C_BUILT)/libhivemem.so $(C_BUILT)/libhivemem.so.$(C_MAJOR) '$(DESTDIR)$(LIBDIR)'
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/doc/hivemem' LICENSE-APACHE LICENSE-MIT
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/doc/hivemem/examples' ffi/examples/*
	install -d '$(DESTDIR)$(LIBDIR)/pkgconfig' '$(DESTDIR)$(LIBDIR)/cmake/hivemem'
	umask 022; for file in pkgconfig/hivemem.pc cmake/hivemem/hivemem-config.cmake cmake/hivemem/hivemem-config-version.cmake; do \
		$(C_FILL) ffi/package/$${file##*/}.in > '$(DESTDIR)$(LIBDIR)'/$$file || exit; \
	done

header: $(C_TOOLS)/bin/cbindgen
	$(CBINDGEN) --output include/hivemem.h

test-tools: $(C_TOOLS)/bin/cmake target/frameworks/installed

c-dev: build $(C_TOOLS)/bin/cmake target/frameworks/installed
	ffi/package/libraries.sh $(C_TARGET)/debug $(C_VERSION)

test-c: c-dev
	rm -rf $(C_TEST)
	$(MAKE) --silent install-built C_BUILT=$(C_TARGET)/debug DESTDIR= PREFIX=$(C_TEST) LIBDIR=$(C_TEST)/lib
	PATH=$(C_TOOLS)/bin:$$PATH HIVEMEM_PREFIX=$(C_TEST) HIVEMEM_PEER=$(abspath $(C_TARGET))/debug/examples/c_peer \
		python3 -m unittest discover --start-directory ffi/tests

lint-c: $(C_TOOLS)/bin/cbindgen $(C_TOOLS)/bin/cmake
	$(CBINDGEN) | diff -u include/hivemem.h - || { echo 'include/hivemem.h is out of date; run `make header`'; exit 1; }
	$(C_TOOLS)/bin/clang-format --dry-run --Werror $(C_SOURCES)

$(C_TOOLS)/bin/cmake:
	python3 -m venv $(C_TOOLS)
	$(C_TOOLS)/bin/pip install --quiet clang-format==23.1.5 cmake==4.5.1 pkgconf==3.0.7.post0

# Without micromamba, the tests under GoogleTest and Catch2 say that they are skipped.
target/frameworks/installed:
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --channel conda-forge --prefix $(abspath $(@D)) gtest=1.18 catch2=3.16 && touch $@; \
	fi

# Unoptimised, it builds several times as fast and still runs in a moment.
$(C_TOOLS)/bin/cbindgen:
	CARGO_PROFILE_DEV_DEBUG=0 CARGO_TARGET_DIR=$(C_TOOLS)/build \
		cargo install --quiet --locked --debug --root $(C_TOOLS) --version 0.29.4 cbindgen
