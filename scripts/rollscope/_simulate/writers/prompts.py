"""`prompts.jsonl`: the data set, whose hashes are in app_stats."""

from rollscope._simulate.scenario import prompt_text
from rollscope._simulate.truth import Iteration
from rollscope._simulate.writers import SourceWriter


class PromptWriter(SourceWriter):
    def add(self, iteration: Iteration) -> None:
        if iteration.position == 0:
            rows = ({"prompt": prompt_text(row)} for row in range(self.scenario.dataset_size))
            self.append_json_lines(self.run_dir / "prompts.jsonl", rows)
