import sys

from ata.cli import main

sys.exit(main())
