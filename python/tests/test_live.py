"""Live tensors, and the plain handshake."""

import os
import pickle
import runpy
import socket

import hivemem
import numpy as np
import pytest
from conftest import ROOT

attach_plainly = runpy.run_path(ROOT / "python/examples/plain_client.py")["attach"]
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float32", "float64"]


def test_a_read_only_client_sees_each_write_and_stays_read_only_in_a_pickle():
    own = hivemem.Tensor.zeros((3, 2))
    with hivemem.Host.share(own) as host:
        seen = hivemem.Tensor.attach(host.name)
    for handle in seen, pickle.loads(pickle.dumps(seen)):
        own.push([1], 1, "add")
        assert handle[1].tolist() == own[1].tolist() and not handle.writable and not handle.frozen
        with pytest.raises(ValueError, match="read-only"):
            handle[0] = 1


def test_a_name_lasts_as_long_as_its_tensor():
    own = hivemem.Tensor([5])
    name = hivemem.Host.share(own).name
    assert hivemem.Tensor.attach(name)[0] == 5
    del own
    with pytest.raises(FileNotFoundError):
        hivemem.Tensor.attach(name)


def test_a_loader_of_an_attached_dataset_gathers_the_owners_latest_rows():
    data = hivemem.Dataset([[0], [1]])
    memory = data.insert("memory", np.zeros(2), "node", frozen=False)
    with hivemem.Host(data, live={"memory": "read_only"}) as host:
        loader = hivemem.NeighborLoader(hivemem.attach(host.name), [1])
    memory[:] = [3, 4]
    assert loader.sample([1])["memory"].tolist() == [4, 3]


@pytest.mark.parametrize(
    ("live", "error", "message"),
    [
        ({"y": "writable"}, KeyError, '"y"'),
        ({"x": "writable"}, ValueError, "frozen"),
        ({"x": "rw"}, ValueError, "read_only"),
        (["x"], TypeError, "maps keys"),
    ],
)
def test_bad_options_are_named(live, error, message):
    with pytest.raises(error, match=message):
        hivemem.Host(hivemem.Dataset([[0], [1]], node_data={"x": [1, 2]}), live=live)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_the_plain_client_maps_every_dtype_and_shape(dtype, shape):
    values = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    with hivemem.Host.share(hivemem.Tensor(values)) as host:
        elements, found = attach_plainly(host.name)
    assert (elements.tolist(), found, elements.readonly) == (values.ravel().tolist(), shape, True)


def test_the_plain_client_finds_frozen_and_live_tensors_by_their_keys(tmp_path):
    data = hivemem.Dataset([[0], [1]], other_data={"first": [1, 2], "second": [3, 4]})
    open_, copied = (data.insert(key, [0, 0], "other", frozen=False) for key in [("zoë", "open"), "copied"])
    with hivemem.Host(data, str(tmp_path / "socket"), live={("zoë", "open"): "writable"}) as host:
        copied[0] = 9
        assert [attach_plainly(host.name, key)[0].tolist() for key in ("second", "copied")] == [[3, 4], [0, 0]]
        attach_plainly(host.name, "open", "zoë")[0][1] = 7
        assert open_[:].tolist() == [0, 7]
        for name, message in ("", "one must be named"), ("third", '"third".*"second"'):
            with pytest.raises(LookupError, match=message):
                attach_plainly(host.name, name)


def test_a_tensor_on_disk_is_refused(tmp_path):
    hivemem.Dataset([[0], [1]], node_data={"x": [1.0, 2.0]}).save(tmp_path / "saved")
    with hivemem.Host(tmp_path / "saved", on_disk=["x"]) as host, pytest.raises(LookupError, match="on disk"):
        attach_plainly(host.name, "x")


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        (b"hivemap\x01", b"hivemap\x01R\0\0\0bf16" + np.array([0, 12, 2, 3], "<u8").tobytes()),
        (b"hivemap\x02", b"hivemap\x01E\0\0\0\0\0\0\0this host speaks version 1 of the plain handshake"),
        (b"hivemap", b"hivemap\x01E\0\0\0\0\0\0\0this host speaks version 1 of the plain handshake"),
        (b"hivemap\x01\xff", b"hivemap\x01E\0\0\0\0\0\0\0the tensor's name is not UTF-8"),
    ],
)
def test_the_bytes_of_version_1_never_change(asked, answer):
    host = hivemem.Host.share(hivemem.Tensor.zeros((2, 3), "bfloat16"))
    with host, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
        link.settimeout(60)
        link.connect(f"\0hivemem/{os.geteuid()}/{host.name}")
        link.send(asked)
        assert link.recv(4096) == answer
