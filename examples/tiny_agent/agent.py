"""Run a whole agent, with one tool. It takes the model's name, and the prompt on standard input."""

import json
import os
import subprocess
import sys
import urllib.request

url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
schema = {"type": "object", "properties": {"cmd": {"type": "string"}}}
tools = [{"type": "function", "function": {"name": "run", "parameters": schema}}]
chat = [{"role": "user", "content": sys.stdin.read()}]
while chat[-1]["role"] != "assistant":
    body = json.dumps({"model": sys.argv[1], "messages": chat, "tools": tools}).encode()
    chat.append(json.load(urllib.request.urlopen(url, body))["choices"][0]["message"])
    for call in chat[-1].get("tool_calls") or []:
        code, output = subprocess.getstatusoutput(json.loads(call["function"]["arguments"])["cmd"])
        result = f"FAILED ({code}): {output}" if code else output
        chat.append({"role": "tool", "tool_call_id": call["id"], "content": result})
