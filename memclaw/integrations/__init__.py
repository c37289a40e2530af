"""Adapters for agent frameworks. Each is a module that needs the extra of its name."""

from memclaw.integrations.users import UserStores

__all__ = ["UserStores"]
