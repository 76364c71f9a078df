"""What an agent's own code imports. docs/own-agent.md describes these names; the rest is internal."""

from selfmend.agents.calls import Call, Policy, ToolError
from selfmend.agents.policies import POLICIES
from selfmend.agents.turns import inject_turn
from selfmend.agents.wrapper import tool

__all__ = ["POLICIES", "Call", "Policy", "ToolError", "inject_turn", "tool"]
