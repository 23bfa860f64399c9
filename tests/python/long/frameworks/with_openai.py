"""An agent of the OpenAI Agents SDK runs one command in its E2B sandbox."""

import asyncio

from agents import RunConfig, Runner
from agents.extensions.sandbox import E2BSandboxClient, E2BSandboxClientOptions
from agents.sandbox import SandboxAgent, SandboxRunConfig
from agents.sandbox.capabilities import Shell
from agents.testing import ScriptedModel, assistant_message, function_call

call = function_call("exec_command", {"cmd": "echo $((6 * 7)) $(ls /sys/class/net)"}, call_id="1")
model = ScriptedModel([[call], [assistant_message("done")]])
agent = SandboxAgent(name="agent", model=model, capabilities=[Shell()])
sandbox = SandboxRunConfig(client=E2BSandboxClient(), options=E2BSandboxClientOptions("e2b"))
config = RunConfig(sandbox=sandbox, tracing_disabled=True)
result = asyncio.run(Runner.run(agent, "Go.", run_config=config))
print(*(item.output for item in result.new_items if item.type == "tool_call_output_item"))
