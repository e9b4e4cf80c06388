"""What each host's transcript says of the model's responses. A reader takes counts and names, and none of the text."""

from .claude import status_line
from .model import Reader

__all__ = ["Reader", "status_line"]
