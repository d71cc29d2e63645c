"""Running part of a test without root's right to read and write everything."""

import ctypes
import os

from tests.support.killing import run_until

_SET_SECUREBITS, _NO_ROOT = 28, 1
_CAPABILITY_VERSION = 0x20080522


def drop_privileges():
    """For a forked child. It keeps its user id, and so its scratch files and its interpreter."""
    if os.geteuid() == 0:
        libc = ctypes.CDLL(None, use_errno=True)
        header, none = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
        assert libc.prctl(_SET_SECUREBITS, _NO_ROOT, 0, 0, 0) == 0, ctypes.get_errno()
        assert libc.capset(header, none) == 0, ctypes.get_errno()


def unprivileged(action):
    return lambda: (drop_privileges(), action())


def as_ordinary_user(action):
    """Run `action` in a child process. An assertion that fails there fails the test."""
    run_until(None, unprivileged(action))
