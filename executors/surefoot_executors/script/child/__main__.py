"""Run by its path, as a script's launcher, which forks for each worker.

A worker forks in two: the runner calls the script, and the keeper watches over it.
"""

import os
import sys
from types import ModuleType


def main(client_package: str, requests: int, imports: list[str]) -> None:
    executors = __file__.rsplit(os.sep, 3)[0]
    packages = {
        "surefoot": client_package,
        "surefoot_executors": executors,
        "surefoot_executors.kit": f"{executors}/kit",
        "surefoot_executors.script": f"{executors}/script",
    }
    for name, path in packages.items():  # Empty packages, since the real ones import gRPC.
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [path]

    from surefoot_executors.script.child import forking, keeper, runner

    # A script that imports Surefoot must get the real thing.
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]

    for name in imports:
        __import__(name)

    folder, channel, lifeline = forking.fork_on_request(requests)
    keeper.fork_runner(folder, channel, lifeline)
    runner.serve(channel)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
