"""Source code parsed with tree-sitter: functions, imports, exports, and how a change affects them."""
