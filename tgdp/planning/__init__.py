"""Plans: who adds how much noise, and who sends shares to whom."""

from tgdp.planning.planner import DEFAULT_TIME_LIMIT, PROTOCOLS, Planner, plan
from tgdp.planning.result import Group, Plan

__all__ = ["DEFAULT_TIME_LIMIT", "PROTOCOLS", "Group", "Plan", "Planner", "plan"]
