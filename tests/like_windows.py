"""Runs a Python file without what Windows lacks, and under its rules for files and text.

python tests/like_windows.py FILE [ARGUMENT...]

`sys.platform` stays as it is, so this cannot show what another library does differently there.
"""

import importlib
import os
import runpy
import signal
import subprocess
import sys
import warnings

import psutil

PORTABLE = ("asyncio", "filelock", "loky", "tarfile")  # These choose their calls by the platform, on import.
MODULES = ("array_record", "fcntl", "grp", "pwd", "resource", "termios")
CALLS = ("fork", "getegid", "geteuid", "getgid", "getloadavg", "getpgid", "getuid", "killpg", "mkfifo", "nice", "pread")
CALLS += ("pwrite", "sched_getaffinity", "sched_setaffinity", "setsid", "sysconf", "wait")
SIGNALS = ("SIGALRM", "SIGHUP", "SIGKILL", "SIGPIPE", "SIGQUIT", "SIGUSR1", "SIGUSR2", "alarm", "pthread_sigmask")


def refuse_open_files(event, arguments):
    """Windows neither moves nor deletes a file that is open, or a folder with one in it."""
    if event in ("os.rename", "os.remove", "shutil.rmtree"):
        paths = [os.path.realpath(path) for path in arguments[:2] if isinstance(path, str | os.PathLike)]
        for file in psutil.Process().open_files():
            if any(f"{file.path}{os.sep}".startswith(path + os.sep) for path in paths):
                raise PermissionError(13, "The file is being used by another process", file.path)


def rename(source, target, *, replace=os.rename, **options):
    if os.path.lexists(target):
        raise FileExistsError(17, "Cannot create a file when that file already exists", target)
    replace(source, target, **options)


if __name__ == "__main__":
    if not sys.flags.warn_default_encoding:
        sys.exit(subprocess.call([sys.executable, "-X", "warn_default_encoding", *sys.argv]))
    warnings.filterwarnings("ignore", category=EncodingWarning)
    warnings.filterwarnings("error", category=EncodingWarning, module="hgr_jax")
    sys.stdout.reconfigure(encoding="cp1252")  # As it is in a pipe or a file there.
    for name in PORTABLE:
        importlib.import_module(name)
    sys.modules.update(dict.fromkeys(MODULES))
    for module, names in ((os, CALLS), (signal, SIGNALS)):
        for name in names:
            vars(module).pop(name, None)
    os.rename = rename
    sys.addaudithook(refuse_open_files)
    sys.argv = sys.argv[1:]
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))  # noqa: PTH100, PTH120
    runpy.run_path(sys.argv[0], run_name="__main__")
