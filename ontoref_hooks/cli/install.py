from ..commands.install import host_names, install_for

__all__ = ["host_names", "install_for"]
