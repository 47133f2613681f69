"""Scores a Parquet data set with a model, on all the nodes of a Ray cluster.

Each input of the model is read from the column of its name, and each output becomes a column.
Every node needs `pip install tenon-runtime "ray[data]"`; only this machine needs the model's file.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import ray

import tenon

Batch = dict[str, npt.NDArray[Any]]


class Scorer:
    """Ray makes one in each worker, with a copy of the session that it has unpickled there."""

    def __init__(self, session: tenon.InferenceSession) -> None:
        self.session = session

    def __call__(self, batch: Batch) -> Batch:
        model = self.session.model
        feed = {port.name: as_tensor(batch[port.name], port) for port in model.inputs}
        results = self.session.run(None, feed)
        kept = {name: column for name, column in batch.items() if name not in feed}
        scores = {port.name: result for port, result in zip(model.outputs, results, strict=True)}
        nodes = np.full(len(results[0]), ray.get_runtime_context().get_node_id())
        return {**kept, **scores, "scored_on": nodes}


def as_tensor(column: npt.NDArray[Any], port: tenon.Port) -> npt.NDArray[Any]:
    """Parquet keeps a row's tensor as a flat list, so the model's own sizes give it its shape."""
    rows = np.stack(list(column)) if column.dtype == object else column
    sizes = [size if isinstance(size, int) else -1 for size in (port.shape or (None, None))[1:]]
    return rows.astype(port.dtype, copy=False).reshape(len(rows), *sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", help="a Parquet file or folder that every node can read")
    parser.add_argument("scores", help="a folder that every node can write to")
    parser.add_argument("--address", default="auto", help="of the cluster")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="of each worker")
    parser.add_argument("--batch", type=int, default=256, help="rows in a run")
    arguments = parser.parse_args()

    # A session that is made from bytes takes them along when it is pickled.
    session = tenon.InferenceSession(arguments.model.read_bytes(), threads=arguments.threads)
    ray.init(address=arguments.address)
    rows = ray.data.read_parquet(arguments.data)
    # Ray reads small files into one block, which would all go to one worker.
    rows.repartition(target_num_rows_per_block=arguments.batch).map_batches(
        Scorer,
        fn_constructor_args=[session],
        batch_size=arguments.batch,
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        num_cpus=arguments.threads,
    ).write_parquet(arguments.scores)


if __name__ == "__main__":
    main()
