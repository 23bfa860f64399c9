"""Runs in the guest. Makes its clients once, and asks both models each time that /ask is opened."""

from pathlib import Path

from anthropic import Anthropic
from openai import OpenAI

anthropic = Anthropic(base_url="https://api.example.com", timeout=300)
openai = OpenAI(base_url="https://api.example.com/v1", timeout=300)
question = {"model": "mock", "max_tokens": 64, "messages": [{"role": "user", "content": "?"}]}

for _ in range(3):
    Path("/ask").read_text()
    try:
        with anthropic.messages.stream(**question) as stream:
            answers = "".join(stream.text_stream)
        chunks = openai.chat.completions.create(stream=True, **question)
        answers += "".join(chunk.choices[0].delta.content for chunk in chunks)
    except Exception as error:
        answers = repr(error.__cause__ or error)
    Path("/answers").write_text(answers)
