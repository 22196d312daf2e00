"""Spread a model's batches over Dask workers.

    pip install 'opsx[onnx]' 'dask[distributed]'
    python examples/dask_batches.py MODEL INPUT.npy OUTPUT.npy [--scheduler ADDRESS]

The model has one input and one output, whose first axis is the batch. It pickles as its file's
bytes, so workers need no shared disk, and each opens its own device.
"""

import argparse
import contextlib

import numpy as np
from distributed import Client, LocalCluster

import opsx


def infer(model, batch):
    (result,) = model.run(dict.fromkeys(model.inputs, batch)).values()
    return result, str(model.device)


def run_batches(client, model, rows, size):
    """Return the model's output for all the rows, and the device that each batch ran on."""
    # Sent once, the model compiles once in each worker; as a plain argument, once in each task.
    [shared] = client.scatter([model], broadcast=True, hash=False)
    batches = [rows[start : start + size] for start in range(0, len(rows), size)]
    done = client.gather([client.submit(infer, shared, batch) for batch in batches])
    return np.concatenate([result for result, _ in done]), [device for _, device in done]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("model", "input", "output"):
        parser.add_argument(name)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--workers", type=int, default=2, help="in the local cluster")
    parser.add_argument("--scheduler", help="the address of a cluster to use instead")
    given = parser.parse_args()

    model, rows = opsx.load(given.model), np.load(given.input)
    with contextlib.ExitStack() as stack:
        cluster = given.scheduler or stack.enter_context(
            LocalCluster(n_workers=given.workers, threads_per_worker=1, dashboard_address=None)
        )
        client = stack.enter_context(Client(cluster))
        results, devices = run_batches(client, model, rows, given.batch)
    np.save(given.output, results)
    print(f"{len(devices)} batches on {', '.join(sorted(set(devices)))}")


if __name__ == "__main__":
    main()
