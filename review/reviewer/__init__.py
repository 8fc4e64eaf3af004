"""The reviewer and planner models, their tools, and the loop that runs them."""
