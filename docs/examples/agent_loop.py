"""A small rollout loop with the recorder: an agent has three tries at a sum, and a tool gives it hints.

python docs/examples/agent_loop.py http://HOST:PORT runs/example
rollscope run runs/example
"""

import argparse
import asyncio
import json
import re

import aiohttp

from rollscope.record import Call, Recorder

SUMS = [(2, 3), (47, 38)]
TRIES = 3


async def roll_out(session, options, recorder: Recorder, iteration: int, terms: tuple[int, int]) -> None:
    question = f"What is {terms[0]} + {terms[1]}?"
    messages = [{"role": "system", "content": "Answer with a number."}, {"role": "user", "content": question}]

    with recorder.trajectory(iteration=iteration, prompt=question) as trajectory:
        for _ in range(TRIES):
            with trajectory.llm(options.url) as call:
                reply = await chat(session, options, messages, call)
            with trajectory.tool("check_answer"):
                hint = check_answer(reply, sum(terms))
            if hint is None:
                break
            messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": hint}]
        trajectory.reward = float(hint is None)
        trajectory.terminal_reason = "MAX_STEPS" if hint else "ENV_DONE"


async def chat(session, options, messages: list[dict[str, str]], call: Call) -> str:
    request = {
        "model": options.model,
        "messages": messages,
        "max_tokens": options.max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    headers = {"X-Request-Id": call.request_id}  # joins this step to vLLM's own record of it
    reply = ""
    async with session.post(f"{options.url}/v1/chat/completions", json=request, headers=headers) as stream:
        async for line in stream.content:
            if not line.startswith(b"data: {"):
                continue
            event = json.loads(line.removeprefix(b"data: "))
            delta = event["choices"][0]["delta"] if event["choices"] else {}
            # Reasoning and tool calls are tokens too, and `usage` counts them. Only the role is not.
            if any(value for name, value in delta.items() if name != "role"):
                call.token()
            reply += delta.get("content") or ""
            if usage := event.get("usage"):
                call.prompt_len, call.output_len = usage["prompt_tokens"], usage["completion_tokens"]
                call.cached_len = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    return reply


def check_answer(reply: str, total: int) -> str | None:
    numbers = [int(digits) for digits in re.findall(r"\d+", reply)]
    if not numbers:
        return "Give a number."
    if numbers[-1] == total:
        return None
    return "Higher." if numbers[-1] < total else "Lower."


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("url", help="an OpenAI-compatible server, such as http://HOST:PORT")
    parser.add_argument("run_dir")
    parser.add_argument("--model", default="default", help="vLLM needs its served name")
    parser.add_argument("--iterations", type=int, default=2)
    parser.add_argument("--samples", type=int, default=4, help="trajectories for each question")
    parser.add_argument("--max-tokens", type=int, default=16)
    options = parser.parse_args()

    recorder = Recorder(options.run_dir)
    connector = aiohttp.TCPConnector(force_close=True)  # llama.cpp hangs up after each stream
    async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as session:
        for iteration in range(1, options.iterations + 1):
            batch = SUMS * options.samples
            await asyncio.gather(*(roll_out(session, options, recorder, iteration, terms) for terms in batch))


if __name__ == "__main__":
    asyncio.run(main())
