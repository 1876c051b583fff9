#!/bin/sh
# Installs the last commit from a clean clone in every way that users do, and runs the main job with each outside the
# checkout. That job has 1,024 descriptors and, where this script runs as root, another user and a /dev/shm of 64 MB.
# $PYTHON must be an interpreter that this other user can run.
set -eu
source=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work" && cd "$work"
git clone --quiet "$source" clone
mkdir -m 777 job
# One folder for all the builds, so that they share the dependencies.
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$work/target}"

as_user() (
    echo "== $*"
    cd "$work/job" && ulimit -n 1024
    [ "$(id -u)" = 0 ] || exec timeout 600 "$@"
    user='setpriv --reuid 65534 --regid 65534 --clear-groups'
    exec unshare --mount sh -c "mount -t tmpfs -o size=64m tmpfs /dev/shm && exec $user timeout 600 \"\$@\"" - "$@"
)

run_command() {
    awk 'BEGIN { for (n = 0; n < 5000000; n++) print n % 1000003 "," n * 7 % 1000003 }' > job/edges.csv
    as_user "$1" import edges.csv --out graph --force
    as_user "$1" partition graph --parts 4
    as_user "$1" sample graph --ranks 4 --fanout 15,10,5 --batch-size 1024
}

run_package() {
    "${PYTHON:-python3}" -m venv "$1" && "$1/bin/pip" install --quiet "$2"
    awk '/^```python/ { on = 1; next } on && /^```/ { exit } on' clone/docs/python.md > job/train.py
    as_user "$work/$1/bin/python" train.py
    run_command "$work/$1/bin/hivemem"
}

(cd clone && cargo run --release --example train)
cp "$CARGO_TARGET_DIR/release/examples/train" . && as_user "$work/train"

make -C clone install PREFIX="$work/prefix"
cp -r clone/ffi/examples project
"${PYTHON:-python3}" -m venv tools && tools/bin/pip install --quiet cmake
tools/bin/cmake -S project -B built -DCMAKE_PREFIX_PATH="$work/prefix" && tools/bin/cmake --build built
as_user "$work/built/sample"
as_user "$work/built/embed"

tools/bin/pip wheel --quiet --no-deps --wheel-dir wheels ./clone
run_package from-wheel wheels/*.whl
run_package from-git "git+file://$work/clone"

cargo install --locked --root cargo --git "file://$work/clone" hivemem
run_command "$work/cargo/bin/hivemem"

(cd clone && cargo package --locked --package hivemem)
echo "every way of installing works"
