import sys

from ptav_ros.ros.process import main

sys.exit(main(sys.argv.pop(1)))
