"""The score tree and the rules that build it. No I/O."""
