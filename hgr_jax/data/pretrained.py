"""Reading pretrained weights from the Hugging Face hub or from disk."""

import re
from pathlib import Path

import huggingface_hub
import numpy as np
import safetensors.numpy

from hgr_jax.errors import HgrError

WEIGHTS_FILE = "model.safetensors"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def read_pretrained(source: str) -> dict[str, np.ndarray]:
    """Reads a safetensors file, a folder that holds one, or a hub id such as `timm/resnet18.a1_in1k`.

    Raises:
        HgrError: The weights cannot be found, fetched or read.
    """
    path = _locate(source)
    try:
        return safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, OSError, TypeError) as error:
        raise HgrError(f"{path} cannot be read as safetensors ({error}). Download it again.") from error


def _locate(source: str) -> Path:
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if path.is_dir():
        files = sorted(path.glob(WEIGHTS_FILE)) or sorted(path.glob("*.safetensors"))
        if len(files) != 1:
            raise HgrError(f"{path} holds {len(files)} .safetensors files. Name the one with the pretrained weights.")
        return files[0]
    if not _HUB_ID.fullmatch(source) or path.suffix == ".safetensors":
        raise HgrError(
            f"There are no pretrained weights at {source}. "
            "Give a .safetensors file, its folder, or a hub id such as timm/resnet18.a1_in1k."
        )
    try:
        return Path(huggingface_hub.hf_hub_download(source, WEIGHTS_FILE))
    except Exception as error:  # The client's errors share no base class, and change with its HTTP library.
        raise HgrError(
            f"The pretrained weights {source} are not on disk and could not be fetched ({type(error).__name__}). "
            f"Check the name and the network, or download {WEIGHTS_FILE} from https://huggingface.co/{source} "
            "and give its path instead."
        ) from error
