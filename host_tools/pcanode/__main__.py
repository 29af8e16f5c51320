import sys

from pcanode.cli import main

sys.exit(main())
