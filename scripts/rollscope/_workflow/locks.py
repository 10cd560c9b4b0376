"""One run at a time in an out_dir. A lock ends with its process, however that ends."""

import errno
import fcntl
import os
import sys
import uuid
from functools import cache
from pathlib import Path

from rollscope._base import layout
from rollscope._base.errors import RollscopeError

OWNER_VARIABLE = "ROLLSCOPE_OWNER"  # set for the jobs of a run, and in no other process
REPLACED = "a later run on this out_dir has replaced the one that submitted this job."

_NO_LOCKS_HERE = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # as on Lustre mounted without flock


@cache
def hold_as_owner(out_dir: str) -> str:
    """Refuse other runs, and shut out the cluster jobs that a killed one left behind. Returns its token."""
    try:
        Path(out_dir, layout.WORK).mkdir(parents=True, exist_ok=True)
        lock = _open(out_dir, layout.LOCK)
    except OSError as error:
        raise unwritable(out_dir, error) from error
    try:
        if not _lock_if_possible(lock, fcntl.LOCK_EX | fcntl.LOCK_NB):
            print(f"rollscope: {out_dir} can't be locked. Start no second run on it.", file=sys.stderr)
    except BlockingIOError as error:
        raise RollscopeError(
            f"another run is already writing to {out_dir}. Wait for it to end, or choose another out_dir."
        ) from error

    token = uuid.uuid4().hex
    with os.fdopen(_open(out_dir, layout.JOBS_LOCK), "r+b", buffering=0) as file:
        file.write(token.encode())  # in place, so that it works on a full disk
        os.fsync(file)
        try:
            _lock_if_possible(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for the running jobs of an earlier run to end.", file=sys.stderr, flush=True)
            fcntl.flock(file, fcntl.LOCK_EX)
    return token


def hold_as_job(out_dir: str) -> None:
    """Keep later runs waiting, unless one has already started."""
    descriptor = _open(out_dir, layout.JOBS_LOCK)
    _lock_if_possible(descriptor, fcntl.LOCK_SH)
    if os.environ[OWNER_VARIABLE] != os.read(descriptor, 100).decode():
        raise RollscopeError(REPLACED)


def unwritable(out_dir: str, error: OSError) -> RollscopeError:
    return RollscopeError(
        f"can't write to {out_dir}: {error.strerror}. Choose another out_dir (-o with rollscope run)."
    )


def _open(out_dir: str, name: str) -> int:
    return os.open(Path(out_dir, name), os.O_RDWR | os.O_CREAT, 0o666)


def _lock_if_possible(descriptor: int, operation: int) -> bool:
    try:
        fcntl.flock(descriptor, operation)
    except OSError as error:
        if error.errno not in _NO_LOCKS_HERE:
            raise
        return False
    return True
