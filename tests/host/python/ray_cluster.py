"""Runs the installed Ray example on two local nodes, and checks its scores with ONNX Runtime."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROWS = 4096


def keep_ray_on_this_machine(home: Path) -> None:
    """Ray reads these when it is imported."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Despite its name, this is what makes 127.0.0.1 each node's address.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # Without this file, Ray asks the clouds' metadata servers where it is, statistics or not.
    os.environ["HOME"] = str(home)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ["RAY_TMPDIR"] = str(home)


def score_and_check(folder: Path) -> None:
    import numpy as np
    import onnxruntime
    import pyarrow as pa
    import pyarrow.parquet as pq
    import ray.data
    from ray.cluster_utils import Cluster

    import tenon

    examples = Path(tenon.__file__).parent / "share" / "tenon" / "examples"
    model = examples / "digits" / "digits.onnx"
    images = np.random.default_rng(0).random((ROWS, 64), np.float32)
    (folder / "data").mkdir()
    for part, rows in enumerate(np.split(np.arange(ROWS), 16)):
        table = pa.table({"row": rows, "image": images[rows].tolist()})
        pq.write_table(table, folder / "data" / f"{part}.parquet")

    # A node has room for one worker of two threads, and for a reader or a writer.
    node = {"num_cpus": 3, "node_ip_address": "127.0.0.1", "object_store_memory": 200 << 20}
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        cluster.add_node(**node)
        arguments = [model, folder / "data", folder / "scores", "--address", cluster.address]
        example = examples / "python" / "score_with_ray.py"
        subprocess.run([sys.executable, example, *arguments, "--threads", "2"], check=True)
    finally:
        cluster.shutdown()

    # Importing ray.data has taught Arrow the type of its tensor columns.
    assert ray.data
    scores = pq.read_table(folder / "scores").sort_by("row").to_pydict()
    peer = onnxruntime.InferenceSession(model)
    [expected] = peer.run(None, {"image": images.reshape(ROWS, 1, 8, 8)})
    assert scores["row"] == list(range(ROWS))
    np.testing.assert_allclose(scores[peer.get_outputs()[0].name], expected, rtol=1e-4, atol=1e-6)
    nodes, counts = np.unique(scores["scored_on"], return_counts=True)
    print("rows scored on each node:", counts)
    assert len(nodes) == 2


if __name__ == "__main__":
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        keep_ray_on_this_machine(Path(scratch))
        score_and_check(Path(scratch))
