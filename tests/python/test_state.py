"""Carried state, beside ONNX Runtime with the past given by hand."""

import numpy as np
import pytest

import tenon
import zoo_files
from measure import peer_session, relative_error
from test_decoder_operators import attention_inputs, attention_model, tables
from test_microsoft import floats

PASTS = {"present_key": "x3", "present_value": "x4"}


def attention_runner(model, limit):
    runner = tenon.Model(model, threads=2).runner()
    for output, past in PASTS.items():
        runner.carry(output, past, axis=2, limit=limit)
        runner.set_state(past, floats(1, 2, 0, 16))
    return runner


def test_attention_cache_grows_in_place():
    def feed_of(past, tokens):
        inputs = attention_inputs(past, tokens) + tables(400, 8)
        model, feed = attention_model(inputs, do_rotary=1)
        return model, {name: x for name, x in feed.items() if name not in PASTS.values()}

    model, _ = feed_of(0, 1)
    runner, session = attention_runner(model, 310), peer_session(model, threads=1)
    cache = [floats(1, 2, 0, 16)] * 2
    for keep, tokens in [(0, 300), (300, 1), (301, 4), (290, 20), (7, 1)]:
        runner.truncate(keep)
        with pytest.raises(tenon.Error, match="grow to 311, past its limit of 310"):
            runner.run(feed_of(keep, 311 - keep)[1])
        _, feed = feed_of(keep, tokens)
        past = {name: x[:, :, :keep] for name, x in zip(PASTS.values(), cache, strict=True)}
        expected, *cache = session.run(None, feed | past)
        assert [step.op_type for step in runner.profile(feed)] == ["GroupQueryAttention"]
        runner.truncate(keep)
        outputs = runner.run(feed)
        assert list(outputs) == ["y"]
        assert relative_error(outputs["y"], expected) < 1e-5
        assert relative_error(runner.get_state("x3"), cache[0]) < 1e-6
        assert runner.length == keep + tokens


def test_carry_checks_its_arguments():
    runner = tenon.Model(attention_model(attention_inputs(0, 1))[0]).runner()
    for options in [{"axis": 2}, {"limit": 5}, {"axis": 2, "limit": 5, "keep": True}]:
        with pytest.raises(TypeError, match="both axis and limit"):
            runner.carry("present_key", "x3", **options)
    with pytest.raises(tenon.Error, match="no output 'present'"):
        runner.carry("present", "x3")
    with pytest.raises(TypeError):
        tenon.Runner()


def test_whisper_decodes_the_same_tokens():
    path = zoo_files.model_file("whisper-decoder")
    session, runner = peer_session(path, threads=1), tenon.Model(path, threads=1).runner()
    runner.carry_key_values(16)
    past = {x.name: floats(1, 6, 0, 64) for x in session.get_inputs() if "past" in x.name}
    names = [output.name for output in session.get_outputs() if "attentions" not in output.name]
    feed = {
        "input_ids": np.array([[50258, 50259, 50359]]),
        "encoder_hidden_states": floats(1, 40, 384),
    }
    for step in range(6):
        feed["use_cache_branch"] = np.array([step > 0])
        expected, *presents = session.run(names, feed | past)
        for name, present in zip(names[1:], presents, strict=True):
            if step == 0 or ".decoder." in name:
                past[name.replace("present", "past_key_values")] = present
        logits = np.asarray(runner.run(feed, ["logits"])["logits"])
        assert relative_error(logits, expected) < 1e-4
        assert logits[0, -1].argmax() == expected[0, -1].argmax()
        feed["input_ids"] = logits[:, -1:].argmax(-1)
    steps = runner.profile(feed, ["logits"])
    copied = [step.output_shapes[0] for step in steps if step.op_type == "Copy"]
    assert not [shape for shape in copied if {runner.length, 40} & set(shape)]
