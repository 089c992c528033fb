"""`python -m surefoot_executors KIND...` serves built-in kinds."""

import sys

from surefoot_executors import builtin
from surefoot_executors.kit import options, process


def main(argv: list[str]) -> int:
    parser = options.parser(prog="surefoot executor")
    parser.add_argument("kinds", nargs="+", metavar="KIND", help=", ".join(builtin.NAMES))
    options.add_script_memory(parser)
    try:
        arguments = parser.parse_intermixed_args(argv)
        settings = options.settings(arguments)
        kinds = [builtin.load(name) for name in dict.fromkeys(arguments.kinds)]
        process.run(kinds, settings, supervised=arguments.supervised)
    except ValueError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
