// Runs in the guest. Writes the model's streamed answer to a file in the working folder.
import { readFileSync, writeFileSync } from "node:fs";
import Anthropic from "@anthropic-ai/sdk";

const client = new Anthropic({ baseURL: "https://api.example.com", apiKey: process.env.MODEL_API_KEY });
const messages = [{ role: "user", content: readFileSync("answer.txt", "utf8") }];
const stream = client.messages.stream({ model: "mock", max_tokens: 64, messages });
writeFileSync("answer.txt", await stream.finalText());
