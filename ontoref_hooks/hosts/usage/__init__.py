"""What each host's transcript says of the model's responses. A reader takes counts and names, and none of the text."""

from .claude import stand_in_line, status_line
from .model import Reader

__all__ = ["Reader", "stand_in_line", "status_line"]
