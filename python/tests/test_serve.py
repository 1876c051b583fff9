"""Servables whose stages are Python functions."""

import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import hivemem
import numpy as np
import pytest
from conftest import TIMEOUT, terminate
from hivemem.serve import Caller, Servable


def numbers(**options):
    """The model "m", from integers x to as many y."""
    address = f"m-{os.urandom(8).hex()}"
    return Servable("m", {"x": ("int64", [])}, {"y": (np.int64, [])}, address=address, timeout=TIMEOUT, **options)


def two_stages(stage, data):
    def first(inputs):
        rows = data["x"].pull(inputs["x"])
        if (inputs["x"] == 3).any():
            raise RuntimeError("not three")
        # No other rank of the stage may see this.
        inputs["x"] += 100
        wide = np.repeat(stage.rank.all_reduce(rows), 50_000, axis=1)
        return {"wide": wide, "x": inputs["x"]}

    def second(inputs):
        kept.append((inputs["wide"], inputs["wide"].sum()))
        assert all(wide.sum() == total for wide, total in kept)
        return {"y": (inputs["wide"][:, -1].astype(int) + inputs["x"]).tolist()}

    kept = []
    assert (stage.index, stage.rank.index) == divmod(stage.group.index, 2)
    return [first, second][stage.index]


def test_stages_pull_from_one_copy_and_a_bad_request_fails_alone():
    # Each rank imports this module, and has no use for these.
    import tritonclient.http as triton
    from tritonclient.utils import InferenceServerException

    data = hivemem.Dataset([[0], [1]], node_data={"x": np.arange(8, dtype=np.float32)[:, None]})
    servable = numbers(rank_size=4, stage_size=2, http_port=0, max_wait=0.01)
    with servable.start(two_stages, [data]) as server, ThreadPoolExecutor(9) as threads:
        caller = pickle.loads(pickle.dumps(server.caller()))
        answers = [threads.submit(caller, {"x": [x]}) for x in range(9)]
        for x in (0, 1, 2, 4, 5, 6, 7):
            assert answers[x].result()["y"].tolist() == [3 * x + 100]
        with pytest.raises(RuntimeError, match="not three"):
            answers[3].result()
        with pytest.raises(ValueError, match="ID 8 is out of range"):
            answers[8].result()
        with pytest.raises(TypeError, match="f64"):
            caller({"x": [1.0]})

        with triton.InferenceServerClient("{}:{}".format(*server.http_address)) as client:

            def infer(x):
                return client.infer("m", [triton.InferInput("x", [1], "INT64").set_data_from_numpy(np.array([x]))])

            assert infer(2).as_numpy("y").tolist() == [106]
            for x, status in [(8, "400"), (3, "500")]:
                with pytest.raises(InferenceServerException, match=rf"\[{status}\]"):
                    infer(x)
    with pytest.raises(FileNotFoundError, match="there is no servable"):
        Caller(servable.address)


def mistaken(stage, data):
    def run(inputs):
        match inputs["x"][0]:
            case 1:
                raise ValueError("not one")
            case 2:
                data["x"].push([0], [0])
            case 3:
                data["x"].pull([1000])
            case 4:
                return {"y": stage.generation}
            case 5:
                data["x"].pull([[0], [0, 0]])
        return {"y": data["x"].pull(inputs["x"])}

    return run


def test_what_hivemem_raises_in_a_stage_blames_the_model_unless_the_request_has_the_id():
    with numbers().start(mistaken, [hivemem.Dataset([[0], [0]], node_data={"x": [7]})]) as server:
        for x, error, cause in [
            (1, ValueError, "not one"),
            (2, RuntimeError, "ValueError"),
            (3, RuntimeError, "ID 1000 is out of range"),
            (4, RuntimeError, "follows no host"),
            (5, RuntimeError, "ValueError"),
            (6, ValueError, "ID 6 is out of range"),
        ]:
            with pytest.raises(error, match=cause):
                server.caller()({"x": [x]})


def negating(stage):
    return lambda inputs: {"y": -inputs["x"]}


def test_the_stock_client_sends_and_gets_nan_and_infinities_in_json():
    import tritonclient.http as triton

    servable = Servable("m", {"x": ("float32", [])}, {"y": ("float32", [])}, address=numbers().address, http_port=0)
    with (
        servable.start(negating) as server,
        triton.InferenceServerClient("{}:{}".format(*server.http_address)) as client,
    ):
        x = np.array([np.inf, 0.5, np.nan, -np.inf], np.float32)
        given = triton.InferInput("x", [4], "FP32").set_data_from_numpy(x, binary_data=False)
        answer = client.infer("m", [given], outputs=[triton.InferRequestedOutput("y", binary_data=False)])
        np.testing.assert_equal(answer.get_output("y")["data"], (-x).tolist())
        # A request that is standard JSON gets standard JSON, which the client reads as well.
        answer = client.infer("m", [given.set_data_from_numpy(x)], outputs=[triton.InferRequestedOutput("y", False)])
        assert answer.get_output("y")["data"] == ["-Infinity", -0.5, "NaN", "Infinity"]
        np.testing.assert_equal(answer.as_numpy("y"), -x)


def following(stage):
    def run(inputs):
        if inputs["x"][0] < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return {"y": stage.dataset["x"].pull(inputs["x"]) + stage.generation}

    return run


def test_a_rank_follows_a_reload_and_comes_back_after_its_death():
    first, second = (hivemem.Dataset([[0], [0]], node_data={"x": [value]}) for value in (10, 20))
    with hivemem.Host(first) as host, numbers(follow=host.name).start(following) as server:
        caller = server.caller()
        assert caller({"x": [0]})["y"] == [11]
        host.publish(second)
        while (y := caller({"x": [0]})["y"]) == [11]:
            time.sleep(0.01)
        assert y == [22]
        with pytest.raises(hivemem.RankError, match="SIGKILL"):
            caller({"x": [-1]})
        assert caller({"x": [0]})["y"] == [22] and caller.is_ready()


def failing(stage, how):
    return how() if callable(how) else how


def test_what_is_wrong_at_the_start_is_named():
    with pytest.raises(ValueError, match="rank_size 3 is no multiple of stage_size 2"):
        numbers(rank_size=3, stage_size=2).start(failing)
    with pytest.raises(ValueError, match="no input has a batch dimension"):
        numbers(without_batch_dim_inputs=0).start(failing)
    with pytest.raises(ValueError, match="max_queue"):
        numbers(max_queue=-1).start(failing)
    with pytest.raises(TypeError, match="a dtype and a shape"):
        Servable("m", {"x": "int64"}, {}).start(failing)
    with pytest.raises(hivemem.RankError, match="rank 0.*TypeError.*missing 1 required"):
        numbers().start(failing)
    with pytest.raises(hivemem.RankError, match="gives the function of its stage, not 7"):
        numbers().start(failing, [7])


PROGRAM = """
    import sys
    from hivemem.serve import Servable

    def load(stage):
        return lambda inputs: {"y": inputs["x"] + 1}

    servable = Servable("m", {"x": ("int64", [])}, {"y": ("int64", [])}, rank_size=2, address=sys.argv[1])
"""


def test_a_script_serves_until_sigterm(script):
    main = """
    if __name__ == "__main__":
        server = servable.start(load)
        print("ready", flush=True)
        server.run()
    """
    address = numbers().address
    with subprocess.Popen([sys.executable, script(PROGRAM + main), address], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            assert Caller(address)({"x": [1, 2]})["y"].tolist() == [2, 3]
            terminate(process)
            assert process.wait(TIMEOUT) == 0
        finally:
            process.kill()


def test_a_script_that_lacks_the_guard_is_told_so(script, run_python):
    output = run_python(script(PROGRAM + "    servable.start(load)"), numbers().address, status=1)
    assert '`if __name__ == "__main__"`' in output.splitlines()[-1]


def test_ranks_of_any_program_join_unless_they_declare_something_else(script):
    command = [sys.executable, script(PROGRAM + "    servable.join(load)"), "unused"]
    with numbers(rank_size=2).launch(command) as server:
        assert server.caller()({"x": [4]})["y"] == [5]
    with pytest.raises(hivemem.RankError, match="declares version 1, and its server version 2"):
        numbers(rank_size=2, version=2).launch(command)


def stage_with_a_thread(stage):
    def meet_until_refused():
        with pytest.raises(RuntimeError, match="the rank is in use"):
            while True:
                stage.rank.barrier()
                time.sleep(0.001)

    refused = ThreadPoolExecutor(1).submit(meet_until_refused)
    return lambda inputs: {"y": [int(refused.done() and refused.exception() is None)]}


def test_between_batches_no_other_thread_has_a_stages_rank():
    with numbers().start(stage_with_a_thread) as server:
        while not server.caller()({"x": [0]})["y"][0]:
            time.sleep(0.01)


def parents(stage, data):
    keys = data.original_ids()
    if stage.index == 0:
        return lambda inputs: {"node": keys.numbers(inputs["who"].ravel()), "as given": inputs["who"]}
    return lambda inputs: {
        "parent": np.array(keys[data.edge_index()[0][inputs["node"]]]).reshape(-1, 2),
        "length": [[len(text) for text in row] for row in inputs["as given"]],
    }


def test_requests_name_nodes_by_their_original_ids(tmp_path):
    import tritonclient.http as triton
    from tritonclient.utils import InferenceServerException

    (tmp_path / "e.csv").write_text("source,target\nZoë,007\n007,A-1\nA-1,Zoë\n")
    hivemem.import_dataset(tmp_path / "e.csv", tmp_path / "out")
    fields = {"who": (str, [2])}, {"parent": (str, [2]), "length": ("int64", [2])}
    servable = Servable(
        "m", *fields, address=str(tmp_path / "s"), rank_size=2, stage_size=2, http_port=0, max_wait=0.05
    )
    with servable.start(parents, [hivemem.Dataset.open(tmp_path / "out")]) as server, ThreadPoolExecutor(3) as threads:
        requests = [["007", "Zoë"]], [["A-1", "7"]], np.array([["A-1", "007"], ["Zoë", "Zoë"]])
        one, unknown, two = (threads.submit(server.caller(), {"who": rows}) for rows in requests)
        assert one.result()["parent"].tolist() == [["Zoë", "A-1"]] and one.result()["length"].tolist() == [[3, 3]]
        assert two.result()["parent"].tolist() == [["007", "Zoë"], ["A-1", "A-1"]]
        with pytest.raises(ValueError, match='the ID "7" is unknown'):
            unknown.result()
        with pytest.raises(TypeError, match="holds i64 values, where text"):
            server.caller()({"who": [[1, 2]]})

        with triton.InferenceServerClient("{}:{}".format(*server.http_address)) as client:

            def infer(*texts, binary=True):
                given = triton.InferInput("who", [1, 2], "BYTES").set_data_from_numpy(np.array([texts], object), binary)
                return client.infer("m", [given], outputs=[triton.InferRequestedOutput("parent", binary)]).as_numpy(
                    "parent"
                )

            assert infer("Zoë", "007").tolist() == [[b"A-1", "Zoë".encode()]]
            assert infer("Zoë", "007", binary=False).tolist() == [["A-1", "Zoë"]]
            for text, reason in [("", 'the ID "" is unknown'), (b"\xff", 'text 1 of array "who" is not UTF-8')]:
                with pytest.raises(InferenceServerException, match=rf"\[400\].*{reason}"):
                    infer("007", text)
            config = client.get_model_config("m")
            assert config["max_batch_size"] == 256
            described = [
                (field["name"], field["data_type"], field["dims"]) for field in config["input"] + config["output"]
            ]
            assert described == [
                ("who", "TYPE_STRING", [2]),
                ("parent", "TYPE_STRING", [2]),
                ("length", "TYPE_INT64", [2]),
            ]
            assert client.get_model_metadata("m")["inputs"] == [{"name": "who", "datatype": "BYTES", "shape": [-1, 2]}]
