#!/bin/sh
# Usage: libraries.sh FOLDER VERSION
# Makes libhivemem.so and libhivemem.a from what Cargo has built in FOLDER.
set -eu
cd "$1"
version=$2
soname=libhivemem.so.${version%%.*}

install -m 755 libhivemem_ffi.so "libhivemem.so.$version"
ln -sf "libhivemem.so.$version" "$soname"
ln -sf "$soname" libhivemem.so

# Cargo's archive has the symbols of Rust's runtime, METIS and zstd, which would clash with a program's own.
# So what the exports need is linked into one object, in which all else is local.
"${NM:-nm}" --dynamic --defined-only --format=posix libhivemem.so | cut -d ' ' -f 1 > libhivemem.exports
"${LD:-ld}" --relocatable --gc-sections --force-group-allocation --strip-debug \
    $(sed 's/^/--require-defined=/' libhivemem.exports) libhivemem_ffi.a -o hivemem.o
"${OBJCOPY:-objcopy}" --keep-global-symbols=libhivemem.exports --remove-section=.llvmbc --remove-section=.llvmcmd \
    --strip-unneeded hivemem.o
rm -f libhivemem.a
"${AR:-ar}" crsD libhivemem.a hivemem.o
rm hivemem.o libhivemem.exports
