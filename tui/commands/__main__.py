"""What the plugin's launcher runs: `python -m turnback.tui.commands CACHE DATA CONFIG ARGS...`.

Like the hooks, it counts neither on the PATH nor on the environment that `claude` was started in.
"""

import sys
from pathlib import Path

from turnback.storage.folders import use_folders
from turnback.tui.commands.main import main

if __name__ == "__main__":
    program, cache, data, config, *arguments = sys.argv
    use_folders(Path(cache), Path(data), Path(config))
    sys.argv = [program, *arguments]
    main()
