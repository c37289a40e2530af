"""Consolidation: episodes, facts, upkeep, briefings, skills and cited answers."""
