"""All of a web export but the model: our own files in `web/`, and two npm packages at pinned versions."""

import base64
import hashlib
import logging
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from hgr_jax.apps.download import landmarker_file
from hgr_jax.errors import HgrError
from hgr_jax.storage import cache_folder

SOURCE = Path(__file__).with_name("web")
MODEL = "model.onnx"
_PAGE = ("index.html", "page.css", "page.js")
_LANDMARKER = "vendor/hand_landmarker.task"

_log = logging.getLogger(__name__)


class Package(NamedTuple):
    """An npm package.

    Attributes:
        integrity: The SHA-512 of its archive, as `npm view NAME@VERSION dist.integrity` gives it.
        files: The name in the export of each file that is needed. Many servers know no type for `.mjs`.
    """

    name: str
    version: str
    integrity: str
    files: dict[str, str]

    @property
    def archive(self) -> str:
        """The name that `npm pack` gives it."""
        return f"{self.name.removeprefix('@').replace('/', '-')}-{self.version}.tgz"


RUNTIME = Package(
    "onnxruntime-web",
    "1.31.1",
    "sha512-5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw==",
    {
        "package/dist/ort-wasm-simd-threaded.wasm": "vendor/onnxruntime.wasm",
        "package/dist/ort.wasm.bundle.min.mjs": "vendor/onnxruntime.js",
    },
)
# Version 1 sends usage metrics to Google, with no switch. This one has no such code.
MEDIAPIPE = Package(
    "@mediapipe/tasks-vision",
    "0.10.34",
    "sha512-KFGyhDsjJ+9WUMcMfjTOpcEp3LJNS3KwC7BfvKrCYELn/7G/5kmwnU7z6Spps+iWQoTGL8xW8i68r65OTa3DwA==",
    {
        "package/vision_bundle.mjs": "vendor/mediapipe.js",
        "package/wasm/vision_wasm_internal.js": "vendor/mediapipe_wasm.js",
        "package/wasm/vision_wasm_internal.wasm": "vendor/mediapipe.wasm",
    },
)


def names(*, page: bool) -> list[str]:
    """The files that `contents` gives. Without the page there is only the module."""
    packages = (RUNTIME, MEDIAPIPE) if page else (RUNTIME,)
    return [*_own(page), *(name for package in packages for name in package.files.values()), *[_LANDMARKER] * page]


def contents(landmarker: Path | None, *, page: bool) -> dict[str, bytes]:
    """Each file by its name. What is not in the cache yet is downloaded."""
    files = {name: (SOURCE / name).read_bytes() for name in _own(page)}
    if page:
        files |= {_LANDMARKER: landmarker_file(landmarker).read_bytes()} | _unpack(MEDIAPIPE)
    return files | _unpack(RUNTIME)


def _own(page: bool) -> list[str]:
    found = (file.relative_to(SOURCE).as_posix() for file in sorted(SOURCE.rglob("[!.]*.*")))
    return [name for name in found if page or name not in _PAGE]


def _unpack(package: Package) -> dict[str, bytes]:
    path = cache_folder() / package.archive
    if not path.exists():
        _fetch(package, path)
    elif not _is_genuine(package, path):
        raise HgrError(f"{path} is damaged, or is not {package.name} {package.version}. Delete it, and export again.")
    with tarfile.open(path, "r|gz") as archive:
        wanted = (member for member in archive if member.name in package.files)
        return {package.files[member.name]: file.read() for member in wanted if (file := archive.extractfile(member))}


def _fetch(package: Package, path: Path) -> None:
    """npm knows the user's registry and proxy. `pack` installs nothing, and runs none of a package's code."""
    wanted = f"{package.name}@{package.version}"
    remedy = f"Or run `npm pack {wanted}` on another machine, and put its file into {path.parent}."
    if not (npm := shutil.which("npm")):
        raise HgrError(f"A web export fetches {wanted} with npm, which is not installed. Install Node.js. {remedy}")
    _log.info("Downloading %s with npm, once, to %s.", wanted, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        command = [npm, "pack", "--ignore-scripts", "--loglevel=error", "--no-update-notifier", wanted]
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace", check=False)
        if done.returncode:
            cause = "; ".join(line.removeprefix("npm error ") for line in done.stderr.strip().splitlines()[:3])
            raise HgrError(f"npm could not fetch {wanted} ({cause}). Check the network and npm's settings. {remedy}")
        if not _is_genuine(package, fetched := Path(folder, package.archive)):
            raise HgrError(f"npm's {wanted} is not the published one. Check npm's registry. {remedy}")
        fetched.replace(path)


def _is_genuine(package: Package, path: Path) -> bool:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha512").digest()
    return package.integrity == f"sha512-{base64.b64encode(digest).decode()}"
