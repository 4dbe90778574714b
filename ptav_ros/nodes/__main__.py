import sys

from ptav_ros.nodes.process import main

sys.exit(main(sys.argv.pop(1)))
