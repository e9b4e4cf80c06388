from ..registry import create, toml_string

__all__ = ["create", "toml_string"]
