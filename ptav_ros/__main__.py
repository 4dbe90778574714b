import sys

from ptav_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
