"""The process that Claude starts for each hook event: `-m turnback.engine.hook CACHE DATA CONFIG`.

It always succeeds, since failure blocks a prompt. Its output reaches the model, so it prints only
which files were rewound since the last prompt, that recording has stopped, or a call's refusal.
"""

import os
import sys

from turnback.engine.recording.from_hook import record_from_stdin

if __name__ == "__main__":
    record_from_stdin(*sys.argv[1:4])
    os._exit(0)  # everything is written, and tearing down the interpreter takes a tenth of the time
