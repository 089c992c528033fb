import sys

from surefoot_cli.main import main

sys.exit(main())
