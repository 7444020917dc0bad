"""`python -m conductor_workflows` is the same as `conductor`."""

import os
import signal
import subprocess
import sys

from conductor_workflows import find_conductor_bin

if __name__ == "__main__":
    command = [str(find_conductor_bin()), *sys.argv[1:]]
    if sys.platform == "win32":
        # Windows cannot replace a process. The program gets Ctrl-C too, and must save its run.
        signal.signal(signal.SIGINT, lambda number, frame: None)
        sys.exit(subprocess.run(command).returncode)
    else:
        # Python ignores this signal, and the scripts of a run would inherit that.
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        os.execv(command[0], command)
