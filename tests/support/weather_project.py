"""A project with a mock server, two owners, and scripted agents that read the tools' descriptions."""

from trace_evals.runner.agents import FunctionAgent
from trace_evals.tools import api

VAGUE_DESCRIPTION = "Returns the weather forecast."
CLEAR_DESCRIPTION = "Returns the weather forecast. The unit is celsius or fahrenheit."
CITIES = ("Lyon", "Oslo", "Turin")


def write_weather_suite(project, description=VAGUE_DESCRIPTION):
    """Write the suite into `project`. The tool `forecast` has `description`, and works only with the clear one."""
    city = {"type": "string", "description": "The name of a city."}
    unit = {"type": "string", "enum": ["celsius", "fahrenheit"]}
    mock = {
        "forecast": {
            "description": description,
            "inputSchema": {"properties": {"city": city, "unit": unit}, "required": ["city", "unit"]},
            "cases": [{"input": {"unit": "celsius"}, "result": {"city": "{{input.city}}", "temperature": 21}}],
            "error": "unit must be celsius or fahrenheit",
        },
        "geocode": {
            "description": "Returns the latitude of a city.",
            "inputSchema": {"properties": {"city": city}},
            "result": {"latitude": 45},
        },
        "tides": {"description": "Returns the tide table of a port.", "result": "none"},
    }
    profile = {
        "name": "weather",
        "subjectKind": "mcp-tool",
        "mcp": {"name": "weather", "mock": mock},
        "variants": {"clearer": {"tools": {"forecast": {"description": CLEAR_DESCRIPTION}}}},
    }
    project.write_file("profiles/weather.yaml", profile)
    for owner, tool, noun, value in [("climate", "forecast", "temperature", 21), ("maps", "geocode", "latitude", 45)]:
        scenarios = [
            {
                "id": f"{tool}-{name.lower()}",
                "prompt": f"Give the {noun} in {name}",
                "checks": [{"type": "subject.used"}, {"type": "answer.contains", "value": str(value)}],
            }
            for name in CITIES
        ]
        project.write_file(f"scenarios/weather/{owner}/{tool}.yaml", {"subject": tool, "scenarios": scenarios})


def answer_prompt(prompt, session):
    """Call the tool that `prompt` asks for. The unit is valid only if the tool's description names it."""
    city = prompt.split()[-1]
    if "latitude" in prompt:
        return session.call_tool("geocode", {"city": city}).text
    description = next(tool.description for tool in session.tools if tool.name == "forecast")
    result = session.call_tool("forecast", {"city": city, "unit": "celsius" if "celsius" in description else "C"})
    return "I could not get the forecast." if result.is_error else result.text


def run_weather_suite(project, agent_names=("alpha", "beta"), run_agent=answer_prompt, **options):
    """Run the suite in `project` with `run_agent` under each of `agent_names`, and return the run's id."""
    agents = [FunctionAgent(run_agent, name=name, reports_calls=True) for name in agent_names]
    result = api.run("weather", root=project.root, **{"agents": agents, "sandbox": "none", "repeats": 2} | options)
    return result.summary.run.id
