"""Runs a model on each row of Parquet files, on a Ray cluster."""

import argparse
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import ray
import ray.data

from tenon import Error, Model
from tenon._reference import Reference, failure, load

BATCHES_PER_TASK = 16


def to_array(name: str, column: pa.ChunkedArray) -> np.ndarray:
    """Rows become the first axis, and each level of lists another."""
    values = column.combine_chunks()
    shape = [len(values)]
    while not values.null_count:
        if hasattr(values, "to_numpy_ndarray"):  # Arrow's and Ray's tensors
            return np.asarray(values.to_numpy_ndarray()).reshape(*shape, *values.type.shape)
        if pa.types.is_integer(kind := values.type) or pa.types.is_floating(kind) or kind == "bool":
            return np.asarray(values).reshape(shape)
        if not hasattr(values, "value_lengths"):
            raise failure(
                "type_mismatch", f"column '{name}' holds {kind}; expected numbers or lists of them"
            )
        lengths = pc.unique(values.value_lengths()).to_pylist() or [0]
        if len(lengths) > 1:
            raise failure(
                "shape_mismatch",
                f"column '{name}' has lists of {lengths[0]} and of {lengths[1]} items in one "
                "batch; pad them to one length, or use batches of one row",
            )
        shape += lengths
        values = values.flatten()
    raise failure("invalid_argument", f"column '{name}' has nulls; fill them or drop their rows")


def to_column(name: str, array: np.ndarray, rows: int) -> pa.Array:
    if array.shape[:1] != (rows,):
        raise failure(
            "shape_mismatch",
            f"output '{name}' has the shape {array.shape} for {rows} rows; "
            "expected its first axis to be the rows",
        )
    values = pa.array(array.ravel())
    for axis in reversed(range(1, array.ndim)):
        offsets = np.arange(np.prod(array.shape[:axis]) + 1) * array.shape[axis]
        values = pa.LargeListArray.from_arrays(offsets, values)
    return values


class Predictor:
    """A Ray Data actor. Batches stay in Arrow, so that other columns pass through unchanged."""

    def __init__(self, reference: Reference) -> None:
        self.model = load(reference)

    def __call__(self, batch: pa.Table) -> pa.Table:
        inputs = {each.name: to_array(each.name, batch[each.name]) for each in self.model.inputs}
        outputs = self.model.run(inputs)
        for each in self.model.outputs:
            if each.name not in outputs:
                raise failure("unsupported", f"output '{each.name}' is absent for a batch")
            column = to_column(each.name, np.asarray(outputs[each.name]), len(batch))
            batch = batch.append_column(each.name, column)
        return batch


def predict(
    dataset: ray.data.Dataset, model: Model, *, batch_size: int = 64, workers: int | None = None
) -> ray.data.Dataset:
    """Feeds each input from the column of its name, and adds a column for each output.

    Each worker loads the model once, and reserves as many CPUs as the model has threads: one, if
    that was left to the default. Without `workers`, Ray takes as many as the cluster has room for.
    """
    columns = dataset.columns() or []
    for each in model.inputs:
        if each.name not in columns:
            raise failure(
                "invalid_argument", f"no column feeds input '{each.name}'; there are {columns}"
            )
    for each in model.outputs:
        if each.name in columns:
            raise failure("invalid_argument", f"output '{each.name}' would replace a column")

    (reference,) = model.__reduce__()[1]
    options = dict(reference.options)
    options["threads"] = options.get("threads") or 1
    # Ray sizes its tasks by bytes, and a few bytes of input may be much work for a model.
    blocks = dataset.repartition(target_num_rows_per_block=BATCHES_PER_TASK * batch_size)
    return blocks.map_batches(
        Predictor,
        fn_constructor_args=[replace(reference, options=tuple(options.items()))],
        batch_size=batch_size,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=options["threads"],
        num_gpus=int(options.get("device", "cpu") != "cpu"),
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tenon.ray", description=__doc__)
    add = parser.add_argument
    add("model", help="an ONNX file, at the same path on every node")
    add("input", help="a Parquet file or folder, with a column for each of the model's inputs")
    add("output", help="a new folder for the results")
    add("--address", default="auto", help="the cluster (default: $RAY_ADDRESS, or the running one)")
    add("--batch-size", type=positive, default=64, help="rows in one run (default: 64)")
    add("--workers", type=positive, help="(default: as many as there is room for)")
    add("--threads", type=positive, default=1, help="for each worker (default: 1)")
    add("--precision", choices=["exact", "fast"], default="exact")
    add("--drop-inputs", action="store_true", help="leave the input columns out of the results")
    arguments = parser.parse_args()
    try:
        model = Model(arguments.model, threads=arguments.threads, precision=arguments.precision)
        ray.init(arguments.address, ignore_reinit_error=True)
        rows = ray.data.read_parquet(arguments.input)
        rows = predict(rows, model, batch_size=arguments.batch_size, workers=arguments.workers)
        if arguments.drop_inputs:
            rows = rows.drop_columns([each.name for each in model.inputs])
        rows.write_parquet(arguments.output, mode=ray.data.SaveMode.ERROR)
    except (Error, OSError, ValueError, ray.exceptions.RayError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
