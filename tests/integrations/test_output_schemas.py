"""The schema of a structured answer takes room in the window, as a tool's does."""

import pydantic
import pydantic_ai
import pytest
from langchain.agents import create_agent

from resultstore import ContextOverflow
from tests.integrations.drivers import Adk, Agents, LangChain, Pydantic, log, steps


class Audit(pydantic.BaseModel):
    verdict: str = pydantic.Field(description=log("rule", lines=500))


def in_adk(driver):
    driver.agent.tools = []  # beside tools, ADK makes a tool of it
    driver.agent.output_schema = Audit


def in_langchain(driver):
    driver.agents[0] = create_agent(driver.model, middleware=[driver.store], response_format=Audit)


def in_openai_agents(driver):
    driver.agent.output_type = Audit


def in_pydantic_ai(driver):
    output = pydantic_ai.NativeOutput(Audit)
    driver.agent = pydantic_ai.Agent(driver.agent.model, output_type=output, capabilities=[driver.store])


@pytest.mark.parametrize(
    ("framework", "ask_for_an_audit"),
    [(Adk, in_adk), (LangChain, in_langchain), (Agents, in_openai_agents), (Pydantic, in_pydantic_ai)],
)
def test_it_is_counted(framework, ask_for_an_audit):
    driver = framework("async").start(steps("done"), window=3000)
    ask_for_an_audit(driver)
    with pytest.raises(RuntimeError if framework is Adk else ContextOverflow, match="the schema of the answer"):
        driver.run("Check it.")
