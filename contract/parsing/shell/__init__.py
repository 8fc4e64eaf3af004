"""Static analysis of shell scripts, based on tree-sitter-bash."""

from .models import Command, Script, Word
from .parser import iter_simple_commands, parse_script
from .quoting import parse_single_word
from .wrappers import SHELLS

__all__ = ["SHELLS", "Command", "Script", "Word", "iter_simple_commands", "parse_script", "parse_single_word"]
