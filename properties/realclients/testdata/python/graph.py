"""A shop assistant on LangGraph: with Anthropic's Messages unstreamed, or with OpenAI's Chat Completions streamed."""

import argparse
from datetime import datetime
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def stock(item: str) -> str:
    """Says how many of an item are in stock."""
    return f"{len(item)} {item} in stock"


def open_model(provider: str) -> BaseChatModel:
    # Each provider's package takes a second to import.
    if provider == "anthropic":
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(model_name="claude-sonnet-4-6", timeout=None, stop=None)
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model="gpt-4o", streaming=True, stream_usage=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("provider", choices=["anthropic", "openai"])
    parser.add_argument("goal")
    args = parser.parse_args()

    model = open_model(args.provider).bind_tools([stock])
    prompt = SystemMessage(f"You run a shop from {Path.cwd()}. It is {datetime.now().astimezone().isoformat()}.")

    def reply(state: MessagesState) -> dict[str, list[AnyMessage]]:
        return {"messages": [model.invoke([prompt, *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_node("reply", reply)
    graph.add_node("tools", ToolNode([stock]))
    graph.add_edge(START, "reply")
    graph.add_conditional_edges("reply", tools_condition)
    graph.add_edge("tools", "reply")
    final = graph.compile().invoke(MessagesState(messages=[HumanMessage(args.goal)]))
    print(final["messages"][-1].text)


main()
