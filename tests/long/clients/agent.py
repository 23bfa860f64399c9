"""Runs in the guest. Writes the model's streamed answer to a file in the working folder."""

import os
from pathlib import Path

from anthropic import Anthropic

client = Anthropic(base_url="https://api.example.com", api_key=os.environ["MODEL_API_KEY"])
messages = [{"role": "user", "content": Path("answer.txt").read_text()}]
with client.messages.stream(model="mock", max_tokens=64, messages=messages) as stream:
    Path("answer.txt").write_text("".join(stream.text_stream))
