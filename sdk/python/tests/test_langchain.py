"""The tool in LangChain's own agent loop, with a scripted model."""

import asyncio
from typing import Any

import pytest
import sandq
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from rig import Dev
from sandq.langchain import SandqTool


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools: Any, **_: Any) -> "ScriptedModel":
        return self


def converse(tool: SandqTool, *calls: dict[str, str], thread: str = "1", blocking: bool = True) -> list[ToolMessage]:
    """Has an agent make these calls in turn, and gives what its model was told."""
    turns = [AIMessage("", tool_calls=[{"name": tool.name, "args": c, "id": str(n)}]) for n, c in enumerate(calls)]
    agent: Any = create_agent(ScriptedModel(messages=iter([*turns, "done"])), [tool], checkpointer=InMemorySaver())
    task, config = {"messages": [("user", "go")]}, RunnableConfig(configurable={"thread_id": thread})
    messages = (agent.invoke(task, config) if blocking else asyncio.run(agent.ainvoke(task, config)))["messages"]
    assert messages[-1].content == "done"
    return [message for message in messages if isinstance(message, ToolMessage)]


@pytest.mark.parametrize("blocking", [True, False])
def test_the_model_is_told_of_each_mistake_and_then_the_answer(client: sandq.Client, blocking: bool) -> None:
    crash, refused, answer = converse(
        SandqTool(max_bytes=2000, env={"N": "6"}),
        {"code": "print('x' * 9000); print(n * 7)"},
        {"code": "DISPLAY 42", "language": "cobol"},
        {"code": "echo $((N * 7))", "language": "bash"},
        blocking=blocking,
    )
    assert "NameError" in crash.text and len(crash.text) <= 2000
    assert "cobol" in refused.text and "python" in refused.text
    execution = sandq.Execution(answer.artifact)
    assert execution.stdout == "42\n"
    assert answer.text == client.render(execution, 2000)


def test_each_thread_has_its_own_session_and_hears_when_that_is_gone(client: sandq.Client) -> None:
    tool = SandqTool(client, session={"limits": {"memory_mb": 128, "disk_mb": 16}})
    converse(tool, {"code": "x = 6 * 7"}, thread="a")
    [other] = converse(tool, {"code": "x"}, thread="b")
    kept, died, anew = converse(
        tool, {"code": "x"}, {"code": "import os; os._exit(1)"}, {"code": "x"}, thread="a", blocking=False
    )
    assert sandq.Execution(kept.artifact).value == "42"
    assert "NameError" in other.text and "NameError" in anew.text and "new, empty session" in died.text
    sessions = [client.session(message.artifact["session_id"]) for message in (other, anew)]
    tool.close("b")
    assert [session.status().state for session in sessions] == ["ENDED", "OPEN"]
    asyncio.run(tool.aclose())
    assert sessions[1].status().state == "ENDED"


def test_the_developers_mistakes_are_raised_and_not_told_to_the_model(dev: Dev) -> None:
    with pytest.raises(sandq.Unauthenticated):
        converse(SandqTool(sandq.Client(dev.url, "wrong")), {"code": "1"})
    with pytest.raises(sandq.InvalidArgument, match="memory_mb"):
        converse(SandqTool(limits={"memory_mb": -1}), {"code": "1"})


def test_the_model_can_choose_only_code_and_language(client: sandq.Client) -> None:
    parameters = convert_to_openai_tool(SandqTool())["function"]["parameters"]
    assert (list(parameters["properties"]), parameters["required"]) == (["code", "language"], ["code"])
    [told] = converse(SandqTool(limits={"wall_seconds": 9}), {"code": "1", "limits": "none"})
    assert told.artifact["limits"]["wall_seconds"] == 9
