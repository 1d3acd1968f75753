"""Commands that lay out plots, crowns and zones."""

COMMANDS = ()
