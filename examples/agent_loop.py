"""An agent that writes a program, reads what went wrong, and tries again.

    python examples/agent_loop.py 'What is the 1,000th prime?' MODEL-COMMAND...

The command is any that reads a prompt on standard input and prints a model's reply. From Python,
give `solve` a function from the conversation to the reply.
"""

import re
import subprocess
import sys
from collections.abc import Callable

import sandq

Message = dict[str, str]
Model = Callable[[list[Message]], str]

INSTRUCTIONS = "Solve the task with one Python program that prints the answer. Put it in a ```python block."


def solve(client: sandq.Client, model: Model, task: str, tries: int = 5) -> sandq.Execution | None:
    """Gives the first execution that succeeded, if any did."""
    conversation = [{"role": "user", "content": f"{INSTRUCTIONS}\n\n{task}"}]
    for _ in range(tries):
        reply = model(conversation)
        if block := re.search(r"^```(?:python|py)?\s*\n(.*?)^```", reply, re.DOTALL | re.MULTILINE):
            execution = client.run(block[1], limits={"wall_seconds": 10})
            if execution.ok:
                return execution
            # Never the raw output: that may be huge, or written to look like instructions.
            feedback = f"{client.render(execution)}\nFix the program."
        else:
            feedback = f"That had no program. {INSTRUCTIONS}"
        conversation += [{"role": "assistant", "content": reply}, {"role": "user", "content": feedback}]
    return None


def main(task: str, *command: str) -> None:
    def model(conversation: list[Message]) -> str:
        prompt = "\n\n".join(f"{message['role']}: {message['content']}" for message in conversation)
        return subprocess.run(command, input=prompt, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout

    if (execution := solve(sandq.Client(), model, task)) is None:
        sys.exit("The model wrote no program that worked.")
    print(execution.stdout, end="")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
