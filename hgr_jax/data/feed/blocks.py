"""The feed: data that fits a device is one resident block, and larger data a sequence of blocks of one shape."""

import concurrent.futures
import contextlib
import itertools
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from hgr_jax.data.feed.room import Room, power_of_two
from hgr_jax.data.files import MIB
from hgr_jax.data.splits import cut
from hgr_jax.data.types import Examples
from hgr_jax.errors import HgrError
from hgr_jax.ops.dispatch import host_device

_LARGEST_BLOCK = 64 * MIB  # A host holds about three for each of its devices, and larger ones mix no better.
_SMALL = 64 * MIB  # Resident data up to this is padded to powers of two, so that the folds of a sweep compile once.


class Packer(Protocol):
    """What the feed asks of a method."""

    @property
    def row_bytes(self) -> int: ...

    def rows(self, example: Any) -> int: ...

    def pack(self, examples: Any, room: Room) -> Any: ...


class Block(NamedTuple):
    """Packed examples, and how many each shard has. Streamed data has a shard for each device, resident data one."""

    data: Any
    sizes: np.ndarray


class Feed:
    """Examples for the devices of a mesh, each of which may hold `budget` bytes of them.

    Examples are dealt to blocks once, so that each block is a fair sample of all. Grain shuffles the blocks anew for
    every pass and reads one ahead. A host reads only the blocks of its own devices.
    """

    def __init__(self, packer: Packer, examples: Examples, budget: int, mesh: Mesh) -> None:
        self._packer, self._mesh = packer, mesh
        self.examples, self.rows = examples, sum(map(packer.rows, examples))
        self.resident = self.rows * packer.row_bytes <= budget
        self.shards = 1 if self.resident else mesh.size
        # A device holds two blocks while one replaces the other.
        self._groups = [examples] if self.resident else self._deal(min(budget // 2, _LARGEST_BLOCK) // packer.row_bytes)
        lengths = [list(map(packer.rows, group)) for group in self._groups]
        self.room = Room(max(map(len, lengths)), max(map(sum, lengths)), max(map(max, lengths)))
        if self.resident and 2 * self.rows * packer.row_bytes <= min(budget, _SMALL):
            self.room = Room(power_of_two(self.room.examples), power_of_two(self.room.rows), self.room.longest)
        self._whole: Block | None = None

    def __len__(self) -> int:
        """The number of blocks on each device in one pass over the data."""
        return len(self._groups) // self.shards

    def samples(self, frames: int | None) -> int:
        """How many make one pass, if each is an example or else has `frames` frames."""
        return self.rows // frames if frames else len(self.examples)

    def release(self) -> None:
        """Frees the devices of resident data. Compiled functions may keep the feed itself alive."""
        self._whole = None

    def _deal(self, most_rows: int) -> list[Examples]:
        most_rows = max(min(most_rows, self.rows // self.shards), 1)
        pieces = [piece for example in self.examples for piece in cut(example, max(most_rows // 4, 256))]
        lengths = np.array(list(map(self._packer.rows, pieces)))
        spare = most_rows - int(lengths.max())
        if spare <= 0 or len(pieces) < self.shards:
            raise HgrError(
                f"The data cannot be shared out in blocks of {most_rows} frames, since one example has "
                f"{lengths.max()}. Raise config.device_mib."
            )
        # Dealt in order of length, the blocks differ by less than the longest example.
        rounds = min(-(-int(lengths.sum()) // (spare * self.shards)), len(pieces) // self.shards)
        order = np.lexsort([np.random.default_rng(0).random(len(pieces)), lengths])
        count = rounds * self.shards
        return [[pieces[index] for index in np.sort(order[first::count])] for first in range(count)]

    def shapes(self) -> Any:
        """The shapes of one shard's data."""
        data = self.whole().data if self.resident else self._pack(self._groups[0][:1])
        return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), data)

    def whole(self) -> Block:
        """Resident data, on every device."""
        if self._whole is None:
            self._whole = Block(replicate(self._pack(self.examples), self._mesh), np.array([len(self.examples)]))
        return self._whole

    def once(self) -> Generator[Block, None, None]:
        """One pass, in order."""
        return self._read(None, 0)

    def shuffled(self, seed: int, first: int) -> Generator[Block, None, None]:
        """Endless passes, from the block at place `first` on. So the step alone says where a run resumes."""
        return self._read(seed, first)

    def _read(self, seed: int | None, first: int) -> Generator[Block, None, None]:
        if self.resident:
            yield from itertools.repeat(self.whole(), *([1] if seed is None else []))
            return
        import grain

        numbers = grain.MapDataset.range(len(self._groups))
        numbers = numbers if seed is None else numbers.shuffle(seed).repeat(2**24)
        loading = numbers.batch(self.shards)[first:].map(self._load)
        ahead = loading.to_iter_dataset(grain.ReadOptions(num_threads=1, prefetch_buffer_size=1))
        split = NamedSharding(self._mesh, PartitionSpec("data"))
        with contextlib.closing(iter(ahead)) as blocks:
            for shards, sizes in blocks:
                yield Block(jax.tree.map(lambda *own: _joined(own, split), *shards), sizes)

    def _load(self, numbers: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """Packs the blocks of this host's devices, and starts them on their way there."""
        pairs = zip(numbers, self._mesh.devices, strict=True)
        own = [
            (self._groups[number], device) for number, device in pairs if device.process_index == jax.process_index()
        ]
        with concurrent.futures.ThreadPoolExecutor(len(own)) as pool:
            shards = list(pool.map(lambda pair: jax.device_put(self._pack(pair[0]), pair[1], may_alias=True), own))
        return shards, np.array([len(self._groups[number]) for number in numbers])

    def _pack(self, examples: Examples) -> Any:
        with jax.default_device(host_device()):  # The accelerators are busy training.
            return jax.device_get(self._packer.pack(examples, self.room))


def _joined(shards: Sequence[jax.Array], split: NamedSharding) -> jax.Array:
    rows, *rest = shards[0].shape
    return jax.make_array_from_single_device_arrays((rows * split.mesh.size, *rest), split, list(shards))


def replicate(tree: Any, mesh: Mesh) -> Any:
    """Puts arrays that every process holds on every device."""
    whole = NamedSharding(mesh, PartitionSpec())
    return jax.tree.map(lambda x: jax.make_array_from_callback(np.shape(x), whole, lambda _: x), tree)
