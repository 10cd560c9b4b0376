import sys

from rollscope._cli.main import main

sys.exit(main())
