"""Saves, checkpoints and damage, as far as Python adds to them, and machines that share no locks."""

import copy
import errno
import json
import multiprocessing
import os
import pickle
import random
import resource
import subprocess
import sys
import time
import zlib

import hivemem
import numpy as np
import pytest
from hivemem import Dataset, Store
from safetensors.numpy import load_file


def pair(**node_data):
    return Dataset([[0], [1]], 2, node_data={name: np.full(2, value) for name, value in node_data.items()})


def firsts(folder):
    return {key: tensor[0].item() for key, tensor in Store.open(folder).items()}


def test_a_copy_or_a_pickle_saves_back_where_its_original_may(tmp_path):
    pair(x=1, y=2, z=3).save(tmp_path / "data")
    data = Dataset.open(tmp_path / "data", tensors=["x", "y"])
    del data["y"]
    store = Store({"w": np.zeros(1)})
    store.save(tmp_path / "store")
    for number, twin in enumerate([copy.copy, copy.deepcopy, lambda handle: pickle.loads(pickle.dumps(handle))]):
        other = twin(data)
        other.insert(f"new{number}", np.full(2, number), "node")
        other.save(tmp_path / "data")
        store["w"][0] = number + 1
        twin(store).save(tmp_path / "store")
    assert firsts(tmp_path / "data") == {"x": 1, "z": 3, "new0": 0, "new1": 1, "new2": 2}
    assert (list(data), firsts(tmp_path / "store")) == (["x"], {"w": 3})


def test_a_store_that_has_reserved_names_and_one_tensor_twice_is_pickled_and_restored(tmp_path):
    def restore(rank):
        weights = Store({"w": np.ones(2)})["w"]
        store = Store({"original_id.numbers": hivemem.Tensor([7, 7], frozen=True), "a": weights, "b": weights})
        store.checkpoint(tmp_path)
        weights[:] = 2
        pickle.loads(pickle.dumps(store)).restore(tmp_path)
        return weights[:].tolist()

    assert hivemem.launch(restore, 1, start_method="fork") == [[1, 1]]


def test_what_belongs_to_another_is_replaced_only_by_force(tmp_path):
    def checkpoint(rank):
        Store({"w": np.ones(1), "kept": np.ones(1)}).checkpoint(tmp_path / "checkpoint")
        with pytest.raises(FileExistsError, match='tensor "w" of another store'):
            Store({"w": np.zeros(1)}).checkpoint(tmp_path / "checkpoint")
        Store({"w": np.zeros(1)}).checkpoint(tmp_path / "checkpoint", force=True)

    hivemem.launch(checkpoint, 1, start_method="fork")
    assert firsts(tmp_path / "checkpoint") == {"w": 0, "kept": 1}
    for name, old, new in [("data", pair(x=1), pair(y=2)), ("store", Store({"x": [1]}), Store({"y": [2]}))]:
        old.save(tmp_path / name)
        with pytest.raises(FileExistsError, match="force"):
            new.save(tmp_path / name)
        new.save(tmp_path / name, force=True)
        assert firsts(tmp_path / name) == {"y": 2}


def test_forked_ranks_save_the_tensors_that_they_share_and_do_not_overwrite_each_others_own(tmp_path):
    def save(rank):
        store["shared"][0] += 1
        if store["shared"][0] > 2:
            store["own"] = store["shared"][:]
        store.save(tmp_path)

    store = Store({"shared": np.zeros(1)})
    for _ in range(3):
        hivemem.launch(save, 1, start_method="fork")
    with pytest.raises(hivemem.RankError, match='tensor "own" of another store'):
        hivemem.launch(save, 1, start_method="fork")
    assert firsts(tmp_path) == {"own": 3, "shared": 3}


def test_a_save_that_runs_out_of_descriptors_at_any_point_leaves_nothing_for_good(tmp_path):
    def save_with_few():
        data, (soft, hard) = pair(x=1), resource.getrlimit(resource.RLIMIT_NOFILE)
        for limit in range(soft):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            try:
                return data.save(tmp_path)
            except OSError as error:
                assert error.errno == errno.EMFILE
            finally:
                resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    # A rank would not do, since its own threads need descriptors too.
    saver = multiprocessing.get_context("fork").Process(target=save_with_few, daemon=True)
    saver.start()
    saver.join(60)
    assert saver.exitcode == 0
    Dataset.open(tmp_path).save(tmp_path)
    assert (firsts(tmp_path), len(os.listdir(tmp_path))) == ({"x": 1}, 5)


def test_the_checksums_are_those_that_the_format_describes(tmp_path):
    x = np.random.default_rng(0).random((2, 70_001))
    Dataset([[0], [1]], 2, node_data={'é"\n\x01': x}).save(tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_bytes())
    stated = manifest.pop("crc32")
    assert stated == zlib.crc32(json.dumps(manifest, separators=(",", ":"), ensure_ascii=False).encode())
    [sums] = load_file(tmp_path / manifest["tensors"][0]["block_sums"]["file"]).values()
    assert sums.view("uint32").tolist() == [zlib.crc32(x.tobytes()[at : at + 1024]) for at in range(0, x.nbytes, 1024)]


def test_a_damaged_tensor_on_disk_raises_for_its_rows_unless_told_not_to_and_for_any_copy(tmp_path):
    Dataset([[0], [1]], 300, node_data={"x": np.zeros((300, 1000), "float32")}).save(tmp_path)
    [file] = tmp_path.glob("x.*")
    file.write_bytes(file.read_bytes()[:-1] + b"\x40")
    with pytest.raises(ValueError, match=f"{file.name}: it is damaged"):
        Dataset.open(tmp_path, on_disk="x")
    strict, lax = ({"on_disk": "x", "memory_budget": "1MB", "verify_on_disk": verify} for verify in (True, False))
    with hivemem.Host(tmp_path, **strict) as strict_host, hivemem.Host(tmp_path, **lax) as lax_host:
        verified = [Dataset.open(tmp_path, **strict), hivemem.attach(strict_host.name)]
        unverified = [Dataset.open(tmp_path, **lax), hivemem.attach(lax_host.name)]
    assert all(data["x"].memory_budget == 1_000_000 > data["x"].resident_bytes > 0 for data in verified + unverified)
    for data in verified:
        assert not data["x"][:299].any()
        with pytest.raises(ValueError, match=f"{file.name}: it is damaged"):
            data["x"][299]
    assert [data["x"][299][-1] for data in unverified] == [2, 2]
    for data in verified + unverified:
        with pytest.raises(ValueError, match=f"{file.name}: it is damaged"):
            data["x"].numpy()


def test_insert_all_adds_none_if_the_ids_among_them_are_wrong():
    data = pair(x=1)
    with pytest.raises(ValueError, match="both have the name"):
        data.insert_all(node_data={"y": [1, 2]}, other_data={"original_id.numbers": [5, 5]})
    data.insert_all(node_data={"y": [1, 2]}, other_data={"original_id.numbers": [5, 4]})
    assert (list(data), data.original_ids().find([4, 5]).tolist()) == (["original_id.numbers", "x", "y"], [1, 0])


def test_thousands_of_tensors_are_inserted_and_deleted_one_by_one_and_a_pickle_follows():
    one = pair(x=1)["x"]
    data, store, names = pair(), Store(), [f"t{number}" for number in range(20_000)]
    pickled = pickle.dumps([data, store])
    for name in names:
        assert name not in data and store.get(name) is None
        data.insert(name, one, "node")
        store.insert(name, one)
    assert list(data) == list(store) == sorted(names)
    for name in names[1:]:
        del data[name], store[name]
    assert list(data) == list(store) == ["t0"]
    assert [list(handle) for handle in pickle.loads(pickled)] == [["t0"]] * 2


MACHINE = """
import sys, numpy, hivemem
store = hivemem.Store({name: numpy.zeros(50_000) for name in "abc"})
for line in sys.stdin:
    folder, value = line.split()
    for name in store:
        store[name][:] = float(value)
    try:
        store.checkpoint(folder, force=True)
        print("saved", flush=True)
    except (OSError, ValueError) as error:
        print(error, flush=True)
"""


def test_machines_whose_locks_are_their_own_leave_one_whole_checkpoint(tmp_path):
    """With a `flock` that always succeeds, as under NFS's `nolock`, each takes the others' saves for dead."""
    library = tmp_path / "nolock.so"
    source = "int flock(int file, int how) { return 0; }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | {"LD_PRELOAD": str(library)}}
    machines = [subprocess.Popen([sys.executable, "-c", MACHINE], text=True, bufsize=1, **options) for _ in range(3)]
    rng, held = random.Random(1), {}
    try:
        for turn in range(60):
            folder = tmp_path / str(turn // 4)
            for number, machine in enumerate(machines):
                print(folder, 3 * turn + number, file=machine.stdin)
                time.sleep(rng.random() / 200)
            answers = [machine.stdout.readline() for machine in machines]
            saved = {3 * turn + number for number, answer in enumerate(answers) if answer == "saved\n"}
            if saved or folder in held:
                [value] = {value for tensor in Store.open(folder).values() for value in np.unique(tensor[:])}
                assert value in (saved or {held[folder]}), answers
                held[folder] = value
    finally:
        for machine in machines:
            machine.communicate(timeout=60)
    assert len(held) == 15
