"""Checks the chain from the store to each agent, and says how to mend what is broken."""
