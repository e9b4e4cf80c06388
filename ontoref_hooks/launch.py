"""The script that `install` has a host run, as `python -ESP launch.py handle`.

It does what the `ontoref-hook` command does, but starts sooner, because Python need not import `site`.
"""

import sys

if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 2)[0])
    from ontoref_hooks.entry import main

    main()
