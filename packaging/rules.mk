# `make dist` puts all that a release publishes in target/dist. It runs on x86-64, and needs micromamba.
DIST_TOOLS := $(abspath target/dist-tools)
MACHINES ?= x86_64 aarch64

.PHONY: dist dist-sources test-install test-aarch64 test-versions test-oldest test-newest

dist: dist-sources
	for machine in $(MACHINES); do packaging/binaries $$machine $(C_VERSION) || exit; done

dist-sources: $(DIST_TOOLS)/installed
	rm -rf target/dist
	$(DIST_TOOLS)/python/bin/maturin sdist --out target/dist
	cargo package --locked --no-verify --package hivemem --target-dir target
	cp target/package/hivemem-$(C_VERSION).crate target/dist

test-install: dist
	packaging/test-install

test-aarch64: $(DIST_TOOLS)/installed
	packaging/test-aarch64

test-versions: test-oldest test-newest

test-oldest test-newest:
	packaging/test-versions $(@:test-%=%)

# The compilers link to glibc 2.28, so that the results run wherever torch's own wheels do.
$(DIST_TOOLS)/installed:
	micromamba create --quiet --yes --channel conda-forge --prefix $(DIST_TOOLS) \
		rust=1.94 rust-std-aarch64-unknown-linux-gnu=1.94 gcc_impl_linux-64=14.3 gcc_impl_linux-aarch64=14.3 \
		sysroot_linux-64=2.28 sysroot_linux-aarch64=2.28 qemu-execve-aarch64=10.2
	@# These files would have the compilers write their own folder into each program, as a place to look for libraries.
	rm $(DIST_TOOLS)/lib/gcc/*/*/specs
	python3 -m venv $(DIST_TOOLS)/python
	$(DIST_TOOLS)/python/bin/pip install --quiet auditwheel==6.8.2 maturin==1.17.3 twine==7.0.0
	touch $@
