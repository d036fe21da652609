"""An agent loop on the openai package, with a session for each conversation. It runs with no key and no network."""

import json
import re
import tempfile

import httpx2
from openai import OpenAI

from resultstore import Session

TOOLS = [{"type": "function", "function": {"name": "fetch_orders", "description": "All of this user's orders."}}]


def fetch_orders(user: str) -> str:
    orders = [f"{user}-{n:05}: delivered" for n in range(9000)]
    orders[4711] = f"{user}-04711: lost in transit"
    return "\n".join(orders)


def chat(client: OpenAI, root: str, user: str, question: str) -> str:
    session = Session(f"{user}/conversation-1", root=root)  # the client is shared; a session never is
    create = session.wrap_model(client.chat.completions.create)
    messages = [{"role": "user", "content": question}]
    while True:
        reply = create(model="gpt-5", messages=messages, tools=TOOLS).choices[0].message
        messages.append(reply)
        if not reply.tool_calls:
            return f"{reply.content} ({session.context_tokens:,} tokens in context)"
        for call in reply.tool_calls:
            result = session.answer(call) or {"role": "tool", "tool_call_id": call.id, "content": fetch_orders(user)}
            messages.append(result)


def scripted_model(request: httpx2.Request) -> httpx2.Response:
    """It fetches the orders, gets a stub, searches the stored result and answers."""
    last = json.loads(request.content)["messages"][-1]
    text = last["content"]
    if last["role"] == "user":
        message = tool_call("fetch_orders")
    elif text.startswith("<persisted-output>"):
        handle = re.search(r"\br_[a-z0-9]+", text)[0]
        message = tool_call("read_result", handle=handle, pattern="lost")
    else:
        order = re.search(r"\w+-\d+: lost in transit", text)[0]
        message = {"role": "assistant", "content": order}
    return httpx2.Response(200, json={"choices": [{"message": message}]})


def tool_call(name: str, **arguments: str) -> dict:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": name, "type": "function", "function": function}]}


if __name__ == "__main__":
    client = OpenAI(api_key="none", http_client=httpx2.Client(transport=httpx2.MockTransport(scripted_model)))
    with tempfile.TemporaryDirectory() as root:  # for real use: OpenAI(), and a root that lasts
        for user in ("ann", "bob"):
            print(chat(client, root, user, "Which of my orders did not arrive?"))
