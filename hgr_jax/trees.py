"""Trees of arrays in Orbax's format, by the dotted names that it gives their leaves."""

import hashlib
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tensorstore

from hgr_jax import storage


def alone() -> Any:
    """Orbax's options for a process that writes whole trees, and waits for no other."""
    import orbax.checkpoint as ocp

    logging.getLogger("absl").addFilter(storage.is_news)
    return ocp.options.MultiprocessingOptions(primary_host=jax.process_index(), active_processes={jax.process_index()})


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def to_host(tree: Any) -> Any:
    """The tree in NumPy, with random keys as their bits."""
    return jax.tree.map(lambda leaf: np.array(jax.random.key_data(leaf) if _is_key(leaf) else leaf), tree)


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def named(tree: Any) -> dict[str, Any]:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def digest(arrays: Iterable[Any], text: str = "") -> str:
    content = hashlib.sha256(text.encode())
    for array in arrays:
        content.update(np.asarray(array).tobytes())
    return content.hexdigest()


def named_digest(arrays: Mapping[str, Any], text: str = "") -> str:
    return digest((arrays[name] for name in sorted(arrays)), text)


def write_tree(folder: Path, tree: Any) -> None:
    """Writes a new folder. Raises OSError if any of it could not be written."""
    import orbax.checkpoint as ocp

    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone())
    try:
        with ocp.Checkpointer(handler, multiprocessing_options=alone()) as checkpointer:
            checkpointer.save(folder, tree)
    except ValueError as error:  # TensorStore's name for a full disk.
        raise OSError(str(error).partition(" [")[0]) from error


def read_arrays(folder: Path) -> dict[str, np.ndarray]:
    """Every stored array by name. Raises ValueError if one cannot be read.

    This goes through TensorStore, as Orbax itself does, since importing Orbax takes longer than loading a model.
    """
    base = f"{folder}/" if storage.is_remote(folder) else {"driver": "file", "path": f"{folder.as_posix()}/"}
    store = tensorstore.KvStore.open({"driver": "ocdbt", "base": base}).result()
    names = [key.decode().removesuffix("/.zarray") for key in store.list().result() if key.endswith(b"/.zarray")]
    spec = {"driver": "zarr", "fill_missing_data_reads": False}
    opening = [tensorstore.open(spec, kvstore=store / f"{name}/") for name in names]
    reading = [opened.result().read() for opened in opening]
    return {name: future.result() for name, future in zip(names, reading, strict=True)}


def assemble(like: Any, arrays: Mapping[str, Any]) -> Any:
    """A tree shaped as `like`. Raises ValueError unless it takes every one of `arrays`, and needs no other."""
    if odd := sorted(named(like).keys() ^ arrays.keys()):
        raise ValueError(f"{odd[0]} is {'left over' if odd[0] in arrays else 'missing'}")

    def take(path: jax.tree_util.KeyPath, leaf: Any) -> Any:
        array = jax.random.wrap_key_data(arrays[_name(path)]) if _is_key(leaf) else arrays[_name(path)]
        if array.shape != leaf.shape:
            raise ValueError(f"{_name(path)} has shape {list(array.shape)}, not {list(leaf.shape)}")
        return array

    return jax.tree.map_with_path(take, like)
