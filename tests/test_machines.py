import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoey import vsa
from zoey.swarm import ProgramError, Swarm, brainfuck, dsl, malbolge

CONTEXT, TARGET = vsa.encode_role([100, 101])


def beside(program, suffix):
    return program.with_suffix(suffix).read_bytes() if program.with_suffix(suffix).exists() else b""


def test_malbolge_conformance(data):
    steps = {"hello_wikipedia": 40, "hello_long": 75, "hello_eu": 1129, "cat_short": 359, "cat_esolangs": 441}
    programs = sorted((data / "conformance/malbolge").glob("*.mal"))
    assert {program.stem for program in programs} == set(steps)
    for program in programs:
        endless = program.stem.startswith("cat")
        result = malbolge.run(program.read_text(), beside(program, ".in"), most_output=8 if endless else 1000)
        assert result == (beside(program, ".out"), steps[program.stem], "output full" if endless else "halted")
    assert (
        malbolge._ENCRYPT.tobytes().decode() == json.loads(programs[0].with_name("tables.json").read_text())["encrypt"]
    )


def test_brainfuck_conformance(data):
    programs = sorted((data / "conformance/brainfuck").glob("*.b"))
    assert len(programs) == 13
    for program in programs:
        name, source = program.stem.removeprefix("cristofd-"), program.read_text()
        if name in ("open", "close"):
            with pytest.raises(ProgramError):
                brainfuck.run(source)
            continue
        result = brainfuck.run(source, beside(program, ".in"), steps=20_000_000)
        if name.endswith("margin"):
            assert (result.output, result.stop) == (b"!" * 29_999 * (name == "rightmargin"), "off the tape")
        else:
            assert (result.output, result.stop) == (
                beside(program, ".eof-zero.out" if name == "endtest" else ".out"),
                "halted",
            )


def test_budgets_end_endless_programs():
    assert brainfuck.run("+[]", steps=1000) == (b"", 1000, "out of steps")
    assert brainfuck.run("+[.]", most_output=3).output == b"\1\1\1"
    assert malbolge.run(malbolge.HIGGS, steps=50) == (b"", 50, "out of steps")


@given(st.integers(0, 2**32))
def test_the_dsl_means_what_python_means_by_the_same_text(seed):
    random = np.random.default_rng(seed)
    program = dsl.spawn(random)
    for _ in range(30):
        program = dsl.mutate(program, random)
    names = {name: getattr(vsa, name) for name in ("rotate", "bind", "bind_add", "unbind_add", "sti_fold")}
    names |= {"copy": np.copy, "bundle": lambda *three: vsa.bundle(three), "ctx": CONTEXT, "tgt": TARGET}
    names |= dict.fromkeys(("a", "b", "c", "out"), np.ones(1000, np.uint8))
    for register in ("out", "a", "b", "c"):
        shown = ";".join([*program.split(";")[:11], f"out = copy({register})"])
        exec(shown, scope := dict(names))
        np.testing.assert_array_equal(dsl.run(shown, CONTEXT, TARGET), scope["out"])
    assert dsl.unparse(dsl.parse(program)) == program


@pytest.mark.parametrize(
    "program",
    ["out", "out = fly(a)", "tgt = copy(a)", "out = bind(a)", "out = copy(z)", "a = rotate(b)", "a = copy(b);" * 13],
)
def test_bad_dsl_is_refused(program):
    with pytest.raises(ProgramError):
        dsl.parse(program)


@pytest.mark.parametrize("program", ["", "hello", "é" * 5, "(" * 60_000], ids=len)
def test_bad_malbolge_is_refused(program):
    with pytest.raises(ProgramError):
        malbolge.load(program)


@pytest.mark.parametrize("threads", [1, 2])
def test_the_swarm_runs_higgs_first_and_the_rest_on_the_conditional_target(threads):
    def on_stream(machine, program, target):
        output = machine.run(program, np.stack([CONTEXT, target]).T.tobytes(), most_output=1000).output
        return [byte % 3 for byte in output.ljust(1000, b"\1")]

    swarm = Swarm(["+[>,,.<]", ",.+.", "+[]"], ["out = copy(tgt)", "out = bind_add(ctx, tgt)"])
    higgs = on_stream(malbolge, malbolge.HIGGS, TARGET)
    conditional = vsa.bind(TARGET, np.uint8(higgs))
    expected = [higgs, on_stream(malbolge, malbolge.SECOND, conditional)]
    expected += [on_stream(brainfuck, program, conditional) for program in swarm.programs("brainfuck")]
    expected += [conditional, vsa.bind_add(CONTEXT, conditional)]
    np.testing.assert_array_equal(swarm.run(CONTEXT, TARGET, threads), expected)
    np.testing.assert_array_equal(expected[2], conditional)


def test_both_malbolge_agents_depend_on_both_inputs():
    swarm, other = Swarm([], []), vsa.encode_role(102)
    usual = swarm.run(CONTEXT, TARGET)
    assert (vsa.similarity(usual, swarm.run(other, TARGET)) < 0.5).all()
    assert (vsa.similarity(usual, swarm.run(CONTEXT, other)) < 0.5).all()


def test_no_program_hangs_or_leaves_its_machine(tmp_path):
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = Path(__file__).with_name("fuzz_machines.py")
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    for stop in ("halted", "out of steps", "output full", "off the tape"):
        assert str(("brainfuck", stop)) in done.stdout
    assert str(("malbolge", "halted")) in done.stdout
