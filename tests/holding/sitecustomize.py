"""Makes the files named in HELD_FILES fail to be replaced, moved or removed, as on Windows.

POSIX lets nobody hold a file like that, and permissions do not stop root. Python loads this
module by itself in each process that has its folder in PYTHONPATH.
"""

import errno
import os
import sys


def refuse_held_files(event, arguments):
    if event in ("os.rename", "os.remove", "shutil.rmtree") and os.environ.get("HELD_FILES"):
        for path in arguments[: 2 if event == "os.rename" else 1]:
            path = os.path.realpath(os.fsdecode(path))
            for held in os.environ["HELD_FILES"].split(os.pathsep):
                if f"{held}/".startswith(f"{path}/"):
                    raise OSError(errno.EBUSY, os.strerror(errno.EBUSY), path)


sys.addaudithook(refuse_held_files)
