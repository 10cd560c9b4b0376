"""These need the extra `embed` and google-t5/t5-small. Run them with .ci/test-embed."""

import json
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
import torch
import transformers

from rollscope import RollscopeError
from rollscope.text_table import TextTable, lookup
from support.pipeline import attempt
from support.prompt_files import mtimes, write_prompts

torch.set_num_threads(1)  # for the reference outputs: more would spin against other tests

T5 = "google-t5/t5-small"
TEXTS = [
    "",
    "a cat",
    "Find the sum of all primes below 104.",
    "求 144 的所有正因数之和。",
    "a <pad> b",
    "word " * 600 + "end",
]


def encode(run_dir, *arguments, **settings):
    result = attempt(run_dir, "text_table", *arguments, **{"prompts": "*.jsonl"} | settings)
    assert result.status == 0, result.printed
    return result


def assert_equals_encoder(table, texts, model, tokenizer, length):
    assert list(table) == sorted(texts)
    for text in texts:
        ids = tokenizer(text, truncation=True, max_length=length, return_tensors="pt").input_ids
        with torch.no_grad():
            (alone,) = model(ids).last_hidden_state
        stored = table[text]
        assert (stored.dtype, stored.shape) == (torch.bfloat16, (length, model.config.d_model))
        assert table.token_count(text) == len(alone)
        # Rounding to bfloat16 moves a value by at most 2**-8 of itself.
        torch.testing.assert_close(stored[: len(alone)].float(), alone, rtol=2**-8, atol=1e-5)
        assert not stored[len(alone) :].view(torch.int16).any()


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(T5)


@pytest.fixture
def umt5(tmp_path, tokenizer):
    """The encoder of a tiny random UMT5, which is saved whole in the folder umt5."""
    torch.manual_seed(0)
    config = transformers.UMT5Config(
        vocab_size=len(tokenizer), d_model=16, d_kv=4, d_ff=32, num_layers=3, num_heads=4
    )
    model = transformers.UMT5ForConditionalGeneration(config).eval()
    model.save_pretrained(tmp_path / "umt5")
    tokenizer.save_pretrained(tmp_path / "umt5")
    return model.encoder


@pytest.mark.parametrize("batch_size", [1, 4, 16])
def test_tensors_equal_the_encoders_output_for_each_text_alone(batch_size, tokenizer, tmp_path):
    write_prompts(tmp_path / "p.jsonl", TEXTS[1:])
    result = encode(tmp_path, text_encoder=T5, text_batch_size=batch_size)

    model = transformers.T5EncoderModel.from_pretrained(T5)
    assert_equals_encoder(TextTable(result.out_dir), TEXTS, model, tokenizer, 512)
    assert "6/6" in result.printed
    assert "6 new of 6 texts: 3.1 MB in bfloat16, each [512, 512]; 1 cut at text_length" in result.printed
    index = pd.read_parquet(result.out_dir / "text_table/index.parquet")
    assert list(index.text[index.is_truncated]) == TEXTS[-1:]
    assert index.file.value_counts().max() == min(batch_size, 6)


def test_a_rerun_encodes_only_new_and_damaged_texts(umt5, tokenizer, tmp_path):
    settings = {"text_encoder": "umt5", "text_length": 24, "text_batch_size": 2}
    write_prompts(tmp_path / "a.jsonl", [*TEXTS[:3], "dropped later"])
    out_dir = encode(tmp_path, **settings).out_dir
    shards = mtimes(out_dir, "*.safetensors")

    write_prompts(tmp_path / "a.jsonl", TEXTS[:3])
    write_prompts(tmp_path / "b.jsonl", TEXTS[2:])
    listing = encode(tmp_path, "-n", **settings).printed
    assert "stored    'a cat'" in listing
    assert "3 new of 6 texts" in listing
    assert "3 new of 6 texts" in encode(tmp_path, **settings).printed
    assert shards.items() < mtimes(out_dir, "*.safetensors").items()
    assert_equals_encoder(TextTable(out_dir), TEXTS, umt5, tokenizer, 24)

    unchanged = encode(tmp_path, **settings | {"text_batch_size": 5}).printed
    assert "0 new of 6 texts" in unchanged
    assert "Loading" not in unchanged

    index = pd.read_parquet(out_dir / "text_table/index.parquet")
    damaged = out_dir / "text_table" / index.file[0]
    damaged.write_bytes(damaged.read_bytes()[:-10])
    assert "2 new of 6 texts" in encode(tmp_path, **settings).printed
    assert_equals_encoder(TextTable(out_dir), TEXTS, umt5, tokenizer, 24)


def test_new_weights_in_the_folder_encode_all_again(umt5, tokenizer, tmp_path):
    write_prompts(tmp_path / "p.jsonl", TEXTS[:2])
    encode(tmp_path, text_encoder="umt5")
    retrained = transformers.UMT5EncoderModel(umt5.config).eval()
    retrained.save_pretrained(tmp_path / "umt5")

    table = TextTable(encode(tmp_path, text_encoder="umt5").out_dir)
    assert_equals_encoder(table, TEXTS[:2], retrained, tokenizer, 512)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_goes_on_from_its_last_batch(stop, umt5, tokenizer, tmp_path):
    texts = ["", *(f"prompt number {number}" for number in range(399))]
    write_prompts(tmp_path / "p.jsonl", texts)
    settings = {"prompts": "p.jsonl", "text_encoder": "umt5", "text_length": 16, "text_batch_size": 1}
    (tmp_path / "rollscope.yaml").write_text(json.dumps(settings))
    with subprocess.Popen([sys.executable, "-m", "rollscope", "run", tmp_path, "text_table"]) as process:
        while process.poll() is None and not any(tmp_path.glob("analysis/text_table/*/*.safetensors")):
            time.sleep(0.005)
        process.send_signal(stop)
    done = len(mtimes(tmp_path / "analysis", "*.safetensors"))
    assert 0 < done < 400

    result = encode(tmp_path)
    assert f"{400 - done} new of 400 texts" in result.printed
    assert_equals_encoder(TextTable(result.out_dir), texts, umt5, tokenizer, 16)


def test_a_moved_table_finds_a_text_as_the_data_set_spells_it(umt5, tmp_path):
    write_prompts(tmp_path / "p.jsonl", ["a  cat in 4k"])
    result = encode(
        tmp_path, text_encoder="umt5", prompt_remove_patterns="in 4k", text_encoder_dtype="bfloat16"
    )
    moved = shutil.move(result.out_dir / "text_table", tmp_path / "moved")
    table = TextTable(moved)

    assert torch.equal(lookup(moved, "a  cat in 4k"), table["a cat"])
    assert ("a  cat in 4k" in table, "a dog" in table, len(table)) == (True, False, 2)
    with pytest.raises(KeyError, match="a dog"):
        table["a dog"]
    with pytest.raises(RollscopeError, match="has no text table"):
        TextTable(result.out_dir)


def test_a_folder_with_no_tokenizer_needs_text_tokenizer(umt5, tokenizer, tmp_path):
    write_prompts(tmp_path / "p.jsonl", TEXTS[:2])
    for path in (tmp_path / "umt5").glob("tokenizer*"):
        path.unlink()
    refused = attempt(tmp_path, "text_table", prompts="p.jsonl", text_encoder="umt5")
    assert (refused.status, "Set text_tokenizer" in refused.printed) == (1, True)

    table = TextTable(encode(tmp_path, text_encoder="umt5", text_tokenizer=T5).out_dir)
    assert_equals_encoder(table, TEXTS[:2], umt5, tokenizer, 512)


@pytest.mark.parametrize(
    ("config", "settings", "message"),
    [
        ({"model_type": "t5"}, {}, "its weights do not fit the model_type t5"),
        ({"num_layers": 4}, {}, "its weights do not fit the model_type umt5"),
        ({"model_type": "bert"}, {}, "one of t5, mt5, umt5 as its model_type, which is bert"),
        ({}, {"text_device": "cuda:99"}, "text_device: cuda:99 can't be used"),
        ({}, {"text_encoder": "./absent"}, "there is no folder"),
        ({}, {"text_encoder": "models/t5/absent"}, "is no folder in"),
        ({}, {"text_length": 10**15}, "free. Lower text_length"),
    ],
)
def test_what_would_give_wrong_tensors_or_none_is_refused(config, settings, message, umt5, tmp_path):
    write_prompts(tmp_path / "p.jsonl", ["a cat"])
    path = tmp_path / "umt5/config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | config))
    result = attempt(tmp_path, "text_table", **{"prompts": "p.jsonl", "text_encoder": "umt5"} | settings)

    assert result.status == 1
    assert message in result.printed
    assert "Traceback" not in result.printed
    assert mtimes(result.out_dir, "*.safetensors") == {}
