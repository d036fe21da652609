"""The time that each integration adds to a request with 200 messages. The target is under 1 ms.

    python benchmarks/integrations.py

A conversation grows by a call and a 1 KB result for each request, and the requests around its 200th message are timed.
The figure is the CPU time, over all threads, of the integration's hooks around a model that answers at once: the median
of a conversation's requests, in the quickest of eight conversations, since other load only ever adds to it. It leaves
out what the framework spends on having a hook at all. In the "stubs" case every tenth result is 60 KB.
"""

import asyncio
import copy
import json
import tempfile
import time
from statistics import median
from types import SimpleNamespace

from resultstore.tokens.estimator import forget_costs

TURNS, TIMED, CONVERSATIONS = 105, 10, 8
TOOLS = [f"tool_{n}" for n in range(10)]
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}}
SYSTEM = "Work carefully, and say what you have done. " * 40


def turns(stubs):
    for n in range(TURNS):
        lines = 1500 if stubs and n % 10 == 1 else 25
        result = "\n".join(f"step {n}, line {line}: nothing unusual found" for line in range(lines))
        yield f"call_{n}", {"path": f"src/module_{n}.py", "limit": n}, result


def langchain(root, id, sync=False):
    """Like the others, it returns a function that adds a turn, and a coroutine function that makes a request."""
    from langchain.agents.middleware import ModelRequest, ModelResponse
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain_core.tools import StructuredTool

    from resultstore.integrations.langchain import ResultStoreMiddleware

    store, history, response = ResultStoreMiddleware(root=root), [HumanMessage("Go.")], ModelResponse([AIMessage("")])
    request = ModelRequest(
        model=GenericFakeChatModel(messages=iter(())),
        messages=history,
        system_message=SystemMessage(SYSTEM),
        tools=[StructuredTool(name=name, description=name, args_schema=SCHEMA) for name in TOOLS] + store.tools,
        runtime=SimpleNamespace(execution_info=SimpleNamespace(thread_id=id)),
    )

    def add(call, arguments, result):
        history.append(AIMessage("Next.", tool_calls=[{"id": call, "name": TOOLS[0], "args": arguments}]))
        history.append(ToolMessage(result, tool_call_id=call))

    async def answer(_):
        return response

    async def send():
        return (
            store.wrap_model_call(request, lambda _: response)
            if sync
            else await store.awrap_model_call(request, answer)
        )

    return add, send


def openai_agents(root, id):
    from agents import Agent, FunctionTool, Model, ModelResponse, Usage

    from resultstore.integrations.openai_agents import ResultStoreRunner

    class Instant(Model):
        stream_response = None

        async def get_response(self, **_):
            return response

    store, history = ResultStoreRunner(root=root), [{"role": "user", "content": "Go."}]
    response = ModelResponse([], Usage(), None)
    tools = [FunctionTool(name, name, dict(SCHEMA), None, strict_json_schema=False) for name in TOOLS]
    agent = store.equip(Agent("timed", model=Instant(), tools=tools))

    def add(call, arguments, result):
        history.append({"type": "function_call", "call_id": call, "name": TOOLS[0], "arguments": json.dumps(arguments)})
        history.append({"type": "function_call_output", "call_id": call, "output": result})

    async def send():
        with store.session(id).running():
            await agent.model.get_response(
                system_instructions=SYSTEM,
                input=history,
                model_settings=agent.model_settings,
                tools=agent.tools,
                handoffs=[],
            )

    return add, send


def pydantic_ai(root, id):
    from pydantic_ai import ToolDefinition
    from pydantic_ai import messages as m
    from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
    from pydantic_ai.models.test import TestModel

    from resultstore.integrations.pydantic_ai import ResultStoreCapability

    store, history = ResultStoreCapability(root=root), [m.ModelRequest([m.UserPromptPart("Go.")])]
    tools = [ToolDefinition(name=name, description=name, parameters_json_schema=SCHEMA) for name in TOOLS]
    parameters = ModelRequestParameters(function_tools=tools, instruction_parts=[m.InstructionPart(SYSTEM)])
    context, model, response = SimpleNamespace(conversation_id=id, run_id=id), TestModel(), m.ModelResponse([])

    def add(call, arguments, result):
        history.append(m.ModelResponse([m.TextPart("Next."), m.ToolCallPart(TOOLS[0], arguments, call)]))
        history.append(m.ModelRequest([m.ToolReturnPart(TOOLS[0], result, call)]))

    async def send():
        request = ModelRequestContext(
            model=model, messages=history, model_settings=None, model_request_parameters=parameters
        )
        await store.prepare_model_request(context, request)
        await store.after_model_request(context, request_context=request, response=response)

    return add, send


def strands(root, id):
    from strands.middleware.stages import InvokeModelContext

    from resultstore.integrations.strands import ResultStorePlugin

    store, history = ResultStorePlugin(root=root), [{"role": "user", "content": [{"text": "Go."}]}]
    tools = [{"name": name, "description": name, "inputSchema": {"json": SCHEMA}} for name in TOOLS]
    model = SimpleNamespace(get_config=dict, context_window_limit=None, stateful=False)
    context = InvokeModelContext(id, [], SYSTEM, tools, None, {}, model)

    def add(call, arguments, result):
        use = {"toolUseId": call, "name": TOOLS[0], "input": arguments}
        answer = {"toolUseId": call, "status": "success", "content": [{"text": result}]}
        history.append({"role": "assistant", "content": [{"text": "Next."}, {"toolUse": use}]})
        history.append({"role": "user", "content": [{"toolResult": answer}]})
        context.messages = copy.deepcopy(history)  # as Strands does for every request

    async def answer(_):
        yield {"stop": ("end_turn", {"content": []}, {}, {})}

    async def send():
        async for _ in store._call_model(context, answer):
            pass

    return add, send


def adk(root, id):
    from google.adk.models import LlmRequest, LlmResponse
    from google.genai import types

    from resultstore.integrations.adk import ResultStorePlugin

    class Context(str):
        invocation_id = agent_name = branch = live_request_queue = None

        def get_invocation_context(self):
            return self

    store, history, response = ResultStorePlugin(root=root), [types.UserContent("Go.")], LlmResponse()
    context, request = Context(id), LlmRequest(model="timed")
    tools = [types.FunctionDeclaration(name=name, description=name, parameters_json_schema=SCHEMA) for name in TOOLS]

    def add(call, arguments, result):
        history.append(types.ModelContent(["Next.", types.Part.from_function_call(name=TOOLS[0], args=arguments)]))
        history.append(types.UserContent(types.Part.from_function_response(name=TOOLS[0], response={"result": result})))
        request.contents = copy.deepcopy(history)  # ADK builds them anew for every request
        declared = types.Tool(function_declarations=list(tools))
        request.config = types.GenerateContentConfig(system_instruction=SYSTEM, tools=[declared])
        request.tools_dict = {}
        kept[:] = request.contents  # freeing them is ADK's cost

    async def send():
        await store.before_model_callback(callback_context=context, llm_request=request)
        await store.after_model_callback(callback_context=context, llm_response=response)

    kept = []
    return add, send


# Frameworks other than LangChain run their sync entry points through the same async hooks.
CASES = {
    "langchain sync": lambda root, id: langchain(root, id, sync=True),
    "langchain async": langchain,
    "openai-agents": openai_agents,
    "pydantic-ai": pydantic_ai,
    "strands": strands,
    "adk": adk,
}


async def milliseconds(case, stubs):
    medians = []
    with tempfile.TemporaryDirectory() as root:
        for id in range(CONVERSATIONS):
            forget_costs()  # each conversation has the same texts
            add, send = case(root, str(id))
            times = []
            for turn in turns(stubs):
                add(*turn)
                start = time.process_time()
                await send()
                times.append(time.process_time() - start)
            medians.append(median(times[-TIMED:]))
    return 1000 * min(medians)


def measure():
    """Integration -> {"plain": ms, "stubs": ms}."""
    return {
        name: {kind: asyncio.run(milliseconds(case, kind == "stubs")) for kind in ("plain", "stubs")}
        for name, case in CASES.items()
    }


if __name__ == "__main__":
    for name, figures in measure().items():
        print(f"{name:16} {figures['plain']:.2f} ms, with stubs {figures['stubs']:.2f} ms")
