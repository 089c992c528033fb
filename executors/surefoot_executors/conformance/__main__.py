import sys

from surefoot_executors.conformance import main

sys.exit(main(sys.argv[1:]))
