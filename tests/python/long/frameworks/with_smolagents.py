"""An agent of smolagents runs its code in E2B's interpreter."""

import sys

from smolagents import ChatMessage, CodeAgent, Model

CODE = "import os\nfinal_answer(f'{6 * 7} {os.listdir(\"/sys/class/net\")}')"


class Scripted(Model):
    def generate(self, *_, **__):
        return ChatMessage(role="assistant", content=f"<code>\n{CODE}\n</code>")


options = {"executor_type": "e2b", "executor_kwargs": {"template": sys.argv[1], "timeout": 900}}
with CodeAgent([], Scripted(), max_steps=1, verbosity_level=0, **options) as agent:
    print(agent.run("Go."))
