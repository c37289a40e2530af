import subprocess
import sys


def run_host(*command):
    """What the host prints goes to stderr, which a failing test shows."""
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, timeout=180, check=True)
