"""The process that Claude starts for each hook event: `-m turnback.engine.hook CACHE DATA CONFIG`.

It always succeeds, since failure blocks a prompt. Its output reaches the model, so it prints only
which files were rewound since the last prompt, that recording has stopped, or a call's refusal.
Importing is half of its time, so that waits until the garbage collector is off.
"""

import gc
import os
import sys


def main(cache: str, data: str, config: str) -> None:
    from turnback.engine.recording.from_hook import record_from_stdin

    record_from_stdin(cache, data, config)


if __name__ == "__main__":
    gc.disable()
    main(*sys.argv[1:4])
    os._exit(0)  # everything is written, and tearing down the interpreter takes 10 ms
