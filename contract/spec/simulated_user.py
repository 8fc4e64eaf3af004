"""The `user` section of a scenario."""

from pydantic import Field

from ..base import Seconds, Spec, Text


class SimulatedUser(Spec):
    """A model that responds to the agent as the user until the user's goal is met."""

    model: Text = Field(description="`provider/model`.")
    instructions: Text = Field(description="The user's persona and goal. Hidden from the agent.")
    max_turns: int = Field(
        default=10, ge=1, description="The maximum number of simulated messages. The trial is then graded."
    )
    timeout_secs: Seconds = Field(default=120, description="The timeout for generating one message.")
