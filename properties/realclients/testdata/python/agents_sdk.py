"""A shop assistant on the OpenAI Agents SDK, which uses the Responses API."""

import argparse
import asyncio
from datetime import datetime
from pathlib import Path

from agents import Agent, Runner, function_tool


@function_tool
def stock(item: str) -> str:
    """Says how many of an item are in stock."""
    return f"{len(item)} {item} in stock"


async def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--stream", action="store_true")
    parser.add_argument("--stored", action="store_true", help="send previous_response_id in place of the history")
    parser.add_argument("goal")
    args = parser.parse_args()

    agent = Agent(
        name="shop",
        instructions=f"You run a shop from {Path.cwd()}. It is {datetime.now().astimezone().isoformat()}.",
        model="gpt-5.4",
        tools=[stock],
    )
    if args.stream:
        streamed = Runner.run_streamed(agent, args.goal, auto_previous_response_id=args.stored)
        async for _ in streamed.stream_events():
            pass
        print(streamed.final_output)
    else:
        result = await Runner.run(agent, args.goal, auto_previous_response_id=args.stored)
        print(result.final_output)


asyncio.run(main())
