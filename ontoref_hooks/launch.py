"""What `install` has a host run, as `python -ESP launch.py handle`.

It does what the `ontoref-hook` script does, less two costs: that script's import of `re`, and `site`, which runs
every .pth file in the environment. `site` is run only if an event turns out to need a third-party package.
"""

import sys


class SiteOnDemand:
    """The last finder, so it is asked only for what the standard library and this package lack."""

    @classmethod
    def find_spec(cls, name: str, path: object, target: object = None) -> object:
        if path is not None or name in sys.stdlib_module_names:
            return None
        import importlib.util
        import site

        sys.meta_path.remove(cls)  # type: ignore[arg-type]
        site.main()
        return importlib.util.find_spec(name)


if __name__ == "__main__":
    sys.meta_path.append(SiteOnDemand)  # type: ignore[arg-type]
    sys.path.append(__file__.rsplit("/", 2)[0])
    from .entry import main

    main()
