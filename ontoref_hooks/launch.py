"""What `install` has a host run, as `python -ESP launch.py handle`: the console script, less the cost of `site`."""

import sys

if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 2)[0])
    from ontoref_hooks.entry import main

    main()
